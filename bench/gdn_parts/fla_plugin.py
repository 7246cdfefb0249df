"""For pytest in fla's source: turns our back end on, and notes whose kernels each test ran."""

from collections.abc import Callable, Iterator
from unittest import mock

import pytest
import torch

import assay_gdn.fla  # noqa: F401
from assay_gdn._library import Library
from gdn_parts import peers

peers.leave_fla_untuned()


@pytest.fixture(autouse=True)
def _note_kernels(
    request: pytest.FixtureRequest,
    record_property: Callable[[str, object], None],
) -> Iterator[None]:
    with mock.patch.object(Library, "run", autospec=True, side_effect=Library.run) as run:
        yield
    parameters = getattr(getattr(request.node, "callspec", None), "params", {})
    record_property("is_half", parameters.get("dtype") in (torch.float16, torch.bfloat16))
    record_property("is_ours", run.called)
