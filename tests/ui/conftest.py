from contextlib import ExitStack

import pytest

from tests.support.ui import serving


@pytest.fixture
def serve(world):
    with ExitStack() as running:
        yield lambda **options: running.enter_context(serving(world, **options))


@pytest.fixture
def owner(serve):
    return serve()


@pytest.fixture
def agent(serve):
    return serve(owner=False, for_agent=True)
