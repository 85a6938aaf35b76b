import pytest

from support.blocks import blocks_dataset
from support.runs import tiny_run


@pytest.fixture
def dataset(tmp_path):
    return blocks_dataset(tmp_path / "pictures")


@pytest.fixture
def run(tmp_path, dataset):
    return tiny_run(tmp_path, dataset, steps=12)
