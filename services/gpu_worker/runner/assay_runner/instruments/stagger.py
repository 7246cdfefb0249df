"""Rewrites PTX so that half of a kernel's blocks, and of each block's warps, can be held back.

The halves go by the parity of the number of set bits, which parts neighbours at any power of two.
"""

import re

# The first word says which half sleeps, if it is 1 or 2. Any rewritten kernel writes 1 to the last,
# which is in another cache line, or the warps would drift apart even with no sleep.
SWITCH = "assay_stagger"
SWITCH_WORDS = 64

# Longer than a small block takes, and than a warp does from one barrier to the next.
_BLOCK_NANOSECONDS = 30_000
_WARP_NANOSECONDS = 4_000

_WARP_BITS = """
mov.u32 %a, %tid.z; mov.u32 %b, %ntid.y; mov.u32 %c, %tid.y; mad.lo.u32 %a, %a, %b, %c;
mov.u32 %b, %ntid.x; mov.u32 %c, %tid.x; mad.lo.u32 %a, %a, %b, %c; shr.u32 %a, %a, 5;
"""
_BLOCK_BITS = f"""
mov.u32 %a, %tid.x; setp.eq.u32 %late, %a, 0;
@%late st.global.u32 [{SWITCH}+{4 * SWITCH_WORDS - 4}], 1;
mov.u32 %a, %ctaid.x; mov.u32 %b, %ctaid.y; xor.b32 %a, %a, %b; mov.u32 %b, %ctaid.z;
xor.b32 %a, %a, %b;
"""
_HEADER = re.compile(r"^\.address_size 64$", re.MULTILINE)
_ENTRY = re.compile(r"\.entry\b[^{;]*\{")
_BARRIER = re.compile(r"\b(?:bar|barrier)(?:\.cta)?\.sync\b[^;]*;")


def _sleep(bits: str, nanoseconds: int) -> str:
    return f"""
{{ .reg .b32 %a, %b, %c; .reg .pred %late; {bits}
popc.b32 %a, %a; and.b32 %a, %a, 1; add.u32 %a, %a, 1; ld.global.u32 %b, [{SWITCH}];
setp.eq.u32 %late, %a, %b; @%late nanosleep.u32 {nanoseconds}; }}
"""


def rewritten(ptx: str) -> str:
    warps = _sleep(_WARP_BITS, _WARP_NANOSECONDS)
    ptx = re.sub(r"^\s*//.*", "", ptx, flags=re.MULTILINE)
    ptx = _BARRIER.sub(lambda found: found[0] + warps, ptx)
    ptx = _ENTRY.sub(lambda found: found[0] + _sleep(_BLOCK_BITS, _BLOCK_NANOSECONDS) + warps, ptx)
    switch = f".visible .global .align 4 .u32 {SWITCH}[{SWITCH_WORDS}];"
    return _HEADER.sub(rf"\g<0>\n{switch}", ptx, count=1)
