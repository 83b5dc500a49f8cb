import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data (meters/, exports/, ...), which is not part of the repository."""
    if "GRIDLM_DATA" not in os.environ:
        pytest.skip("GRIDLM_DATA is not set")
    return Path(os.environ["GRIDLM_DATA"])
