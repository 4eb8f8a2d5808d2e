"""How the FlickrLogos sets lie on disk. `given` is the file in `folder` that was asked for, if it was a file."""

from functools import partial
from pathlib import Path

from yolo9000.data.readers import flickr27
from yolo9000.data.sources import Folder, Request, Source


def find_logos(folder: Folder, request: Request, given: Path | None = None) -> Source | None:
    return _flickr27(folder, request, given)


def _flickr27(folder: Folder, request: Request, given: Path | None) -> Source | None:
    root, training = folder.path, request.split == "train"
    if given in folder.ending(flickr27.QUERIES_ENDING):
        return Source(root, "query", partial(flickr27.read_flickr27_queries, file=given, training=training))
    if not (files := folder.ending(flickr27.BOXES_ENDING)):
        return None
    file, listed, split = files[0], folder.file(flickr27.TEST_LIST), str(request.split)
    if given in files:
        file = given
    elif given:  # a list of images
        listed, training, split = given, False, given.stem
    read = partial(flickr27.read_flickr27, file=file, listed=listed, training=training, boxes=request.boxes)
    return Source(root, split, read)
