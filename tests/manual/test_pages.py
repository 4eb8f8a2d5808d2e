import re

import pytest

from .pages import PAGES, ROOT, anchors, links, prose

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@each_page
def test_links_lead_somewhere(page):
    def resolves(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


@each_page
def test_examples_are_fenced_and_so_get_run(page):
    assert re.findall(r"(?m)^ {4,}(?:yolo9000|wordtree|torchrun|python|import) .*", prose(page)) == []


def test_the_readme_leads_to_every_page():
    readme, *manual = PAGES
    assert {page.relative_to(ROOT).as_posix() for page in manual} - set(links(readme)) == set()
