"""XML elements as values that JSON can hold, and as bytes."""

import re
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from regioncli.errors import InputError

_COMMENT = "!--"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_entry(element: Element) -> dict[str, Any]:
    tag = element.tag if isinstance(element.tag, str) else _COMMENT
    children = [as_entry(child) for child in element]
    return {"tag": tag, "attrib": element.attrib, "text": element.text, "tail": element.tail, "children": children}


def as_element(entry: dict[str, Any]) -> Element:
    element: Any = ElementTree.Comment() if entry["tag"] == _COMMENT else Element(entry["tag"], entry["attrib"])
    element.text, element.tail = entry.get("text"), entry.get("tail")
    element.extend([as_element(child) for child in entry.get("children", ())])
    return element


def encoded(root: Element, source: str = "the output") -> bytes:
    text = ElementTree.tostring(root, "unicode", short_empty_elements=False)
    if found := _NOT_XML.search(text):
        around = text[max(found.start() - 20, 0) : found.end() + 20]
        raise InputError(
            f"{source}: XML cannot hold the character {found[0]!a} in {around!a}; rename the label or file"
        )
    return f"<?xml version='1.0' encoding='utf-8'?>\n{text}\n".encode()
