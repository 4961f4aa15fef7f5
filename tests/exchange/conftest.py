import pytest

from tests.support.sandbox import Sandbox
from tests.support.world import World


@pytest.fixture
def elsewhere(tmp_path):
    """A second person, with a store of their own."""
    world = World(Sandbox(tmp_path / "elsewhere"))
    yield world
    world.close()
