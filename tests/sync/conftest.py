import pytest

from tests.support.sync import Network


@pytest.fixture
def network(tmp_path):
    made = Network(tmp_path)
    yield made
    made.close()
