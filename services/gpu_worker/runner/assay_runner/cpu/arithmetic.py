"""Gives the interpreter's arithmetic the meaning that it has on a GPU."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from triton._C.libtriton import ir
from triton.runtime import interpreter
from triton.runtime.interpreter import InterpreterBuilder, ReduceOps, ScanOps, TensorHandle

Array = NDArray[Any]

_TF32_BITS = np.uint32(0xFFFFE000)


def correct() -> None:
    builder = InterpreterBuilder
    # Unless asked to propagate it, a GPU drops NaN in favour of the other operand.
    builder.create_minnumf = lambda self, left, right: self.binary_op(left, right, np.fmin)
    builder.create_maxnumf = lambda self, left, right: self.binary_op(left, right, np.fmax)
    builder.create_clampf = _clamp
    builder.create_floor = _flushing(np.floor)
    builder.create_ceil = _flushing(np.ceil)
    builder.create_sqrt = _flushing(np.sqrt)
    builder.create_rsqrt = _flushing(lambda values: 1 / np.sqrt(values))
    builder.create_dot = _honouring_tf32(builder.create_dot)
    # NumPy adds one by one on some axes and in higher precision on others. A GPU adds as a tree,
    # in the operands' dtype.
    ReduceOps.sum = _tree_sum
    ScanOps.cumsum = _tree_cumsum
    # Only a debug build checks for overflow, and the check doubles the integer work.
    active = interpreter.interpreter_builder
    active.options = dataclasses.replace(active.options, sanitize_overflow=False)


def _clamp(
    builder: InterpreterBuilder,
    value: TensorHandle,
    low: TensorHandle,
    high: TensorHandle,
    nan: Any,
) -> TensorHandle:
    if nan == ir.PROPAGATE_NAN.ALL:
        return builder.ternary_op(value, low, high, np.clip)
    return builder.ternary_op(value, low, high, lambda x, a, b: np.fmin(np.fmax(x, a), b))


def _flushing(function: Callable[[Array], Array]) -> Callable[..., TensorHandle]:
    def flushed(values: Array) -> Array:
        if values.dtype == np.float32:
            values = np.where(np.abs(values) < np.finfo(np.float32).tiny, values * 0, values)
        return function(values)

    return lambda builder, value: builder.unary_op(value, flushed)


def _honouring_tf32(dot: Callable[..., TensorHandle]) -> Callable[..., TensorHandle]:
    def truncated(operand: TensorHandle) -> TensorHandle:
        if operand.data.dtype != np.float32:
            return operand
        return TensorHandle(
            (operand.data.view(np.uint32) & _TF32_BITS).view(np.float32), operand.dtype
        )

    def create_dot(
        builder: InterpreterBuilder,
        left: TensorHandle,
        right: TensorHandle,
        addend: TensorHandle,
        precision: Any,
        imprecise_terms: int,
    ) -> TensorHandle:
        if precision == ir.INPUT_PRECISION.TF32:
            left, right = truncated(left), truncated(right)
        return dot(builder, left, right, addend, precision, imprecise_terms)

    return create_dot


def _tree_sum(reduction: ReduceOps, block: Any) -> Any:
    data, axis = block.handle.data, reduction.axis
    terms = data.reshape(-1) if axis is None else np.moveaxis(data, axis, 0)
    while len(terms) > 1:  # A block's sizes are powers of two.
        terms = terms[0::2] + terms[1::2]
    total = terms[0]
    if reduction.keep_dims:
        total = np.expand_dims(total, tuple(range(data.ndim)) if axis is None else axis)
    return reduction.to_tensor(total, block.dtype)


def _tree_cumsum(scan: ScanOps, block: Any) -> list[Any]:
    sums = np.moveaxis(block.handle.data, scan.axis, 0).copy()
    reach = 1
    while reach < len(sums):
        sums[reach:] = sums[reach:] + sums[:-reach]
        reach *= 2
    return [scan.to_tensor(np.moveaxis(sums, 0, scan.axis), block.dtype)]
