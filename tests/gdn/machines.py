"""Runs the package on a card, or on a model in the place of its library."""

import contextlib

import torch

import assay_gdn
from assay_gdn import _library
from assay_gdn_check import cases, oracle

DTYPES = [torch.bfloat16, torch.float16]


@contextlib.contextmanager
def new_tensors_hold_nan():
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def ours(case):
    with new_tensors_hold_nan():
        return case.results(lambda case: case.call(assay_gdn))


def assert_close(case, limit=None):
    results = ours(case)
    errors = oracle.errors(results, oracle.quick_truth(case))
    assert max(errors.values()) <= (limit or oracle.LIMITS[case.d_o.dtype]), errors
    return results


def assert_identical(one, other):
    assert [name for name in one if not torch.equal(one[name], other[name])] == []


class Machine:
    def __init__(self, name, built):
        self.device = "cpu" if name.startswith("cpu") else "cuda"
        self.name = name
        self.library = None
        if name != "card":
            self.library = _library.Library(built / f"assay_gdn_check/libassay_gdn_{name}.so")
            self.schedule(0)

    def take_over(self, monkeypatch):
        if self.library:
            monkeypatch.setattr(_library, "library_for", lambda device: self.library)

    def schedule(self, bits, mistake=0):
        """Bit 0 runs the last warp first, and bit 1 makes products late."""
        if self.device == "cpu":
            self.library.handle.AssayGdnSetSchedule(bits)
        if self.name.endswith("sm100"):
            self.library.handle.AssayGdnSetModel(bits >> 1, mistake)

    def draw(self, member, **options):
        """On the CPU, so that every machine gets the same numbers."""
        return cases.draw(member, **options).to(self.device)
