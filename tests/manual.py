"""Reads the manual's pages, so that tests can run what they show."""

import re

from harness import ROOT


def blocks(page, language, heading=None):
    """The code in that language, from all of docs/PAGE.md or from one of its sections."""
    text = (ROOT / f"docs/{page}.md").read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"(?s)```{language}\n(.*?)```", text)


def commands(page, heading=None):
    return "".join(blocks(page, "sh", heading)).splitlines()
