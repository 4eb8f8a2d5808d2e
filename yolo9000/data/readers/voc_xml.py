"""The XML file that describes one image in VOC and in ILSVRC."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

from wordtree.text import check_size
from yolo9000.data.disk import MAX_FILE_BYTES, Watcher
from yolo9000.errors import InputError

MAX_DEPTH = 32
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class Object(NamedTuple):
    name: str
    xyxy: tuple[float, float, float, float]  # pixel edges, counted from 0
    difficult: bool


class Annotation(NamedTuple):
    filename: str
    size: tuple[float, float]  # 0 if not given
    objects: list[Object]


class _Element:
    """An element that knows its line, which ElementTree's do not."""

    def __init__(self, file: Path, tag: str, line: int) -> None:
        self.file, self.tag, self.line = file, tag, line
        self.pieces: list[str] = []
        self.children: list[_Element] = []

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.file}, line {self.line}: {cause}")

    def find(self, tag: str, required: bool = False) -> "_Element":
        """The child called `tag`. One that is not required may be missing, and is then empty."""
        found = [child for child in self.children if child.tag == tag]
        if required and len(found) > 1:
            raise found[1].fault(f"<{self.tag}> has more than one <{tag}>")
        if required and not (found and (found[0].text or found[0].children)):
            raise self.fault(f"<{self.tag}> has no <{tag}>")
        return found[0] if found else _Element(self.file, tag, self.line)

    def number(self) -> float:
        try:
            return float(self.text or 0)
        except ValueError:
            raise self.fault(f"<{self.tag}> must be a number, not {self.text[:40]!r}") from None


def read_annotation(disk: Watcher, file: Path, first_pixel: int) -> Annotation:
    """Read a file whose corners are the first and last pixel inside the box, counted from `first_pixel`."""
    disk.watch(file)
    root = _parse(file)
    if root.tag != "annotation":
        raise root.fault(f"expected <annotation> as in VOC, not <{root.tag}>")
    size = root.find("size")
    objects = [_object(child, first_pixel) for child in _objects(root)]
    return Annotation(root.find("filename").text, (size.find("width").number(), size.find("height").number()), objects)


def _objects(element: _Element) -> Iterator[_Element]:
    """The objects at any depth, since some tools wrap them in <objects>. No box is passed over but a part's."""
    for child in element.children:
        if child.tag == "object":
            yield child
        elif child.tag == "bndbox" and element.tag != "object":
            raise child.fault(f"<bndbox> must be in an <object>, not in <{element.tag}>")
        if child.children and child.tag not in ("part", "bndbox"):
            yield from _objects(child)


def _object(element: _Element, first_pixel: int) -> Object:
    box = element.find("bndbox", required=True)
    x1, y1, x2, y2 = (box.find(tag, required=True).number() - first_pixel for tag in ("xmin", "ymin", "xmax", "ymax"))
    flag = element.find("difficult")
    if flag.text.lower() not in _FLAGS:
        raise flag.fault(f"<difficult> must be 0 or 1, not {flag.text[:40]!r}")
    # The box ends after its last pixel, but equal corners are a stray click and stay an empty box.
    xyxy = x1, y1, x2 + (x2 > x1), y2 + (y2 > y1)
    return Object(element.find("name", required=True).text, xyxy, _FLAGS[flag.text.lower()])


def _parse(file: Path) -> _Element:
    check_size(file, MAX_FILE_BYTES, InputError)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    open_elements = [_Element(file, "", 0)]

    def start(tag: str, _attributes: dict) -> None:
        element = _Element(file, tag.lower(), parser.CurrentLineNumber)
        if len(open_elements) > MAX_DEPTH:
            raise element.fault(f"elements are nested more than {MAX_DEPTH} deep")
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_declaration(*_: object) -> None:
        raise InputError(
            f"{file}, line {parser.CurrentLineNumber}: XML declarations are not allowed; remove <!DOCTYPE>"
        )

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _tag: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].pieces.append(text)
    # Entities and default attributes can expand a few lines into gigabytes, and entities can name other files.
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse_declaration
    try:
        parser.Parse(file.read_bytes(), True)
    except expat.ExpatError as error:
        raise InputError(f"{file}, line {error.lineno}: not valid XML ({expat.ErrorString(error.code)})") from None
    except InputError:
        raise
    except (LookupError, ValueError):
        raise InputError(f"{file}, line 1: its encoding is not supported; save the file as UTF-8") from None
    return open_elements[0].children[0]
