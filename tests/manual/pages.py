"""Reading the manual's pages: their examples, links and headings."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    """The language, first line's number and code of each fenced block."""
    text = page.read_text(encoding="utf-8")
    return [(m[2], text.count("\n", 0, m.start(3)) + 1, textwrap.dedent(m[3])) for m in _BLOCK.finditer(text)]


def commands(code):
    """The lines of a shell block, with continued ones joined and without comments."""
    lines = (re.sub(r"(^|\s)#.*", "", line).split() for line in code.replace("\\\n", " ").splitlines())
    return [" ".join(words) for words in lines if words]


def prose(page):
    return _BLOCK.sub("", page.read_text(encoding="utf-8"))


def links(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
