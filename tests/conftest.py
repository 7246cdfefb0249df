import pytest

from harness import SHARED
from service import Service


@pytest.fixture(scope="session", autouse=True)
def _shared_services():
    with SHARED:
        yield


@pytest.fixture
def unstarted(tmp_path):
    service = Service(tmp_path)
    yield service
    service.close()


@pytest.fixture
def service(unstarted):
    unstarted.start_coordinator()
    return unstarted
