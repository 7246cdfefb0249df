"""Each test of values runs on the CPU model of each back end, and with -m gpu on a card."""

import sys

import pytest

from harness import ASSAY

BUILT = ASSAY.parent.parent / "lib/gdn"
sys.path.insert(0, str(BUILT))

from machines import Machine  # noqa: E402

ON_CPU = ["cpu_sm90"]


def using(name, monkeypatch):
    machine = Machine(name, BUILT)
    machine.take_over(monkeypatch)
    return machine


@pytest.fixture(params=[*ON_CPU, pytest.param("card", marks=pytest.mark.gpu)])
def machine(request, monkeypatch):
    return using(request.param, monkeypatch)


@pytest.fixture(params=ON_CPU)
def model(request, monkeypatch):
    return using(request.param, monkeypatch)


@pytest.fixture(params=["cpu_sm90", pytest.param("card", marks=pytest.mark.gpu)])
def any_machine(request, monkeypatch):
    """For what lies outside the back ends."""
    return using(request.param, monkeypatch)
