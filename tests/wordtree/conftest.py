import pytest

from wordtree import TreeError


@pytest.fixture(scope="session")
def wordnet():
    from wordtree.wordnet import open_wordnet

    try:
        return open_wordnet()
    except TreeError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def published(shared):
    """The folder with Darknet's 9k.tree and its companions."""
    return shared / "darknet" / "upstream" / "data"
