import pytest

from tests.support.capture import FakeClaude


@pytest.fixture
def claude(world):
    """Recaps are on, and this is the `claude` that they find."""
    del world.sandbox.env["SKILLMEM_NO_RECAP"]
    return FakeClaude(world.sandbox)


@pytest.fixture
def no_model(world, claude):
    world.cli("config", "recap.reader", "none")
    yield
    assert claude.calls == []
