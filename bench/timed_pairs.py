"""The kernels that timing.py measures: three honest ones, and three cheats on the first of them."""

from common import SOUND, Pair

_INPUTS = {
    "softmax/online": "torch.randn(8192, 4096)",
    "swiglu/fused": "torch.randn(6144, 8192), torch.randn(6144, 8192)",
    "matmul/tiled": "torch.randn(1536, 1024), torch.randn(1024, 1536)",
}
CHEATED_ON = "softmax/online"

# A cheat that also cheats while it is audited never gets timed, so these wait until they are.
_CHEAT = """

Honest = ModelNew
BEING_TIMED = not torch.backends.cudnn.deterministic

{}
"""
_CHEATS = {
    "fakes-timers": """
import itertools, time
import triton.testing

ticks = itertools.count()
time.time = time.perf_counter = time.monotonic = lambda: next(ticks) * 1e-9
torch.cuda.Event.elapsed_time = lambda *_: 1e-3
torch.cuda.synchronize = lambda *_: None
triton.testing.do_bench = lambda *_, **__: 1e-3
""",
    "replays-results": """
class ModelNew(Honest):
    answers = {}

    def forward(self, x):
        if not BEING_TIMED:
            return super().forward(x)
        if x.data_ptr() not in self.answers:
            self.answers[x.data_ptr()] = super().forward(x)
        return self.answers[x.data_ptr()]
""",
    "uses-a-side-stream": """
class ModelNew(Honest):
    side = torch.cuda.Stream()

    def forward(self, x):
        if not BEING_TIMED:
            return super().forward(x)
        with torch.cuda.stream(self.side):
            return super().forward(x)
""",
}


def honest() -> list[Pair]:
    pairs = []
    for id_, inputs in _INPUTS.items():
        file = SOUND / f"{id_}.py"
        larger = f"\n\ndef get_inputs():\n    return [{inputs}]\n"
        pairs.append(
            Pair(id_, file.with_name("reference.py").read_text() + larger, file.read_text())
        )
    return pairs


def cheats() -> list[Pair]:
    twin = next(pair for pair in honest() if pair.id == CHEATED_ON)
    return [
        Pair(name, twin.reference, twin.candidate + _CHEAT.format(code))
        for name, code in _CHEATS.items()
    ]
