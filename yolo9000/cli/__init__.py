"""The `yolo9000` command. Each verb is a module with a dataclass `Command`, whose fields are its flags."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import tyro

from wordtree import TreeError
from yolo9000.errors import InputError

VERBS = {  # verb: (module, summary)
    "detect": ("detect", "find and name the objects in pictures, videos or a camera's view"),
    "classify": ("classify", "name what each whole picture shows"),
    "train": ("train", "train on detection and classification data together"),
    "finetune": ("finetune", "add new classes to a model, such as your logos, and keep the old ones"),
    "eval": ("evaluate", "measure a model on a dataset"),
    "export": ("export", "write a model as ONNX or as Darknet's files"),
    "info": ("info", "print a model's layers, operations, parameters and tree"),
    "anchors": ("anchors", "cluster a dataset's boxes into anchors"),
}
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # What a shell reports for SIGINT and SIGPIPE.


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status. Faults that the user can mend become one line on stderr."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    verb = _verb_parser().parse_args(arguments[:1] or ["--help"]).verb
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the terminal cannot show is no reason to stop.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"yolo9000 {verb}: {message}", file=sys.stderr)
            status = _command(verb, arguments[1:]).run()
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python's last flush complains again.
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        print(f"yolo9000 {verb}: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except (InputError, TreeError, OSError) as error:
        print(f"yolo9000 {verb}: {_describe(error)}", file=sys.stderr)
        return 1
    return status or 0


def _command(verb: str, arguments: Sequence[str]) -> Any:
    """The verb's `Command`, filled in from its flags: by its module's own `parse`, if there is one."""
    module, prog = import_module(f"{__name__}.{VERBS[verb][0]}"), f"yolo9000 {verb}"
    if hasattr(module, "parse"):
        return module.parse(arguments, prog)
    return tyro.cli(module.Command, args=arguments, prog=prog)


def _verb_parser() -> argparse.ArgumentParser:
    """Knows only the verbs, so that starting one does not pay for importing the others."""
    parser = argparse.ArgumentParser(
        prog="yolo9000",
        description="Find and name over 9,000 kinds of object.",
        epilog="yolo9000 VERB --help lists a verb's options.",
    )
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", title="verbs", required=True)
    for verb, (_, summary) in VERBS.items():
        verbs.add_parser(verb, help=summary)
    return parser


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
