"""Models as Darknet's files: cfg, weights, and the tree, names, labels, map and data files around them."""

from yolo9000.darknet.reading import is_darknet_model, read_darknet

__all__ = ["is_darknet_model", "read_darknet"]
