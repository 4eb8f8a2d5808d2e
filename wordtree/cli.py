"""The `wordtree` command."""

import io
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from wordtree.builder import build
from wordtree.errors import TreeError
from wordtree.files import default_tree, load, numbered_lines, output_files, save
from wordtree.label_sets import LABEL_SETS, label_set
from wordtree.naming import SYNSET_ID, resolve_name
from wordtree.outline import breadcrumbs, outline
from wordtree.text import printable
from wordtree.tree import WordTree


@dataclass(frozen=True)
class Build:
    """Build the tree of a set of synsets from WordNet 3.0."""

    sources: tyro.conf.Positional[tuple[str, ...]]
    """Synset ids (n02084071), label sets (voc, coco, imagenet1k) or files with an id on each line."""
    out: Path | None = None
    """A .json file, or a Darknet .tree, written with its .names and .labels. Without it the tree is printed."""
    collapse: bool = True
    """Leave out ancestors with one child, and the most general ones."""
    corrections: bool = True
    """Move the few synsets that WordNet files differently from how they look in pictures."""
    wordnet: Path | None = None
    """WordNet's folder, if it is not in $WORDNET_DIR, nltk's data or /usr/share/wordnet."""
    force: bool = False
    """Replace existing files."""

    def run(self) -> None:
        if not self.sources:
            raise TreeError("give synset ids, a label set or a file of ids, as in `wordtree build coco`")
        ids = [id_ for source in self.sources for id_ in _ids_in(source)]
        for path in filter(Path.exists, output_files(self.out) if self.out else []):
            if any(Path(source).exists() and path.samefile(source) for source in self.sources):
                raise TreeError(f"{path} is an input and would be overwritten; choose another --out")
            if not self.force:
                raise TreeError(f"{path} exists; choose another --out, or pass --force")
        tree = build(ids, collapse=self.collapse, corrections=self.corrections, wordnet=self.wordnet)
        if self.out:
            save(tree, self.out)
            print("wrote", ", ".join(map(str, output_files(self.out))))
        else:
            print(*outline(tree), sep="\n")
        print(tree.summary())


@dataclass(frozen=True, kw_only=True)
class _Query:
    tree: Path | None = None
    """A .json or Darknet .tree file, in place of the default model's tree."""
    names: Path | None = None
    """The names for a Darknet tree, if they are not in the .names file beside it."""

    def load(self) -> WordTree:
        if self.names and not self.tree:
            raise TreeError("--names goes with a Darknet tree; give --tree too")
        return load(self.tree, self.names) if self.tree else default_tree()


@dataclass(frozen=True)
class Show(_Query):
    """Print a tree, or the part of it beneath one node."""

    node: tyro.conf.Positional[str | None] = None
    """An id or a name."""
    depth: int = 1
    """The number of levels to open."""

    def run(self) -> None:
        if self.depth < 0:
            raise TreeError(f"--depth must be 0 or more, not {self.depth}")
        tree = self.load()
        node = None if self.node is None else resolve_name(tree, self.node)
        print(tree.summary() if node is None else breadcrumbs(tree, node), end="\n\n")
        print(*outline(tree, node, self.depth), sep="\n")


@dataclass(frozen=True)
class Find(_Query):
    """List the nodes that match a word or an id, the best matches first."""

    text: tyro.conf.Positional[str]
    """All or part of a name or synonym, or an id."""
    limit: int = 20
    """The most matches to print."""

    def run(self) -> None:
        if self.limit < 1:
            raise TreeError(f"--limit must be 1 or more, not {self.limit}")
        tree = self.load()
        nodes = tree.search(self.text) or [resolve_name(tree, self.text)]  # which suggests spellings if it fails
        for node in nodes[: self.limit]:
            synonyms = f"  [{', '.join(tree.synonyms[node])}]" if tree.synonyms[node] else ""
            print(printable(f"{tree.ids[node]}  {breadcrumbs(tree, node)}{synonyms}"))
        if len(nodes) > self.limit:
            print(f"... and {len(nodes) - self.limit:,} more; raise --limit to see them")


def main(args: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    command = tyro.extras.subcommand_cli_from_dict(
        {"build": Build, "show": Show, "find": Find},
        prog="wordtree",
        description="Build and explore label hierarchies.",
        args=args,
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every console has the lines that an outline is drawn with
    try:
        command.run()
        sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (TreeError, OSError) as error:
        print(printable(f"wordtree: {error}"), file=sys.stderr)
        return 1
    return 0


def _ids_in(source: str) -> list[str]:
    if source in LABEL_SETS:
        return list(label_set(source).values())
    if SYNSET_ID.fullmatch(source):
        return [source]
    if not Path(source).exists():
        raise TreeError(f"{source!r} is not a file, a label set or a synset id; `wordtree find` looks up ids")
    ids = []
    for number, line in numbered_lines(source):
        found = re.findall(rf"\b{SYNSET_ID.pattern}\b", line.lower())
        if len(found) != 1:
            raise TreeError(f"{source}, line {number}: expected one synset id such as n02084071, found {line[:60]!r}")
        ids += found
    return ids
