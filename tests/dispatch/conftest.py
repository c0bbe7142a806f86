import concurrent.futures
import multiprocessing

import pytest

from temperwalk.dispatch import LocalPool
from tests.dispatch.support import Minimal


@pytest.fixture(scope="package")
def pool():
    with LocalPool(2) as pool:
        yield pool


@pytest.fixture(scope="package")
def processes():
    with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        yield processes


@pytest.fixture
def threads():
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        yield threads


@pytest.fixture
def minimal():
    return Minimal()


@pytest.fixture(params=["pool", "processes", "threads", "minimal"])
def executor(request):
    return request.getfixturevalue(request.param)
