"""Imports run one way, down the table of layers in docs/architecture.md."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ROWS = re.findall(r"(?m)^\| (\d+) \| ([^|]+) \|", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
LAYERS = {part: int(layer) for layer, cell in ROWS for part in re.findall(r"`(\w+)(?:/|\.pyi?)`", cell)}
WITHOUT_TORCH = {"data", "media", "results"}


def imports(file):
    """The dotted names that a file imports, also inside functions and for type checking."""
    package = ".".join(file.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def files():
    """Each file of yolo9000, with the folder or top-level module that it belongs to."""
    package = ROOT / "yolo9000"
    found = [*package.rglob("*.py"), *package.rglob("*.pyi")]
    return {file: file.relative_to(package).parts[0].split(".")[0] for file in found}


def parts_used(file):
    names = (name.split(".") for name in imports(file))
    return {name[1] if name[1:] and name[1] in LAYERS else "__init__" for name in names if name[0] == "yolo9000"}


def test_the_table_lists_every_part():
    assert set(files().values()) == set(LAYERS)


def test_imports_run_down_the_layers():
    upward = {
        (file.relative_to(ROOT / "yolo9000").as_posix(), used)
        for file, part in files().items()
        for used in parts_used(file) - {part}
        if LAYERS[used] >= LAYERS[part]
    }
    assert upward == set()


def test_pixels_datasets_and_results_need_no_torch():
    users = {part for file, part in files().items() if any(name.startswith("torch") for name in imports(file))}
    needed = {used for file, part in files().items() if part in WITHOUT_TORCH for used in parts_used(file)}
    assert users & (WITHOUT_TORCH | needed) == set()


def test_wordtree_stands_alone():
    used = {name.split(".")[0] for file in ROOT.glob("wordtree/**/*.py") for name in imports(file)}
    assert "networkx" in used
    assert used & {"torch", "torchvision", "timm", "yolo9000"} == set()
