import pytest

from skillmem.recall import model_files, models
from tests.support.recall import Shelf


@pytest.fixture
def shelf(sandbox):
    shelf = Shelf(sandbox.home)
    yield shelf
    shelf.close()


@pytest.fixture
def english(sandbox):
    """The real English model, for a test marked `semantic`."""
    sandbox.with_vectors()
    model_files.fetch(sandbox.home, sandbox.env)
    return models.locate(sandbox.home, models.ENGLISH)
