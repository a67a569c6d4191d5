"""Turns numbers and times into the texts that pages show. Templates use these as filters."""

from datetime import UTC, datetime


def number(value: float) -> str:
    return f"{value:,.0f}"


def moment(value: datetime | None) -> str:
    return f"{value.astimezone(UTC):%a %d %b %Y, %H:%M} UTC" if value else "never"


def dollars(value: float) -> str:
    return f"${value:,.2f}" if value >= 0.1 or not value else f"${value:.4f}"


FILTERS = {"number": number, "moment": moment, "dollars": dollars}
