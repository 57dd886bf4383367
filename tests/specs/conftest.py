import pytest
from support.plans import Plans


@pytest.fixture
def plans(tmp_path):
    return Plans(tmp_path)
