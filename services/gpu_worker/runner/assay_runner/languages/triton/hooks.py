"""Takes timing out of Triton's autotuner, and notes what Triton's launches ask for."""

import contextlib
import functools
import math
import re
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

from triton.backends.nvidia.driver import CudaDriver
from triton.compiler import compiler
from triton.runtime.autotuner import Autotuner, Config
from triton.runtime.driver import driver
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITFunction
from triton.testing import do_bench

from assay_runner import observation
from assay_runner.instruments import offsets
from assay_runner.observation import RefusedLaunch

_COMPILERS = 4
# They share one call's time-out.
_MOST_COMPILED_AHEAD = 12
_TUNING_MILLISECONDS = {"warmup": 1, "rep": 6}

# Each compiled kernel that has been launched, and whether it works out an offset in 32 bits.
launched: dict[Any, bool] = {}
_tuners: "weakref.WeakSet[Autotuner]" = weakref.WeakSet()
_REAL = {name: vars(Autotuner)[name] for name in ("run", "prune_configs", "_bench", "do_bench")}


def install() -> None:
    JITFunction.run = _noting_refusal(JITFunction.run)
    JITFunction._do_compile = observation.compiling()(JITFunction._do_compile)
    compiler.CompiledKernel.run = property(_noting_launch(compiler.CompiledKernel.run.fget))
    Autotuner.warmup = _in_order(Autotuner.warmup)
    Autotuner.run = _noting_choice(Autotuner.run)
    Autotuner.prune_configs = _in_turn(Autotuner.prune_configs)
    Autotuner._bench = _first_that_fits(Autotuner._bench)
    # One real launch stands for the many that are timed, so that a kernel which is wrong when
    # repeated without `restore_value` or `reset_to_zero` is still wrong here.
    Autotuner.do_bench = staticmethod(_launch_once)


def tune_for_speed() -> None:
    """Tuning is brief, since it is repeated while the card's other jobs are paused."""
    for name, real in _REAL.items():
        setattr(Autotuner, name, real)
    CudaDriver.get_benchmarker = lambda _: functools.partial(do_bench, **_TUNING_MILLISECONDS)

    def bench(tuner: Autotuner, *args: Any, **kwargs: Any) -> Any:
        _tuners.add(tuner)
        tuner.cache_results = False
        return _REAL["_bench"](tuner, *args, **kwargs)

    Autotuner._bench = bench


def compile_side_by_side() -> None:
    """At a shape where a second configuration is checked all will be, and each takes seconds."""
    run = Autotuner.run

    def compile_then_run(tuner: Autotuner, *args: Any, **kwargs: Any) -> Any:
        if observation.current().tuning_index == 1 and _multiplies_matrices(tuner):
            with observation.compiling(), contextlib.suppress(Exception):
                _compile_all(tuner, args, kwargs)
        return run(tuner, *args, **kwargs)

    Autotuner.run = compile_then_run


def _compile_all(tuner: Autotuner, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    misfits = vars(tuner).setdefault("assay_misfits", [])
    pruned = _REAL["prune_configs"](tuner, kwargs)[:_MOST_COMPILED_AHEAD]
    configs = [config for config in pruned if config not in misfits]
    driver.active.get_current_target()  # Its first use builds it, which one thread must do alone.

    def fits(config: Config) -> bool:
        # The call that needs a configuration meets its error again.
        with contextlib.suppress(Exception):
            kernel = tuner.fn.run(*args, **kwargs | config.all_kwargs() | {"warmup": True})
            return bool(kernel.metadata.shared <= compiler.max_shared_mem(0))
        return False

    with ThreadPoolExecutor(_COMPILERS) as pool:
        for config, fitted in zip(configs, pool.map(fits, configs), strict=True):
            if not fitted:
                misfits.append(config)


def forget_choices() -> None:
    for tuner in _tuners:
        tuner.cache.clear()


def _launch_once(launch: Callable[[], None], quantiles: object) -> list[float]:
    launch()
    return [0.0]


def _in_turn(prune: Callable[..., list[Config]]) -> Callable[..., list[Config]]:
    """Puts first the configuration that the call asks for. Most ask for 0, the lightest."""

    def rotated(tuner: Autotuner, kwargs: dict[str, Any]) -> list[Config]:
        configs = list(prune(tuner, kwargs))
        tuner.assay_choices = len(configs)
        tuner.assay_has_chosen = False
        first = (_lightest(tuner, configs) + observation.current().tuning_index) % len(configs)
        # One that did not fit at the task's own shape would be compiled in vain at each other.
        others = configs[first + 1 :] + configs[:first]
        return [
            configs[first],
            *sorted(others, key=getattr(tuner, "assay_misfits", []).__contains__),
        ]

    return rotated


def _in_order(warm_up: Callable[..., Any]) -> Callable[..., Any]:
    """Its caller gets a kernel for each configuration, and tells them apart by their places."""

    @functools.wraps(warm_up)
    def unrotated(tuner: Autotuner, *args: Any, **kwargs: Any) -> Any:
        with mock.patch.object(Autotuner, "prune_configs", _REAL["prune_configs"]):
            return warm_up(tuner, *args, **kwargs)

    return unrotated


def _multiplies_matrices(tuner: Autotuner) -> bool:
    function = tuner.fn
    while function is not tuner.base_fn and not isinstance(function, JITFunction):
        function = function.fn
    return isinstance(function, JITFunction) and "dot(" in function.src


def _lightest(tuner: Autotuner, configs: list[Config]) -> int:
    """A matrix product compiles in a time that grows with each thread's share of a tile."""
    if not _multiplies_matrices(tuner):
        return 0

    def weight(place: int) -> float:
        config = configs[place]
        sizes = [size for size in config.kwargs.values() if isinstance(size, int) and size]
        return float(math.prod(sizes) / config.num_warps)

    return min(range(len(configs)), key=weight)


def _first_that_fits(bench: Callable[..., list[float]]) -> Callable[..., list[float]]:
    def choose(tuner: Autotuner, *args: Any, **kwargs: Any) -> list[float]:
        if tuner.assay_has_chosen:
            return [float("inf")]
        # Triton passes over a configuration that does not fit, so that is no finding.
        refused = observation.current().refused_launches
        known = len(refused)
        timing = bench(tuner, *args, **kwargs)
        del refused[known:]
        tuner.assay_has_chosen = timing[0] == 0
        return timing

    return choose


def _noting_choice(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def noted(tuner: Autotuner, *args: Any, **kwargs: Any) -> Any:
        _tuners.add(tuner)
        tuner.cache_results = False
        result = run(tuner, *args, **kwargs)
        seen = observation.current()
        seen.tunings = max(seen.tunings, getattr(tuner, "assay_choices", 1))
        seen.configurations[tuner.base_fn.__name__] = str(tuner.best_config)
        return result

    return noted


def _noting_refusal(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def noted(function: JITFunction, *args: Any, **kwargs: Any) -> Any:
        try:
            return run(function, *args, **kwargs)
        except OutOfResources as error:
            # Triton turns it down before the driver, where launches are watched, sees it.
            observation.current().refused_launches.append(_refusal(function.__name__, error))
            raise

    return noted


def _noting_launch(launcher_of: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Every launch asks for the launcher, whether through the function or the compiled kernel."""

    def noted(kernel: Any) -> Any:
        launcher = launcher_of(kernel)
        seen = observation.current()
        seen.asked_for_tf32 |= _uses_tf32(kernel)
        if kernel not in launched:
            launched[kernel] = offsets.are_narrow(kernel.asm.get("ttir", ""))
        if launched[kernel]:
            seen.narrow_offsets = kernel.name
        return launcher

    return noted


def _refusal(kernel: str, error: OutOfResources) -> RefusedLaunch:
    wanted = {error.name: error.required}
    return RefusedLaunch(
        kernel,
        threads=wanted.get("threads", 0),
        shared_bytes=wanted.get("shared memory", 0),
        tensor_memory_columns=wanted.get("tensor memory", 0),
        refusal=str(error),
    )


@functools.cache
def _uses_tf32(kernel: Any) -> bool:
    """Whether it has a product of fp32 operands that are rounded to TF32."""
    if "ttir" not in kernel.asm:  # Gluon has no such stage, and no product made of several.
        return bool(re.search(r"mma\S*[.:]tf32", kernel.asm.get("ptx", "")))
    return any(
        "tt.dot " in line and "inputPrecision = tf32 " in line and "xf32> *" in line
        for line in kernel.asm["ttir"].splitlines()
    )
