#!/usr/bin/env python3
"""Writes docs/reference.md from the checks' declarations, the command's help and the protocol."""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGE = """# Reference

`scripts/reference.py` generates this page from the code.

## Checks

[gates.md](gates.md) has their probes. A right kernel:

{checks}

## Commands

A flag is listed under the first command that takes it.
`assay COMMAND --help` has all of its own.

{commands}

## Fields

Of a [verdict](usage.md), in JSON and Python:

{fields}

[verdict.proto](../proto/assay/v1/verdict.proto) describes those of its parts:

{parts}
"""
SEVERAL_MEANINGS = ("--label", "--max-queued")


def checks() -> Iterator[str]:
    for source in (ROOT / "libverify/src/checks").rglob("*.cc"):
        for arguments in re.findall(r"(?ms)^ASSAY_CHECK\((.*?)\);$", source.read_text()):
            joined = re.sub(r'"\s+"', "", arguments)
            id_, _title, duty = re.findall(r'"(.*?)"', joined)
            yield f"- **{id_}** {duty}."


def help_rows(assay: Path, command: list[str], section: str) -> Iterator[tuple[str, str]]:
    """CLI11 starts a description in column 30, on the next line if the usage reaches it."""
    text = subprocess.check_output([assay, *command, "--help"], text=True)
    body = text.partition(f"\n{section}:\n")[2].split("\n\n")[0]
    for row in re.findall(r"(?m)^  \S.*(?:\n   .*)?", body):
        start = row.index("\n") if "\n" in row else 30
        yield row[:start].strip(), row[start:].strip()


def flag_line(usage: str, meaning: str) -> str:
    usage = re.split(r" (?:REQUIRED|Needs:|Excludes:|\.\.\.)", usage)[0].strip()
    # CLI11 2.1 shows a default as "=60", and 2.4 as " [60]".
    usage, *default = re.split(r"=(?![A-Z])| \[", usage.removesuffix("]"))
    usage = re.sub(r"TEXT:\{(.*)\}", lambda choices: choices[1].replace(",", "|"), usage)
    return f"- `{usage}`: {meaning}" + "".join(f" (default: {value})" for value in default)


def commands(assay: Path) -> Iterator[str]:
    listed = {"-h,--help"}
    for command, purpose in help_rows(assay, [], "Subcommands"):
        lines = []
        for usage, meaning in help_rows(assay, [command], "Options"):
            flag = usage.split()[0]
            if (key := f"{flag} {meaning}" if flag in SEVERAL_MEANINGS else flag) not in listed:
                listed.add(key)
                lines.append(flag_line(usage, meaning))
        positionals = [
            usage.split()[1].split(":")[0]
            for usage, _ in help_rows(assay, [command], "Positionals")
        ]
        yield f"**`assay {' '.join([command, *positionals])}`**: {purpose}."
        if lines:
            yield "\n".join(lines)


def messages() -> dict[str, dict[str, str]]:
    """By message, each field's comment."""
    protocol = (ROOT / "proto/assay/v1/verdict.proto").read_text()
    field = re.compile(r"(?m)((?:^  //.*\n)+)  \w.* (\w+) = \d+;")
    return {
        message: {
            name: " ".join(text.replace("//", "").split()) for text, name in field.findall(body)
        }
        for message, body in re.findall(r"(?ms)^message (\w+) \{\n(.*?)^\}", protocol)
    }


def page(assay: Path) -> str:
    parts = messages()
    verdict = parts.pop("Verdict")
    return PAGE.format(
        checks="\n".join(sorted(checks())),
        commands="\n\n".join(commands(assay)),
        fields="\n".join(f"- `{name}`: {meaning}" for name, meaning in verdict.items()),
        parts="\n".join(f"- {part}: `{'`, `'.join(parts[part])}`" for part in sorted(parts)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assay", type=Path, default=ROOT / "build/bin/assay")
    parser.add_argument("--output", type=Path, default=ROOT / "docs/reference.md")
    options = parser.parse_args()
    options.output.write_text(page(options.assay))
