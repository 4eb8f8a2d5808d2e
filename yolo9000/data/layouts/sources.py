"""What the finders are asked, what they look at, and what they answer."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from yolo9000.data.disk import list_folder
from yolo9000.data.index import Index
from yolo9000.data.splits import Split


class Request(NamedTuple):
    split: Split
    boxes: bool


class Source(NamedTuple):
    """A dataset that has been recognised but not read. The keywords of `read` identify it in the cache."""

    home: Path
    split: str
    read: partial[Index]


class Folder(NamedTuple):
    path: Path
    folders: list[str]
    files: list[str]

    @classmethod
    def at(cls, path: Path) -> "Folder":
        return cls(path, *list_folder(path))

    def child(self, *names: str) -> Path | None:
        """The first of the subfolders `names` that is there, in any letter case."""
        return next((self.path / found for name in names for found in self.folders if found.lower() == name), None)

    def file(self, name: str) -> Path | None:
        """The file `name`, in any letter case."""
        return next((self.path / found for found in self.files if found.lower() == name.lower()), None)

    def ending(self, *endings: str) -> list[Path]:
        return [self.path / name for name in self.files if name.lower().endswith(endings)]
