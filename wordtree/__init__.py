"""A label hierarchy derived from WordNet: build it, query it, graft onto it, read and write it."""

from wordtree.builder import build, extend, nearest_nodes
from wordtree.errors import AmbiguousName, TreeError, UnknownName
from wordtree.files import default_tree, load, read_map, read_names, save, write_map
from wordtree.label_sets import LABEL_SETS, label_set
from wordtree.naming import resolve_name, resolve_names
from wordtree.tree import WordTree

__all__ = [
    "LABEL_SETS",
    "AmbiguousName",
    "TreeError",
    "UnknownName",
    "WordTree",
    "build",
    "default_tree",
    "extend",
    "label_set",
    "load",
    "nearest_nodes",
    "read_map",
    "read_names",
    "resolve_name",
    "resolve_names",
    "save",
    "write_map",
]
