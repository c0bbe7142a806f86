import pytest

from tests.solvers.checkpoints.support import SOLVERS


@pytest.fixture(params=SOLVERS)
def method(request):
    return request.param


@pytest.fixture
def path(tmp_path):
    return tmp_path / "search.npz"
