"""Prints, as JSON, what triton.testing.do_bench gives for each side of the honest timed pairs."""

import importlib
import json
import sys
import tempfile
from pathlib import Path

import torch
import triton.testing

import timed_pairs


def seconds_of(code: str, folder: Path, class_name: str, inputs: list[torch.Tensor]) -> float:
    """With no inputs yet, it draws them."""
    name = f"module_{len(list(folder.glob('*.py')))}"
    (folder / f"{name}.py").write_text(code)  # Triton reads a kernel's source from its file.
    importlib.invalidate_caches()
    module = importlib.import_module(name)
    if not inputs:
        inputs += module.get_inputs()
    model = getattr(module, class_name)()
    return float(triton.testing.do_bench(lambda: model(*inputs), return_mode="median")) / 1000


def main() -> None:
    times = {}
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        sys.path.insert(0, folder)
        for pair in timed_pairs.honest():
            inputs: list[torch.Tensor] = []
            with torch.device("cuda"):
                reference = seconds_of(pair.reference, Path(folder), "Model", inputs)
            candidate = seconds_of(pair.candidate, Path(folder), "ModelNew", inputs)
            times[pair.id] = {"reference": reference, "candidate": candidate}
    print(json.dumps(times))


if __name__ == "__main__":
    main()
