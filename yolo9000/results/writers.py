"""Writers that save a stream of results as it arrives, so that an interrupted run keeps what it has done."""

from collections.abc import Iterable
from contextlib import suppress
from io import FileIO
from pathlib import Path

from yolo9000.errors import InputError
from yolo9000.files import is_same_file
from yolo9000.media.listing import MEDIA_SUFFIXES
from yolo9000.media.video import VideoWriter
from yolo9000.results.detections import Detections
from yolo9000.results.labelled import Labelled
from yolo9000.results.saving import PICTURE_SUFFIXES, OutputNames


class JsonLinesWriter:
    """One JSON record a line, to a file or, for "-", to standard output.

    An earlier file of that name is replaced only when the first record arrives, and never if it is one of `inputs`.
    With `append`, it is added to.
    """

    def __init__(self, path: Path, inputs: Iterable[Path] = (), append: bool = False) -> None:
        self.path, self._append = path, append
        self.is_stdout = str(path) == "-"
        self._file: FileIO | None = None
        if path.suffix.lower() in MEDIA_SUFFIXES | {".safetensors"} or path.is_dir():
            raise InputError(f"{path} is no place for JSON; name a file such as results.jsonl, or - for the screen")
        self.protect(inputs)

    def protect(self, inputs: Iterable[Path]) -> None:
        """Refuse to write to any of these files."""
        if not self.is_stdout and any(is_same_file(self.path, source) for source in inputs):
            raise InputError(f"{self.path} is one of the inputs; write the JSON to another file")

    def write(self, result: Labelled) -> None:
        """Add a line: whole or, if the disk fills, not at all."""
        if self.is_stdout:
            print(result.to_json(), flush=True)
            return
        if self._file is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = FileIO(self.path, "a" if self._append else "w")
        line, written = f"{result.to_json()}\n".encode(), 0
        try:
            while written < len(line):
                written += self._file.write(line[written:])
        except OSError as error:
            with suppress(OSError):  # A pipe cannot be cut back.
                self._file.truncate(self._file.tell() - written)
            error.filename = self.path
            raise

    def close(self) -> None:
        if self._file:
            self._file.close()


class AnnotatedWriter:
    """Drawn pictures and videos in `folder`, under their sources' names, and optionally crops in `folder`/crops."""

    def __init__(self, folder: Path, names: OutputNames | None = None, crops: bool = False) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; name a folder to save the pictures in")
        self.folder, self.names, self._crops = folder, names or OutputNames(), crops
        self._video: VideoWriter | None = None

    def write(self, found: Detections) -> Path:
        """Save one result, and say which file it went to. Frame 0 of a video starts a new file."""
        frame = found.frame
        wanted = self.folder / frame.name
        _held = frame.pixels  # A file is then read once, for the drawing and the crops.
        if not frame.index:
            self.close()
        if frame.index is None:
            keeps_format = wanted.suffix.lower() in PICTURE_SUFFIXES
            path = found.save(self.names.claim(wanted if keeps_format else wanted.with_suffix(".jpg")))
        else:
            if self._video is None:
                path = self.names.claim(wanted.with_suffix(".mp4"))
                self._video = VideoWriter(path, frame.fps, frame.width, frame.height)
            self._video.write(found.drawn())
            path = self._video.path
        if self._crops:
            found.save_crops(self.folder / "crops", self.names)
        return path

    def close(self) -> None:
        """Finish the video in progress, if there is one."""
        video, self._video = self._video, None
        if video:
            video.close()
