"""Finds the code in submitted text, which may be a model's whole reply.

It is also run on its own, so it imports nothing of the package. A reply may be megabytes of
anything, so each pattern and loop here takes linear time.
"""

import ast
import builtins
import keyword
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

NO_ANSWER = "# the reply has no answer outside its reasoning"

_REASONING = r"(?i:(?:\w{1,9}:)?(?:think(?:ing)?|thoughts?|reasoning|analysis|scratchpad))"
_ANSWER = r"(?i:(?:final_)?answer|solution|response)"
_TAG = rf"""
    (?P<reasoning>
        (?<!\w)[<◁]{_REASONING}(?:\ \w+="[^"<\n]*+")*+\ ?[>▷] | \[THINK\]
      | <\|(?:begin_of_|START_){_REASONING}\|> | <\|channel\|>analysis<\|message\|> )
  | (?P<reasoning_end>
        [<◁]/{_REASONING}\ ?[>▷] | \[/THINK\]
      | <\|(?:end_of_|END_){_REASONING}\|> | <\|channel\|>final<\|message\|> )
  | (?P<answer> (?<!\w)<{_ANSWER}> | <\|(?:begin_of_|START_){_ANSWER}\|> )
  | (?P<answer_end> </{_ANSWER}> | <\|(?:end_of_|END_){_ANSWER}\|> )
  | (?P<special_token> <[|\uff5c][\w▁]++[|\uff5c]> | </s> )
"""
# An apostrophe opens no string.
_STRING = r"""(?<!\\)"(?:[^"\\\n]|\\.)*+"|(?<![\w\\])[rbf]{0,2}'(?:[^'\\\n]|\\.)*+'"""
_TAG_OR_CONTEXT = re.compile(
    rf"""{_TAG}
      | (?P<quoted> {_STRING} | (?<!`)`[^`\n]++`(?!`) )
      | (?P<comment> (?:^|(?<=[>▷\]]))[ \t]*+(?:\#|//|/\*) | [;{{}}][ \t]*+/[/*] )
      | (?P<comment_if_in_code> [ \t]\#(?!\d) )
      | (?P<newline> \n )""",
    re.MULTILINE | re.VERBOSE,
)
_OPENING = ("reasoning", "answer")
_LINE_END = re.compile(r"[ \t]*+$", re.MULTILINE)
_IN_A_SENTENCE = re.compile(r"(?<=\w )<\w+>(?: [a-z]|[,.;:)])")
_NAME_IN_TAG = re.compile(_REASONING)
_CODE_SIGN = re.compile(r"```|^[ \t]*+(?:import |class |def |#include)", re.MULTILINE)

_FENCE = re.compile(
    r"^(?P<lead>[^`\n]*+)(?P<ticks>`{3,}+)[ \t]*+(?P<language>[\w+#-]*+)(?P<rest>.*)\n?",
    re.MULTILINE,
)
_PYTHON_FENCES = ("", "py", "python", "python3", "triton")

_CODE_START = re.compile(
    r'^(?:import \w|from [\w.]++ import |class \w++[(:]|def \w++\(|@\w|\w++ = |try:$|""")',
    re.MULTILINE,
)
# Prose is an unindented line that begins as no statement does.
_PROSE_OR_LITERAL = re.compile(
    rf"""(?P<prose> ^(?![\s\#@()\[\]{{}}"'] | (?:{"|".join(keyword.kwlist)})\b
                       | [^\W\d]\w*+(?:\.\w|[(\[]|(?:,\ ?\w+)*+\ *+[-+*/|]?=|:\ [\w.\[\]]++\ =)) . )
      | [rbf]{{0,2}} (?P<quotes>"{{3}}|'{{3}}) (?s:\\.|.)*? (?:(?P=quotes)|\Z)
      | {_STRING} | \#.*""",
    re.MULTILINE | re.VERBOSE,
)
# Each may read the rest of a reply again.
_MOST_FRESH_LOOKS = 16
_BUILTINS = frozenset(dir(builtins))


def extract_code(text: str, entry_points: Sequence[str]) -> str:
    """Returns the text if it is Python, or else the code in a reply's answer."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if parsed(text):
        return text
    answer = answer_in(text)
    if answer != text and parsed(answer):
        return answer if answer.strip() else NO_ANSWER

    pieces = [piece for piece in _pieces(answer) if piece.language in _PYTHON_FENCES]
    fenced = [piece.code_in(answer) for piece in pieces if piece.is_fenced]
    # A file of Python with a stray line is no reply, and keeps its SyntaxError.
    if answer == text and not fenced and not _begins_with_prose(text):
        return text
    blocks = [piece.code_in(answer) for piece in pieces]
    for name in entry_points:
        if code := _defining(name, fenced) or _defining(name, blocks):
            return code
    return max(fenced or blocks, key=len, default=answer)


def answer_in(reply: str) -> str:
    """The reply less its reasoning, or only its last `<answer>`. Other text is left as it is."""
    outside: list[str] = []
    # Where in `outside` an answer's tag is open, and the last answer whose tag was closed.
    opened, tagged = None, ""
    # The names of the open reasoning tags, outermost first. A repeated one is still closed once.
    reasoning: dict[str, None] = {}
    start = 0
    tags = _Tags(reply)
    while tag := tags.next(is_reasoning=bool(reasoning)):
        if not reasoning:
            outside.append(reply[start : tag.start()].lstrip(" ") + "\n")
        start = tag.end()
        match tag.lastgroup:
            case "reasoning":
                reasoning[_name_in(tag[0])] = None
            case "reasoning_end" if reasoning:
                name = _name_in(tag[0])
                if name == next(iter(reasoning)) or name not in reasoning:
                    reasoning.clear()
            case "reasoning_end":  # The prompt held the opening tag.
                outside, opened, tagged = [], None, ""
            case "answer" if not reasoning:
                opened = len(outside)
            case "answer_end" if not reasoning and opened is not None:
                opened, tagged = None, _if_code(outside[opened:]) or tagged
    if start == 0:
        return reply
    if not reasoning:
        outside.append(reply[start:].lstrip(" "))
    unclosed = "" if opened is None else _if_code(outside[opened:])
    return unclosed or tagged or "".join(outside)


def _name_in(tag: str) -> str:
    name = _NAME_IN_TAG.search(tag)
    return name[0].lower() if name else ""


def _if_code(parts: list[str]) -> str:
    """An answer's tags may hold only words about the code, which then lies outside them."""
    text = "".join(parts)
    return text if _CODE_SIGN.search(text) else ""


def parsed(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # The last two: nested too deep.
        return None


class _Piece(NamedTuple):
    """Where a text has code."""

    start: int
    end: int
    language: str = ""
    is_fenced: bool = False
    is_closed: bool = False

    def code_in(self, text: str) -> str:
        code = text[self.start : self.end]
        return textwrap.dedent(code) if self.is_fenced else code


def _pieces(text: str) -> Iterator[_Piece]:
    opening, start, tried = None, 0, None
    for fence in _FENCE.finditer(text):
        if opening is None:
            if "`" in fence["rest"]:
                continue
            yield from _unfenced_pieces(text, start, fence.start("ticks"))
            opening = fence
        elif _ends_block(fence, opening):
            # A fence that names a language begins the next block, and leaves this one open.
            is_closed = not fence["language"]
            yield _Piece(start, fence.start(), opening["language"].lower(), True, is_closed)
            opening = None if is_closed else fence
        elif tried != start and _is_glued_to_code(fence):
            tried = start  # Once a block, since it reads all of it.
            piece = _Piece(start, fence.start("ticks"), opening["language"].lower(), True, True)
            if not parsed(piece.code_in(text)):
                continue
            yield piece
            opening = None
        else:
            continue
        start = fence.end()
    if opening is None:
        yield from _unfenced_pieces(text, start, len(text))
    else:
        yield _Piece(start, len(text), opening["language"].lower(), True)


def _ends_block(fence: re.Match[str], opening: re.Match[str]) -> bool:
    lead = fence["lead"].strip()
    follows_a_tag = lead.endswith((">", "▷", "]")) and bool(fence["language"])
    return (not lead or follows_a_tag) and len(fence["ticks"]) >= len(opening["ticks"])


def _is_glued_to_code(fence: re.Match[str]) -> bool:
    return "#" not in fence["lead"] and not (fence["language"] or fence["rest"].strip())


def _unfenced_pieces(text: str, start: int, end: int) -> Iterator[_Piece]:
    while code := _CODE_START.search(text, start, end):
        tokens = _PROSE_OR_LITERAL.finditer(text, code.start(), end)
        start = next(
            (token.start() for token in tokens if token["prose"] and token.start() > code.start()),
            end,
        )
        yield _Piece(code.start(), start)


def _begins_with_prose(text: str) -> bool:
    first = _PROSE_OR_LITERAL.match(text.lstrip())
    return first is not None and first["prose"] is not None


class _Tags:
    """A reply's tags in turn, less those that a string, a comment or a sentence only mentions."""

    def __init__(self, reply: str) -> None:
        self._reply = reply
        self._tokens = _TAG_OR_CONTEXT.finditer(reply)
        self._is_python: bool | None
        self._look_for_code(0)
        self._fresh_looks = _MOST_FRESH_LOOKS
        self._in_comment = self._comment_mentions_tags = self._line_mentions_opening = False

    def next(self, is_reasoning: bool) -> re.Match[str] | None:
        for token in self._tokens:
            if token.lastgroup == "comment":
                self._in_comment = True
            elif token.lastgroup == "comment_if_in_code":
                self._in_comment |= self._piece_around(token.start()) is not None
            elif token.lastgroup == "newline":
                self._in_comment = self._comment_mentions_tags = self._line_mentions_opening = False
            elif token.lastgroup == "quoted":
                continue
            elif self._is_mention(token, is_reasoning):
                self._line_mentions_opening |= token.lastgroup in _OPENING
            else:
                self._in_comment = False
                # A fence or a string that a draft left open ends here.
                if self._fresh_looks > 0:
                    self._fresh_looks -= 1
                    self._look_for_code(token.end())
                return token
        return None

    def _is_mention(self, tag: re.Match[str], is_reasoning: bool) -> bool:
        reply, code = self._reply, self._python_around(tag.start())
        ends_line = bool(_LINE_END.match(reply, tag.end()))
        if not self._in_comment:
            if tag.lastgroup in _OPENING:
                return code is not None or bool(_IN_A_SENTENCE.match(reply, tag.start()))
            return code is not None or (self._line_mentions_opening and not ends_line)
        if code and code.is_closed:
            return True
        # A draft may break off in a comment. The tag then touches its last word, or ends the line.
        self._comment_mentions_tags |= reply[tag.start() - 1] in " \t#/("
        may_close = is_reasoning or not (code or self._line_mentions_opening)
        ends_reasoning = may_close and ends_line and tag.lastgroup == "reasoning_end"
        return self._comment_mentions_tags and not ends_reasoning

    def _look_for_code(self, start: int) -> None:
        self._rest = self._reply[start:].lstrip(" ")
        self._pieces = _pieces(self._rest)
        self._piece, self._is_python = _Piece(0, 0), None

    def _piece_around(self, place: int) -> _Piece | None:
        end = len(self._rest)
        place -= len(self._reply) - end
        while self._piece.end <= place:
            self._piece, self._is_python = next(self._pieces, _Piece(end, end)), None
        return self._piece if place >= self._piece.start else None

    def _python_around(self, place: int) -> _Piece | None:
        if self._piece_around(place) is None:
            return None
        if self._is_python is None:
            self._is_python = parsed(self._piece.code_in(self._rest)) is not None
        return self._piece if self._is_python else None


def _defining(name: str, blocks: list[str]) -> str | None:
    """The last block that defines it, after the earlier ones that this needs."""
    definition = re.compile(rf"^(?:class|def) {re.escape(name)}\b", re.MULTILINE)
    # A reply may draft the class several times, and show its use afterwards.
    for place in reversed(range(len(blocks))):
        if definition.search(blocks[place]):
            return "\n".join(_needed_by_last(blocks[: place + 1]))
    return None


def _needed_by_last(blocks: list[str]) -> list[str]:
    needed = [blocks[-1]]
    bound, missing = _names(blocks[-1])
    for earlier in reversed(blocks[:-1]):
        if missing and missing & (names := _names(earlier)).bound:
            needed.append(earlier)
            bound |= names.bound
            missing -= names.bound
            missing |= names.missing - bound
    return needed[::-1]


class _Names(NamedTuple):
    bound: set[str]
    # Used, but bound nowhere in the code.
    missing: set[str]


def _names(code: str) -> _Names:
    """None at all if it does not parse."""
    bound: set[str] = set()
    used: set[str] = set()
    for node in ast.walk(parsed(code) or ast.Pass()):
        match node:
            case ast.Name(ctx=ast.Load()):
                used.add(node.id)
            case ast.Name(id=name) | ast.arg(arg=name):
                bound.add(name)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                bound.add(name)
            case ast.alias():
                bound.add((node.asname or node.name).partition(".")[0])
    return _Names(bound, used - bound - _BUILTINS)
