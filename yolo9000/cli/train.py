"""`yolo9000 train`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import tyro

from yolo9000.training.settings import Settings


@dataclass(frozen=True)
class Command:
    given: dict[str, Any]

    def run(self) -> None:
        from yolo9000.training.trainer import train

        train(**self.given)


def parse(arguments: Sequence[str], prog: str) -> Command:
    """Keeps only the settings that were typed, since the rest may come from a config file or a resumed run."""
    parsed = tyro.cli(Settings, args=arguments, prog=prog, config=(tyro.conf.UseAppendAction,))
    flags = (argument.partition("=")[0].replace("-", "_") for argument in arguments if argument.startswith("--"))
    typed = {flag.removeprefix("__").removeprefix("no_") for flag in flags}
    return Command({name: value for name, value in asdict(parsed).items() if name in typed})
