"""Compare shows what was edited in a kernel, beside its new counterexample."""

import random

from scripted import evidence

LINES = [f"line {number}" for number in range(1, 21)]
MARKUP = "<img src=x onerror=alert(1)>"


def night(scripted, kernels):
    """`kernels` maps each id to its task, its candidate and its verdict."""
    batch = scripted.service.submit({id_: kernel[:2] for id_, kernel in kernels.items()})
    scripted.judge({id_: kernel[2] for id_, kernel in kernels.items()})
    return batch


def test_a_regressed_kernels_edit_is_beside_its_counterexample(scripted, browser):
    source, wrong = "\n".join(LINES), evidence("EXC-01", message="it drops NaN")
    ids = ["edited", "same", "resaved", "other task", "huge"]
    old = night(scripted, dict.fromkeys(ids, ("# task", source, evidence())))
    new = {
        "edited": ("# task", source.replace("line 9", MARKUP) + "\nmore", wrong),
        "same": ("# task", source, evidence("MEM-01")),
        "resaved": ("# task", source.replace("\n", "\r\n"), wrong),
        "other task": ("# harder task", source, wrong),
        "huge": ("# task", "x\n" * 500_000, wrong),
    }
    url = scripted.url("compare", old=old, new=night(scripted, new))
    browser.open(url, "1 line removed, 2 added")
    assert browser.texts("del.edit code") == ["line 9"]
    assert browser.texts("ins.edit code") == [MARKUP, "more"]
    assert browser.texts("ins.edit .place") == ["", "9", "", "21"]
    assert browser.texts(".skipped") == ["5 lines unchanged"] * 2
    assert browser.texts(".edits .finding .message") == ["it drops NaN"]
    assert browser.texts("main img") == []
    diff, finding = (browser.find(f".edits {part}").rect for part in (".diff", ".finding"))
    assert diff["x"] + diff["width"] <= finding["x"]

    browser.click("neither", "a.edited")
    browser.sees("It has not changed.")
    browser.sees("Counterexample MEM-01", ".edits")
    browser.open(f"{url}&id=resaved", "Only its line endings have changed.")
    browser.open(f"{url}&id=other+task", "It has not changed.")
    assert browser.texts(".edit code") == ["# task", "# harder task"]
    browser.open(f"{url}&id=huge", "cut short")


def most_in_common(before, after):
    row = [0] * (len(after) + 1)
    for line in before:
        above, row = row, [0]
        for j, other in enumerate(after):
            row.append(above[j] + 1 if line == other else max(above[j + 1], row[j]))
    return row[-1]


def test_the_edits_give_both_texts_and_are_the_fewest(scripted, browser):
    chance = random.Random(1)
    cases = [[chance.choices("abc", k=chance.randrange(12)) for _ in "ab"] for _ in range(300)]
    too_large = [["first", *chance.choices("abc", k=2100), name, "last"] for name in "xy"]
    browser.open(scripted.site, "Overview")
    script = "return arguments[0].map((texts) => lineEdits(...texts))"
    for texts, edits in zip(
        [*cases, too_large], browser.run(script, [*cases, too_large]), strict=True
    ):
        for side, text in zip(("old", "new"), texts, strict=True):
            assert [(one[side], one["text"]) for one in edits if side in one] == [
                *enumerate(text, 1)
            ]
        if texts is not too_large:
            assert sum(one["sign"] == " " for one in edits) == most_in_common(*texts)
