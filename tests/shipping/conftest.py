import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def home():
    """A folder outside the checkout that another user can reach, which tmp_path is not."""
    with tempfile.TemporaryDirectory(prefix="weir-shipping-") as folder:
        yield Path(folder)
