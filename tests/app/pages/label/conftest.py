import pytest

from support.labelling import start_labelling


@pytest.fixture
def labeller(user, folder):
    return start_labelling(user, folder)
