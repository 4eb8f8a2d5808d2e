"""Reading a YAML file that a user wrote: a dataset's description or a training config."""

from pathlib import Path
from typing import Any

import yaml

from wordtree.text import MIB
from yolo9000.data.disk import read_text
from yolo9000.errors import InputError

MAX_YAML_BYTES = 2 * MIB
MAX_YAML_DEPTH = 16
MAX_BARE_LENGTH = 2000  # of a value that YAML may read as a number


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value} is given twice; for several values write [a, b]", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_yaml(file: Path) -> Any:
    text = read_text(file, MAX_YAML_BYTES)
    try:
        _check_shape(file, text)
        return yaml.load(text, _Loader)
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{file}, line {line}: not valid YAML ({error.problem})") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError) as error:  # from tags and dates
        raise InputError(f"{file}: not valid YAML ({str(error).splitlines()[0]})") from None


def _check_shape(file: Path, text: str) -> None:
    """Refuse what `safe_load` would take for ever on: deep nesting, aliases, which can multiply, and huge numbers."""
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent) or depth > MAX_YAML_DEPTH:
            raise InputError(f"{file}, line {line}: write it without aliases, and at most {MAX_YAML_DEPTH} levels deep")
        if isinstance(event, yaml.ScalarEvent) and (event.tag or not event.style) and event.value[MAX_BARE_LENGTH:]:
            raise InputError(f"{file}, line {line}: a value longer than {MAX_BARE_LENGTH:,} characters needs quotes")
