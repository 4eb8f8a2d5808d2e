"""The errors for faults that the user can mend."""

from collections.abc import Sequence


class TreeError(ValueError):
    """A tree, file or name cannot be used. The message is one line: what is wrong and what to do."""


class BadNode(TreeError):
    """Row `node` breaks a rule of trees. File readers turn the row into a line number."""

    def __init__(self, node: int, reason: str) -> None:
        super().__init__(node, reason)
        self.node, self.reason = node, reason

    def __str__(self) -> str:
        return f"node {self.node}: {self.reason}"


class UnknownName(TreeError):
    """No node has this id, name or synonym."""


class AmbiguousName(TreeError):
    """Several nodes, the `candidates`, answer to this name."""

    def __init__(self, message: str, candidates: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.candidates = tuple(candidates)
