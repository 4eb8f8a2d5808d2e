"""Dataclasses from JSON of any origin. pydantic would do this, but importing it slows every cold start."""

from collections.abc import Sequence
from dataclasses import MISSING, fields
from itertools import chain
from typing import Any, Literal, TypeVar, get_args, get_origin

from wordtree import WordTree
from yolo9000.errors import InputError

Record = TypeVar("Record")


def from_record(kind: type[Record], record: Any) -> Record:
    """The dataclass `kind`, if `record` has its fields with their types. A `WordTree` is made from its `to_dict`."""
    known = {item.name: item for item in fields(kind)}  # type: ignore[arg-type]
    required = {name for name, item in known.items() if item.default is item.default_factory is MISSING}
    if not isinstance(record, dict) or not required <= record.keys() <= known.keys():
        raise InputError(f"expected an object with the keys {', '.join(known)}")
    values = dict(record)
    for name, value in record.items():
        wanted = known[name].type
        if wanted is WordTree:
            values[name] = WordTree.from_dict(value)
        elif not _are([value], wanted):
            raise InputError(f"{name} must be {wanted.__name__ if isinstance(wanted, type) else wanted}")
    return kind(**values)


def _are(values: Sequence[Any], kind: Any) -> bool:
    """Whether all have this type. Containers are checked a level at a time, which is quick for many small ones."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return all(value in parts for value in values)
    if origin in (list, dict):
        contents = values if origin is list else map(dict.values, values)
        return _are(values, origin) and _are(list(chain.from_iterable(contents)), parts[-1])
    return kind is Any or set(map(type, values)) <= ({int, float} if kind is float else {kind})
