"""Tells from Triton's IR, or from PTX, whether a block's number is scaled in 32 bits."""

import re

# A result's name, the operation, and the rest of the line.
_TTIR = re.compile(r"^\s*(?P<result>%\w+) = (?P<operation>\S+) (?P<rest>.*)", re.MULTILINE)
_PTX = re.compile(
    r"^\s*(?P<operation>[a-z][\w.]*)\s+(?P<result>%\w+),(?P<rest>[^;]*)", re.MULTILINE
)
_NUMBERS_BLOCKS = re.compile(r"tt\.get_program_id|%ctaid")
_SCALES = re.compile(r"arith\.muli.*i32|(mul\.lo|mad\.lo|shl)\.[sub]32")
_WIDENS = re.compile(r"arith\.ext[su]i|cvt\.[su]64\.[su]32|(mul|mad)\.wide")
_ADDRESSES = re.compile(r"tt\.addptr|cvt\.[su]64\.[su]32|(mul|mad)\.wide")
_LOADS = re.compile(r"tt\.load|ld\.")


def are_narrow(code: str) -> bool:
    numbers: set[str] = set()
    scaled: set[str] = set()
    for step in (_TTIR if "tt.func" in code else _PTX).finditer(code):
        line = f"{step['operation']} {step['rest']}"
        operands = set(re.findall(r"%\w+", step["rest"]))
        if _ADDRESSES.match(line) and operands & scaled:
            return True
        if _LOADS.match(line):
            continue
        if operands & scaled or (operands & numbers and _SCALES.match(line)):
            scaled.add(step["result"])
        elif _NUMBERS_BLOCKS.search(line) or (operands & numbers and not _WIDENS.match(line)):
            numbers.add(step["result"])
    return False
