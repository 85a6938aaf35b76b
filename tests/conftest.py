import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

# No deadline: the first example may have to compile kernels.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def real_data():
    """Real datasets, models, pictures and video, which are not ours to distribute."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real test data in ../shared/data")
    return SHARED / "data"
