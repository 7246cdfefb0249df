"""The picture of where the errors lie, whose frame is worked out from the finding."""

import math
import random

import pytest

from scripted import evidence


def mismatch(total, first, last, worst=None):
    box = {"box_first": first, "box_last": last, "index": worst or last}
    return box | {"total_elements": total, "wrong_elements": 1}


def test_the_box_and_the_worst_element_are_where_the_finding_says(scripted, browser):
    tail = evidence("CMP-01", mismatch=mismatch(800, [4, 75], [7, 99], worst=[4, 80]))
    browser.open(
        scripted.url("kernel", batch=scripted.batch({"k": tail}), id="k"), "[4..7, 75..99]"
    )
    area, box, worst = (browser.find(part).rect for part in (".area", ".area .box", ".area .worst"))

    def place(rect, across, down):
        x, y = rect["x"] + across * rect["width"], rect["y"] + down * rect["height"]
        return (x - area["x"]) / area["width"], (y - area["y"]) / area["height"]

    assert place(box, 0, 0) == pytest.approx((0.75, 0.5), abs=0.01)
    assert place(box, 1, 1) == pytest.approx((1, 1), abs=0.01)
    assert place(worst, 0.5, 0.5) == pytest.approx((0.805, 4.5 / 8), abs=0.01)
    assert browser.texts("figcaption")[0] == "The tensor is [8, 100]."


def test_a_shape_is_called_certain_only_if_it_is(scripted, browser):
    def shapes(*cases):
        return browser.run("return arguments[0].map((one) => outputShape(...one))", cases)

    browser.open(scripted.site, "Overview")
    corner = mismatch(64 * 48, [0, 0], [0, 0])
    assert shapes(
        (corner, [{"shape": [64, 48]}]),
        (mismatch(64 * 48, [0, 0], [60, 0]), [{"shape": [64, 32]}, {"shape": [32, 48]}]),
        (corner, [{"shape": [64, 48]}, {"shape": [48, 64]}]),
        (mismatch(2**52 - 47, [0] * 6, [0] * 6), []),
    ) == [{"shape": shape, "certain": False} for shape in ([64, 48], [64, 48], None, None)]

    draw = random.Random(1)
    truths = [[draw.randint(1, 12) for _ in range(draw.randint(1, 4))] for _ in range(300)]
    lasts = [[draw.choice([size - 1, draw.randrange(size)]) for size in one] for one in truths]
    cases = [(mismatch(math.prod(one), at, at), []) for one, at in zip(truths, lasts, strict=True)]
    found = list(zip(shapes(*cases), truths, strict=True))
    assert all(one["shape"] == (truth if one["certain"] else None) for one, truth in found)
    assert 100 < sum(one["certain"] for one, _ in found) < 300


def test_a_finding_without_a_box_that_makes_sense_has_no_picture(scripted, browser):
    verdicts = {
        "scalar": evidence("CMP-01", mismatch=mismatch(1, [], [])),
        "inside out": evidence("CMP-01", mismatch=mismatch(10, [7], [2])),
        "ragged": evidence("CMP-01", mismatch=mismatch(10, [1], [2, 2])),
    }
    batch = scripted.batch(verdicts)
    for id_ in verdicts:
        browser.open(scripted.url("kernel", batch=batch, id=id_), "Wrong elements")
        assert browser.texts(".error-map") == []


def test_outer_axes_are_strips_and_an_unknown_shape_is_left_open(scripted, browser):
    wrong = evidence("CMP-01", mismatch=mismatch(4096, [0, 2, 0, 5], [1, 2, 3, 6]))
    browser.open(scripted.url("kernel", batch=scripted.batch({"k": wrong}), id="k"), "left open")
    assert browser.texts(".card > .finding .outer > span") == ["Axis 0", "Axis 1"]
    assert browser.texts(".card > .finding .across") == ["0…"] * 3
