"""Blackwell's back end under the model: right in either ordering, and caught if it errs."""

import pytest

from assay_gdn_check import oracle
from assay_gdn_check.cases import MEMBERS
from machines import DTYPES, assert_close, ours

EARLY, LATE = 0, 2
# By their numbers in model/tcgen05/settings.h.
TRANSPOSE_BIT = 1
BREACHES = {
    "a lane": (2, "outside the lanes"),
    "a barrier's parity": (3, "before a product on it is known to be done|phase never ends"),
    "a missing wait": (4, "before a product on it is known to be done"),
    "a missing free": (5, "without freeing"),
    "a missing wait for a store": (6, "before tcgen05.wait::st"),
}

pytestmark = pytest.mark.parametrize("ordering", [EARLY, LATE], ids=["early", "late"])


@pytest.mark.parametrize("member", MEMBERS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_member(tcgen05_model, ordering, member, dtype):
    tcgen05_model.schedule(ordering)
    assert_close(tcgen05_model.draw(member, dtype=dtype))


@pytest.mark.parametrize("breach", BREACHES)
def test_a_broken_rule_is_named(tcgen05_model, ordering, breach):
    mistake, message = BREACHES[breach]
    tcgen05_model.schedule(ordering, mistake)
    with pytest.raises(RuntimeError, match=message):
        ours(tcgen05_model.draw("gdn", tokens=64))


def test_a_wrong_transpose_bit_changes_every_result(tcgen05_model, ordering):
    case = tcgen05_model.draw("gdn", tokens=64)
    tcgen05_model.schedule(ordering, TRANSPOSE_BIT)
    assert min(oracle.errors(ours(case), oracle.truth(case)).values()) > 0.1
