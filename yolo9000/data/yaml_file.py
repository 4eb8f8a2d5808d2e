"""Reading a YAML file that a user wrote: a dataset's description or a training config."""

from pathlib import Path
from typing import Any

import yaml

from yolo9000.data.disk import MIB, read_text
from yolo9000.errors import InputError

MAX_YAML_BYTES = 2 * MIB
MAX_YAML_DEPTH = 16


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
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # the last three from tags and dates
        raise InputError(f"{file}: not valid YAML ({str(error).splitlines()[0]})") from None


def _check_shape(file: Path, text: str) -> None:
    """Refuse what `safe_load` would take for ever on: deep nesting, and aliases, which can multiply."""
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent) or depth > MAX_YAML_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise InputError(f"{file}, line {line}: write it without aliases, and at most {MAX_YAML_DEPTH} levels deep")
