"""Parses XML block by block, and hands out each element once it is complete."""

from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser


class GrowingTree:
    """An XML tree that grows as blocks are fed to it, and hands out the finished children of one element.

    For speed, the parser makes no Python call for each element, so only the tree's shape shows which are finished.
    """

    def __init__(self, within: str, name: str) -> None:
        self._within, self._name = within, name
        self._builder = TreeBuilder()
        # The builder gives out the root only at the end. An element around it gives access before that.
        self._top = self._builder.start("top", {})
        self._parser = XMLParser(target=self._builder)
        # Only a plain TreeBuilder is fast, so a second parser watches what comes before the root.
        self._prolog_parser = XMLParser(target=WithoutDoctype())
        self._parent: Element | None = None
        self._fault: ParseError | None = None
        self.has_ended = False

    def feed(self, block: bytes) -> list[Element]:
        """Parses one more block, and returns the children that are now finished. An empty block ends the part."""
        if self._fault:
            raise self._fault
        try:
            self._parse(block)
        except ParseError as error:
            # The error is raised only if more is asked for, since the wanted elements may all come before it.
            self._fault = error
        if (parent := self._find_parent()) is None:
            self.has_ended = not block and not self._fault
            return []
        if self._fault or not block:
            # A new element lands inside the one that the parser had open, which shows whether the parent was closed.
            self.has_ended = self._builder.start("mark", {}) not in parent.iter()
        else:
            self.has_ended = parent not in _last_descendants(self._top)
        return self._take(parent, len(parent) if self.has_ended else len(parent) - 1)

    def _parse(self, block: bytes) -> None:
        if not block:
            self._parser.close()
            return
        if not len(self._top):
            with suppress(ParseError):
                self._prolog_parser.feed(block)
        self._parser.feed(block)

    def _find_parent(self) -> Element | None:
        if self._parent is None and len(self._top):
            root = self._top[0]
            self._parent = next(root.iter(namespace_of(root) + self._within), None)
        return self._parent

    def _take(self, parent: Element, count: int) -> list[Element]:
        finished = Element("finished")
        finished.extend(parent[:count])
        del parent[:count]
        tag = namespace_of(parent) + self._name
        children = finished.findall(tag)
        if children != list(finished.iter(tag)):
            raise ValueError(f"a <{self._name}> is out of place")
        return children


def _last_descendants(element: Element) -> Iterator[Element]:
    """Yields the element's last child, the last child of that, and so on. No other element can still be open."""
    while len(element):
        element = element[-1]
        yield element


def namespace_of(element: Element) -> str:
    """Returns the namespace that the element's tag starts with.

    Strict Open XML has the same tags as other workbooks, in another namespace.
    """
    return element.tag[: element.tag.find("}") + 1]


class WithoutDoctype(TreeBuilder):
    """A tree builder that refuses XML with a DOCTYPE.

    A DOCTYPE can define entities, which multiply a part's size. No spreadsheet writes one.
    """

    def doctype(self, name: str, public: str | None, system: str | None) -> None:
        raise ValueError("a part has a DOCTYPE")
