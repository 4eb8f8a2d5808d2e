"""Files that would exhaust memory or time are refused, by a process that has little of either."""

import os
import sys

import pytest

from ..capped import printed_by

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

OPEN_EACH = """
import wordtree
from yolo9000.data import open_dataset
from yolo9000.errors import InputError

for path in sys.argv[1:]:
    try:
        print("opened", wordtree.load(path) if path.endswith((".tree", "tree.json")) else open_dataset(path, "train"))
    except (InputError, wordtree.TreeError) as error:
        print(error)
"""
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
ALIASES = "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 10}]}}\n" for n in range(12))
PIPE = None


def cases():
    """A file's name; its text, or its size in MiB, or PIPE; and the cause that is given."""
    return [
        ("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{ENTITIES}]><annotation>&e12;</annotation>', "remove <!DOCTYPE>"),
        ("a.xml", "<a>" * 10**6, "nested more than 32 deep"),
        ("a.xml", 17, "limit of 16 MiB"),
        ("a.xml", PIPE, "holds images but no labels"),
        ("data.yaml", "a0: &a0 {x: 1}\n" + ALIASES, "without aliases"),
        ("data.yaml", "names: " + "[" * 10**5, "at most 16 levels deep"),
        ("data.yaml", "nc: 1" + ":1" * 10**5, "longer than 2,000 characters"),  # a number in base 60
        ("data.yaml", 3, "limit of 2 MiB"),
        ("data.yaml", "names: [cat]\ntrain: pipe", "cannot find pipe"),
        ("instances.json", "[" * 10**6, "nested too deeply"),
        ("instances.json", "9" * 10**6, "number too long"),
        ("instances.json", 4097, "limit of 4,096 MiB"),
        ("tree.json", "[" * 10**6, "nested too deeply"),
        ("tree.json", "[" + "[]," * 6 * 10**6 + "[]]", "more than 10,000,000 values"),
        ("t.tree", "a -1\n" * 5 * 10**6, "more than 1,000,000 lines"),
        ("t.tree", "".join(f"n{row} {row - 1}\n" for row in range(10**4)), "line 257: 'n256' is more than 256 levels"),
        ("t.tree", 257, "limit of 256 MiB"),
    ]


def test_each_is_refused_for_its_own_cause(new_files):
    paths, causes = [], []
    for name, content, cause in cases():
        files = new_files()
        files.image("a.jpg")
        os.mkfifo(files.root / "pipe")
        if content is PIPE:
            (files.root / name).symlink_to("pipe")
        elif isinstance(content, int):
            os.truncate(files.text(name, ""), content << 20)
        else:
            files.text(name, content)
        paths.append(files.root if name.endswith(".xml") else files.root / name)
        causes.append(cause)
    for line, cause in zip(printed_by(OPEN_EACH, paths, mib=1024, seconds=20), causes, strict=True):
        assert cause in line
