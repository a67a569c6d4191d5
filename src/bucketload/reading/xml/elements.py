"""Parses XML with expat, and collects the contents of the elements at the records' path."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any, NoReturn
from xml.parsers import expat

from bucketload.reading import limits
from bucketload.reading.source import Unreadable
from bucketload.reading.xml.outline import Outline, PathCount, local_name, without_prefixes

TEXT = "#text"
_SPACE = " \t\r\n"
_ADVICE = {
    expat.errors.XML_ERROR_UNDEFINED_ENTITY: "No entity of a DOCTYPE is expanded. Write the character itself",
    expat.errors.XML_ERROR_INVALID_TOKEN: "In text, write & as &amp; and < as &lt;, and leave out control characters",
    expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT: "A file has one root element. Upload each document by itself",
    expat.errors.XML_ERROR_MISPLACED_XML_PI: "Remove what stands before <?xml, even a blank line",
}


def too_long(line: int) -> Unreadable:
    return Unreadable(
        f"line {line}: a record, text or comment is longer than {limits.MAX_RECORD_LABEL}, the limit. "
        "Check that records= names one record and not the list around them, and leave out large values."
    )


class Elements:
    """One pass over a file. The parser has one pair of handlers inside a record, and another outside.

    An element's value is its text, None if it is empty, or a dict of its attributes, elements and text. The names in
    such a dict still have their prefixes.
    """

    def __init__(self, path: str | None) -> None:
        self.outline = Outline()
        # These are the paths at which elements have the records' name but are not read, each with its first line.
        # None stands for the paths that the outline has no room for.
        self.namesakes: dict[PathCount | None, int] = {}
        self._path = path
        self._plain_path = f".{without_prefixes(path or '')}"
        # Each open element outside a record has the rest of the path to the records, if it lies on that path.
        self._outer: list[tuple[str | None, PathCount | None]] = []
        self._found: list[tuple[int, Any]] = []
        # These are the line of the last tag that is not inside a record, and the characters that were read since.
        self._line, self._pending = 1, 0
        self._names = 0
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartDoctypeDeclHandler = self._refuse_doctype
        self._define_record_handlers()
        self._leave_record()

    def read(self, pieces: Iterator[str]) -> Iterator[tuple[int, Any]]:
        """Yields the line and the value of each record."""
        for piece in pieces:
            self.feed(piece)
            yield from self._found
            self._found.clear()
        try:
            self._parser.Parse("", True)
        except expat.ExpatError:
            raise Unreadable(
                f"line {self._parser.CurrentLineNumber}: the file ends before its root element is closed, so it is "
                "cut off or is not XML. Check the export or transfer that made it, and upload it again."
            ) from None
        # Newer versions of expat may put off the last elements until the end.
        yield from self._found

    def feed(self, piece: str) -> None:
        self._pending += len(piece)
        try:
            self._parser.Parse(piece, False)
        except expat.ExpatError as error:
            cause = expat.errors.messages[error.code]
            raise Unreadable(
                f"line {error.lineno}, character {error.offset + 1}: not valid XML: {cause}. "
                f"{_ADVICE.get(cause, 'Correct the file')}, and upload it again."
            ) from None
        except UnicodeEncodeError:
            self._refuse("the text that follows has half of a surrogate pair. Save the file as UTF-8.")
        if self._pending > limits.MAX_RECORD_SIZE:
            raise too_long(self._line)
        # The parser keeps every name that it has met.
        if len(names := self._parser.intern) > self._names:
            self._names = len(names)
            if sum(map(len, names)) > limits.MAX_XML_NAMES:
                self._refuse(
                    f"the different names of elements and attributes have more than {limits.MAX_XML_NAMES:,} "
                    "characters in all, the limit. Write ids as values, and not as names."
                )

    def _refuse(self, cause: str) -> NoReturn:
        raise Unreadable(f"line {self._parser.CurrentLineNumber}: {cause}")

    def _refuse_doctype(self, *_: object) -> NoReturn:
        self._refuse(f"the DOCTYPE does not end within the first {limits.READ_SIZE // 1024} KiB. Remove it.")

    def _refuse_depth(self) -> NoReturn:
        self._refuse(f"elements are nested more than {limits.MAX_XML_DEPTH} levels deep, the limit. Flatten them.")

    def _leave_record(self) -> None:
        parser = self._parser
        parser.StartElementHandler, parser.EndElementHandler = self._start_outside, self._end_outside
        parser.CharacterDataHandler = None

    def _start_outside(self, name: str, attributes: dict[str, str]) -> None:
        self._line, self._pending = self._parser.CurrentLineNumber, 0
        if not self._outer:
            self._outer.append((self._path, self.outline.root))
            return
        rest, parent = self._outer[-1]
        below = None
        # The path is not split at its dots, because a name may itself have one.
        for spelling in (name, local_name(name)) if ":" in name else (name,):
            if rest == spelling:
                self._enter_record(name, attributes)
                return
            if rest and rest.startswith(f"{spelling}."):
                below = rest[len(spelling) + 1 :]
        if len(self._outer) >= limits.MAX_XML_DEPTH:
            self._refuse_depth()
        counted = self.outline.add(parent, name, attributes)
        if below is None and self._plain_path.endswith(f".{local_name(name)}"):
            self.namesakes.setdefault(counted, self._line)
        self._outer.append((below, counted))

    def _end_outside(self, name: str) -> None:
        self._outer.pop()

    def _define_record_handlers(self) -> None:
        """Defines the handlers for the inside of a record. They are closures, since they run for every element."""
        parser, found = self._parser, self._found
        # `members` belongs to the innermost open element, and `texts[first:]` is its text so far, with that of
        # the elements in it. Of those pieces, `inner` are not blank and come from these elements.
        members: dict[str, Any] = {}
        texts: list[str] = []
        first = inner = most_open = repeated = 0
        around: list[tuple[dict[str, Any], int, int]] = []

        def enter(name: str, attributes: dict[str, str]) -> None:
            nonlocal most_open, repeated
            texts.clear()
            repeated = 0
            most_open = limits.MAX_XML_DEPTH - len(self._outer)
            parser.StartElementHandler, parser.EndElementHandler = start, end
            parser.CharacterDataHandler = texts.append
            start(name, attributes)

        def start(name: str, attributes: dict[str, str]) -> None:
            nonlocal members, first, inner
            if len(around) >= most_open:
                self._refuse_depth()
            around.append((members, first, inner))
            inner = 0
            members, first = _members_of(attributes) if attributes else attributes, len(texts)

        def join_texts() -> bool:
            """Makes one piece of the innermost element's text, and returns whether any of it is the element's own."""
            nonlocal repeated
            pieces = texts[first:]
            texts[first:] = ["".join(pieces)]
            has_own = sum(map(bool, map(str.strip, pieces, repeat(_SPACE)))) > inner
            # Mixed text repeats that of the elements in it, at each level.
            if has_own and inner and (repeated := repeated + len(texts[first])) > limits.MAX_RECORD_SIZE:
                raise too_long(self._line)
            return has_own

        def end(name: str) -> None:
            nonlocal members, first, inner
            has_own = not inner if len(texts) == first + 1 else join_texts()
            text = texts[first].strip(_SPACE)
            value: Any = text if text and has_own else None
            if members:
                if value:
                    members[TEXT] = value
                value = members
            members, first, inner = around.pop()
            if text:
                inner += 1
            if not around:
                found.append((self._line, value))
                self._leave_record()
            elif name not in members:
                members[name] = value
            elif type(earlier := members[name]) is list:
                earlier.append(value)
            else:
                members[name] = [earlier, value]

        self._enter_record = enter


def _members_of(attributes: dict[str, str]) -> dict[str, Any]:
    """Returns an element's attributes, without those that declare a namespace or say whether it is empty."""
    return {
        f"@{name}": value.strip(_SPACE) or None
        for name, value in attributes.items()
        if name != "xmlns" and not (":" in name and (name.startswith("xmlns:") or name.endswith(":nil")))
    }
