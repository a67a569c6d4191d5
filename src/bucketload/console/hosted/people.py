"""Decides from the provider's claims and the stack's two lists what a person may do."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from bucketload.console.access import Visitor

# The second name is Amazon Cognito's.
GROUP_CLAIMS = ("groups", "cognito:groups")
# A browser drops a cookie of over 4 KB, and the session's cookie holds the person's groups.
MOST_GROUP_BYTES = 2000


class Person(NamedTuple):
    """Somebody who has signed in. The session holds this and no permission, so a changed list applies at once."""

    # The provider's own id for the person.
    subject: str
    # The email address, or None unless the provider has verified it.
    email: str | None
    groups: list[str]


def _address(text: str) -> str:
    """Lowers only ASCII letters, since Unicode's rules would turn some other characters into them."""
    return text.encode().lower().decode()


@dataclass(frozen=True)
class PeopleList:
    """One of the stack's lists. An entry with an @ is an email address, and any other is a group."""

    emails: frozenset[str]
    groups: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> "PeopleList":
        entries = {entry.strip() for entry in text.split(",")} - {""}
        emails = {entry for entry in entries if "@" in entry}
        return cls(frozenset(map(_address, emails)), frozenset(entries - emails))

    def includes(self, person: Person) -> bool:
        return person.email in self.emails or not self.groups.isdisjoint(person.groups)


@dataclass(frozen=True)
class Permissions:
    """Who may look at the console, and who may also decide."""

    viewers: PeopleList
    approvers: PeopleList

    def person(self, claims: Mapping[str, Any]) -> Person:
        """Returns the person whom validated claims describe. Of too many groups, those on a list are kept first."""
        email = claims.get("email")
        # Some providers send this claim as text.
        is_verified = claims.get("email_verified") is True or claims.get("email_verified") == "true"
        groups = sorted(
            _groups(claims), key=lambda group: (group not in self.approvers.groups, group not in self.viewers.groups)
        )
        kept, size = [], 0
        for group in groups:
            size += len(json.dumps(group))
            if size > MOST_GROUP_BYTES:
                break
            kept.append(group)
        return Person(claims["sub"], _address(email) if is_verified and isinstance(email, str) else None, kept)

    def visitor(self, person: Person) -> Visitor | None:
        """Returns what the person may do, or None if they are on neither list."""
        may_decide = self.approvers.includes(person)
        if not (may_decide or self.viewers.includes(person)):
            return None
        # Some providers' ids look like addresses. The word in front keeps one from passing for a verified address.
        return Visitor(person.email or f"user {person.subject}", may_decide)


def _groups(claims: Mapping[str, Any]) -> list[str]:
    found = []
    for claim in GROUP_CLAIMS:
        value = claims.get(claim)
        found += [group for group in (value if isinstance(value, list) else [value]) if isinstance(group, str)]
    return found
