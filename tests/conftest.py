from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and recorded runs, which sits beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder
