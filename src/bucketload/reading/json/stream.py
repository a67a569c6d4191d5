"""Splits JSON into records where they are not one to a line: an array, or objects that span or share lines."""

import json
import re
from collections.abc import Iterator

from bucketload.reading.limits import MAX_JSON_DEPTH, MAX_RECORD_LABEL, MAX_RECORD_SIZE
from bucketload.reading.source import Row, Unreadable
from bucketload.reading.streams.text import BOM

# This decoder is only used to find where a value ends. Numbers and NaN are checked later, one record at a time.
skim = json.JSONDecoder(parse_float=len, parse_int=len, parse_constant=len).raw_decode

_SPACE = re.compile(f"[ \t\n{BOM}]*")
_COMMA = re.compile(r"[ \t\n]*,[ \t\n]*(?=\{)")
_GAP = re.compile(r"[ \t\n]*(?=\{)")
# A fault this close to the buffer's end may be only half a token, such as "-Infin" or "1e+".
_TOKEN = 16
_CUT_OFF = "Upload the whole file again."
_CORRECT = "Correct the file, or write it as JSON Lines, where a broken line is rejected alone."


def array_elements(pieces: Iterator[str]) -> Iterator[Row]:
    cursor = Cursor(pieces)
    yield from elements(cursor)
    if cursor.peek():
        raise cursor.refusal("there is more text after the end of the JSON array. Upload each array as its own file.")


def elements(cursor: "Cursor") -> Iterator[Row]:
    """Yields the elements of the array at the cursor, and leaves the cursor after the array."""
    cursor.expect("[")
    if cursor.peek() != "]":
        while cursor.peek():
            yield from cursor.values(_COMMA)
            if (found := cursor.peek()) in ("]", ""):
                break
            if found != ",":
                raise cursor.refusal(f"not valid JSON: expected ',' or ']', but found {found!r}. {_CORRECT}")
            cursor.step()
            if cursor.peek() == "]":
                raise cursor.refusal(f"not valid JSON: a comma comes before the closing ']'. {_CORRECT}")
    if not cursor.peek():
        raise cursor.refusal(f"the JSON array is cut off: it has no closing ']'. {_CUT_OFF}")
    cursor.step()


def spread_objects(pieces: Iterator[str]) -> Iterator[Row]:
    cursor = Cursor(pieces)
    while found := cursor.peek():
        # Taking any value here would turn what follows a stray brace into records.
        if found != "{":
            raise cursor.refusal(f"not valid JSON: expected an object, but found {found!r}. {_CORRECT}")
        yield from cursor.values(_GAP)


class Cursor:
    """A position in a stream of JSON text whose lines end in LF. Its buffer holds one record and a little more."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text = ""
        self._at = 0
        self._line = 1

    def peek(self) -> str:
        """Moves to the next character that is not a space, and returns it. Returns "" at the end of the file."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._move(space.end() if space else self._at)
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def step(self) -> None:
        self._at += 1

    def require(self, character: str) -> None:
        if not (found := self.peek()):
            raise self.refusal(f"the file is cut off. {_CUT_OFF}")
        if found != character:
            raise self.refusal(f"not valid JSON: expected {character!r}, but found {found!r}. {_CORRECT}")

    def expect(self, character: str) -> None:
        self.require(character)
        self.step()

    def value(self) -> tuple[int, str]:
        """Returns the line and the text of the next value, and moves past it."""
        self.peek()
        end = self._end_of_value()
        found = self._line, self._text[self._at : end]
        self._move(end)
        return found

    def refusal(self, cause: str) -> Unreadable:
        return Unreadable(f"line {self._line}: {cause}")

    def values(self, between: re.Pattern[str]) -> Iterator[Row]:
        """Yields the value at the cursor, and as many of the objects after it as the buffer holds in full."""
        end = self._end_of_value()
        text, start, line = self._text, self._at, self._line
        follows, count = between.match, text.count
        while True:
            yield line, text[start:end]
            gap = follows(text, end)
            if gap is None:
                break
            following = gap.end()
            try:
                _, following_end = skim(text, following)
            except (ValueError, RecursionError):
                break
            if following_end - following > MAX_RECORD_SIZE:
                break
            line += count("\n", start, following)
            start, end = following, following_end
        self._at, self._line = start, line
        self._move(end)

    def _end_of_value(self) -> int:
        while True:
            try:
                _, end = skim(self._text, self._at)
            except RecursionError:
                raise self.refusal(
                    f"a record is nested far more than {MAX_JSON_DEPTH} levels deep, the limit. Flatten it."
                ) from None
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterminated") or len(self._text) - error.pos < _TOKEN
                if unfinished:
                    self._check_size(len(self._text) - _TOKEN)
                    if self._fill():
                        continue
                raise self._broken(error) from None
            self._check_size(end)
            size = end - self._at
            if len(self._text) - end >= _TOKEN or not self._fill():
                return self._at + size

    def _broken(self, error: json.JSONDecodeError) -> Unreadable:
        if error.msg.startswith("Unterminated") or error.pos >= len(self._text):
            return self.refusal(f"the file is cut off in the record that starts here. {_CUT_OFF}")
        self._move(error.pos)
        # The message quotes one character only, since what follows may be a value that the feed must not keep.
        found = self._text[error.pos]
        return self.refusal(f"not valid JSON: {error.msg.removesuffix(' at')} at {found!r}. {_CORRECT}")

    def _check_size(self, end: int) -> None:
        if end - self._at > MAX_RECORD_SIZE:
            raise self.refusal(
                f"a JSON value runs on for more than {MAX_RECORD_LABEL}, the limit for one record. "
                'If it holds the list of records, set the path to that list on the feed, such as records="data.items".'
            )

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        """Reads more text into the buffer, and returns whether there was any.

        The buffer doubles each time, so that a long record is parsed only a few times.
        """
        parts = [self._text[self._at :]]
        held = size = len(parts[0])
        for piece in self._pieces:
            parts.append(piece)
            size += len(piece)
            if size > min(2 * held, MAX_RECORD_SIZE):
                break
        if size == held:
            return False
        self._text, self._at = "".join(parts), 0
        return True
