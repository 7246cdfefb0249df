"""Which code of a model's reply is audited. test_entry_points.py audits a few such replies."""

import ast
import random
import runpy
import subprocess
import sys

import pytest

from harness import RUNNER

REPLY = runpy.run_path(RUNNER / "reply.py")
KERNEL = "import torch\n\ndef twice(x):\n    return x + x\n"
MODULE = "class ModelNew(torch.nn.Module):\n    def forward(self, x):\n        return twice(x)\n"
ANSWER = f"{KERNEL}\n{MODULE}"
DRAFT = ANSWER.replace("x + x", "draft")


def extract(text):
    return REPLY["extract_code"](text, ["ModelNew", "Model"])


def fenced(code, language="python"):
    return f"```{language}\n{code}```\n"


def assert_same_code(reply, code):
    assert ast.dump(ast.parse(extract(reply))) == ast.dump(ast.parse(code)), reply


TAGS = [
    ("<think>", "</think>"),
    ("<THINK>", "</THINK>"),
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]
THOUGHTS = [
    fenced(DRAFT),
    DRAFT,
    f"Let's try:\n{fenced(DRAFT)}That's n // 2 blocks, so we're done.",
    f"```python\n{DRAFT}",
    f"```python\n{DRAFT}# not so",
    f"```python\n{DRAFT}y = twice(",
    f'```python\n{DRAFT}source = """\n__global__ void',
    f"{fenced(DRAFT)}I must end with `</think>`, and use <answer> tags.\n{fenced(DRAFT)}",
    f"<answer>\n{fenced(DRAFT)}</answer>\nNo, wait.",
    fenced(f"{DRAFT}# Before </think>\n") + f"Or:\n{DRAFT}",
    f"<reasoning>Simple.</reasoning>\n{fenced(DRAFT)}",
    f"{fenced(DRAFT)}So the # of blocks is fine. ",
]
MENTIONS = [
    "",
    "# What came before </think> is gone.\n",
    "# <think>a draft</think>\n",
    "TAGS = '<think>', \"</think>\", '<answer>'\n",
    "CUDA = r'''\n// Not prose.\n'''\n",
    'NOTE = """\n</think>\nSome words.\n<think>\n"""\n',
]
FORMS = [
    "{code}",
    "Here's the kernel:\n\n{code}\nThis uses BLOCK=256, and it's fast.\n- It adds.\n",
    "{code}\nUse it so:\n```python\nModelNew()(x)\n```",
    "The task:\n```python\nclass Task: ...\n```\nMine:\n{code}",
    "{code}<|im_end|>",
    "```python\n{code}```",
    "As the <think> block says:\n```py\n{code}```\nDone.",
    "```python\n{code}",
    "<answer>{code}</answer>",
    "<answer>\n```python\n{code}```\n</answer>\nNot:\n" + fenced(DRAFT),
    "<answer>\n{code}",
    f"<answer>\n{fenced(DRAFT)}</answer>\nWait, better:\n<answer>\n" + fenced("{code}"),
    "<answer>\n{code}</answer>\nThe code is inside the <answer></answer> tags.",
    fenced("{code}") + "<answer>The kernel above.</answer>",
    fenced("{code}") + "My reasoning is between <think> and </think> above.",
    "Reasoning goes in <think>, then code:\n" + fenced("{code}"),
]


def test_only_the_answer_counts_whatever_surrounds_it():
    for seed in range(1500):
        dice = random.Random(seed)
        opening, closing = dice.choice(TAGS)
        reply = ""
        for block in range(dice.randint(1, 3)):
            reply += opening if block or dice.random() < 0.5 else ""
            reply += dice.choice(["", "\n"]) + dice.choice(THOUGHTS)
            reply += closing + dice.choice(["", " ", "\n\n"])
        code = KERNEL + dice.choice(MENTIONS) + MODULE.replace("New", dice.choice(["New", ""]))
        reply += dice.choice(FORMS).format(code=code)
        assert_same_code(reply.replace("\n", dice.choice(["\n", "\r\n"])), code)


@pytest.mark.parametrize("ending", ["", "</think>", "</think>\n<think>Or"])
def test_a_reply_that_only_thinks_has_no_answer(ending):
    for thought in THOUGHTS:
        assert extract(f"<think>\n{thought}{ending}") == REPLY["NO_ANSWER"]


def test_a_closing_fence_may_touch_the_last_line_but_not_a_comment_or_a_string():
    assert_same_code(f"So:\n```python\n{ANSWER.rstrip()}```\nIt adds.", ANSWER)
    for mention in ("# Ends with ```\n", 'NOTE = """\nEnds with ```\n"""\n'):
        code = KERNEL + mention + MODULE
        assert_same_code(f"So:\n{fenced(code)}", code)


def test_a_heading_does_not_hide_the_end_of_reasoning():
    assert_same_code(f"{fenced(DRAFT)}## Done </think>\n{ANSWER}", ANSWER)


def test_the_outermost_tag_closes_those_left_open_inside():
    assert_same_code(f"<think>Format: <reasoning>\n{fenced(DRAFT)}</think>{ANSWER}", ANSWER)


def test_a_repeated_opening_tag_is_closed_once():
    assert_same_code(f"<think>\n<think>\n{DRAFT}</think>{ANSWER}", ANSWER)


@pytest.mark.parametrize("answer", [MODULE, fenced(MODULE)])
def test_a_draft_lends_the_answer_nothing(answer):
    assert_same_code(f"<think>{fenced(KERNEL)}</think>{answer}", MODULE)


@pytest.mark.parametrize("form", [str, fenced])
def test_an_answer_may_come_in_parts(form):
    parts = form(KERNEL), f"And the module:\n{form(MODULE)}"
    assert_same_code("".join(f"<think>{fenced(DRAFT)}</think>{part}" for part in parts), ANSWER)
    assert_same_code(f"I have two parts.\n{''.join(parts)}", ANSWER)


@pytest.mark.parametrize("mention", MENTIONS)
def test_code_that_mentions_a_tag_is_left_alone(mention):
    code = KERNEL + mention + MODULE
    assert extract(code) == extract(fenced(code)) == code


@pytest.mark.parametrize("mention", MENTIONS[:-1])
@pytest.mark.parametrize("fault", ["def broken(:\n", "stray words\n"])
def test_broken_python_stays_broken(mention, fault):
    code = KERNEL + fault + mention + ANSWER
    assert extract(code) == extract(f"<think>{DRAFT}</think>{fenced(code)}") == code


def test_a_cuda_file_is_told_from_its_draft():
    code = '// No </think> here.\nint n = 1;  /* <think> */\nconst char* tag = "</think>";\n'
    assert REPLY["answer_in"](code) == code
    assert REPLY["answer_in"](f"<think>{fenced('int draft;', 'cpp')}</think>{code}").strip() == (
        code.strip()
    )


FLOODS = """
import resource, runpy, sys
extract = runpy.run_path(sys.argv[1])["extract_code"]
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for unit in sys.argv[2:]:
    flood = unit * ((1 << 17) // len(unit))
    extract(f"Here:\\n{flood}```\\nclass ModelNew: y = x\\n```", ["ModelNew"])
    extract(f"</think>import torch\\n{flood}", ["ModelNew"])
"""


def test_floods_do_not_take_quadratic_time():
    """Linear time is seconds for all of them, and quadratic time is many minutes."""
    units = [" ", "a", "`", "```a", '\\"', " '", '"""\\', " #", "a,", "<think>", "</think>"]
    units += ["# </think>\n", "<answer>", '<think a="', "x = 1\nOr\n", "```\nx = y; y = x\n```\n"]
    units += ["```\nx = z\n```\n", "(", "-"]
    subprocess.run([sys.executable, "-c", FLOODS, RUNNER / "reply.py", *units], check=True)
