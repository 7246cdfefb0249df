"""A verdict for a person, in a terminal or a notebook."""

import collections
import html
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ._evidence import Finding, Outcome, TensorType

if TYPE_CHECKING:
    from ._verdict import Verdict

_COLOURS = {Outcome.PASS: "#1a7f37", Outcome.FAIL: "#cf222e"}
_UNDECIDED_COLOUR = "#9a6700"


def as_text(verdict: "Verdict") -> str:
    lines = "\n".join([f"{verdict.id}: {verdict.outcome.upper()}", *_body(verdict)]).split("\n")
    return "\n  ".join(map(_printable, lines))


def as_html(verdict: "Verdict") -> str:
    heading, _, body = html.escape(as_text(verdict)).partition("\n")
    colour = _COLOURS.get(verdict.outcome, _UNDECIDED_COLOUR)
    rows = "".join(
        "<tr>"
        + "".join(
            f'<td style="text-align:left">{html.escape(_printable(cell))}</td>'
            for cell in (check.id, check.status, check.message)
        )
        + "</tr>"
        for check in verdict.checks
    )
    # The classes keep Jupyter from reading text between dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b style="color:{colour}">{heading}</b>'
        f'<pre style="white-space:pre-wrap">{body}</pre>'
        f"<details><summary>Each check</summary><table>{rows}</table></details></div>"
    )


def _body(verdict: "Verdict") -> Iterator[str]:
    if told := verdict.feedback or verdict.reason:
        yield told
    if verdict.outcome is Outcome.ERROR and verdict.feedback:
        yield verdict.reason
    if verdict.counterexample and verdict.counterexample.finding:
        yield from _counterexample(verdict.counterexample.finding)
    if timing := verdict.timing:
        spread = f"{timing.speedup_low:.2f} to {timing.speedup_high:.2f}"
        yield f"Speed-up: {timing.speedup:.2f}x ({spread})"
    yield from (f"Note: {note}" for note in verdict.notes)
    if verdict.checks:
        waived = verdict.policy.waive
        words = ("waived" if one.id in waived else one.status for one in verdict.checks)
        counts = collections.Counter(words).most_common()
        tally = (f"{count} {word.replace('_', ' ')}" for word, count in counts)
        device = "the CPU, interpreted" if verdict.device == "cpu" else verdict.device
        yield f"Checks: {', '.join(tally)}."
        yield f"On {device}, in {verdict.seconds:.1f} s, with the seed {verdict.seed}."


def _counterexample(finding: Finding) -> Iterator[str]:
    if probe := finding.probe:
        yield f"Smallest case found: {probe.name} on {', '.join(map(_tensor, probe.inputs))}"
    yield f"  {finding.message}"


def _tensor(tensor: TensorType) -> str:
    strides = f" with strides {tensor.strides}" if tensor.strides else ""
    offset = f" at offset {tensor.offset}" if tensor.offset else ""
    return f"{tensor.dtype}{list(tensor.shape)}{strides}{offset}"


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
