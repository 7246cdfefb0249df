"""Each test of values runs on the CPU model of each back end, and with -m gpu on a card."""

import sys

import pytest
import torch

from harness import ASSAY

BUILT = ASSAY.parent.parent / "lib/assay"
sys.path.insert(0, str(BUILT))

from assay_gdn import _plans  # noqa: E402
from machines import Machine  # noqa: E402

# The oracle's products are tiny. Threads would spend longer waiting for each other than working.
torch.set_num_threads(1)

ON_CPU = ["cpu_sm90", "cpu_sm100"]
CARD = pytest.param("card", marks=pytest.mark.gpu)
# Blackwell's back end on a Hopper card. `make bundle` builds its library.
HOPPER_SM100 = pytest.param("hopper_sm100", marks=pytest.mark.gpu)


def using(name, monkeypatch):
    if name.startswith("hopper") and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("the card is not Hopper")
    machine = Machine(name, BUILT)
    machine.take_over(monkeypatch)
    return machine


@pytest.fixture(params=[*ON_CPU, CARD, HOPPER_SM100])
def machine(request, monkeypatch):
    return using(request.param, monkeypatch)


@pytest.fixture(params=["cpu_sm100", HOPPER_SM100])
def tcgen05_model(request, monkeypatch):
    return using(request.param, monkeypatch)


@pytest.fixture(params=ON_CPU)
def model(request, monkeypatch):
    return using(request.param, monkeypatch)


@pytest.fixture
def card(monkeypatch):
    return using("card", monkeypatch)


@pytest.fixture(params=["cpu_sm90", CARD])
def any_machine(request, monkeypatch):
    """For what lies outside the back ends."""
    return using(request.param, monkeypatch)


@pytest.fixture
def cut_into(monkeypatch):
    """Sets the count of each sequence's spans, whatever its shape."""

    def cut(spans):
        monkeypatch.setattr(_plans, "spans_for", lambda inputs: spans)
        monkeypatch.setattr(_plans, "KNOWN", {})

    return cut
