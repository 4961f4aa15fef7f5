import pytest

from tests.support.desk import World
from tests.support.sandbox import Sandbox


@pytest.fixture
def elsewhere(tmp_path):
    """A second person, with a store of their own."""
    world = World(Sandbox(tmp_path / "elsewhere"))
    yield world
    world.close()
