import pytest

from service import Service


@pytest.fixture
def unstarted(tmp_path):
    service = Service(tmp_path)
    yield service
    service.close()


@pytest.fixture
def service(unstarted):
    unstarted.start_coordinator()
    return unstarted
