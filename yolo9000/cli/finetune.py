"""`yolo9000 finetune`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import tyro

import yolo9000
from yolo9000.finetuning.options import Options


@dataclass(frozen=True)
class Command:
    options: Options

    def run(self) -> None:
        yolo9000.finetune(**asdict(self.options))


def parse(arguments: Sequence[str], prog: str) -> Command:
    config = (tyro.conf.UseAppendAction, tyro.conf.FlagCreatePairsOff)
    return Command(tyro.cli(Options, args=arguments, prog=prog, config=config))
