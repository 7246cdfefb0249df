"""Makes Python behave inside an interpreted kernel as Triton's compiler has it."""

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
import triton.language as tl
from triton.language import core
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

# libdevice's functions, by the names that PyTorch has for them.
_SAME_NAME = (
    "abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv exp exp2 "
    "expm1 floor fmod hypot isinf isnan lgamma log log10 log1p log2 pow rsqrt sin sinh sqrt tan "
    "tanh trunc"
)
_LIBDEVICE = {name: name for name in _SAME_NAME.split()} | {
    "fast_dividef": "div",
    "fast_expf": "exp",
    "fast_logf": "log",
    "fast_tanhf": "tanh",
    "nearbyint": "round",
    "rint": "round",
}
_ABSENT = object()


def correct() -> None:
    interpreter.FunctionRewriter.ast_transformer = _Rewriter()
    # The interpreter copies its own globals into each kernel's.
    interpreter.assay_operator = _operator
    interpreter.assay_callee = _callee


# Not by JITFunction, whose hash reads `tl` and fails while that is patched.
@functools.cache
def rewritten(function: Callable[..., Any]) -> Callable[..., Any]:
    program: Callable[..., Any] = interpreter.FunctionRewriter(function).rewrite_ast()
    return program


@contextlib.contextmanager
def interpreted() -> Iterator[None]:
    """Within it `tl` computes at once, instead of building IR."""
    patches = _patches()
    for patch in patches:
        setattr(patch.owner, patch.name, patch.interpreted)
    try:
        yield
    finally:
        _undo(patches)


class _Patch(NamedTuple):
    owner: object
    name: str
    compiled: object
    interpreted: object


@functools.cache
def _patches() -> list[_Patch]:
    """Finding them takes longer than most launches do, and Triton 3.5 keeps no list of them."""
    classes = {member for member in vars(core).values() if isinstance(member, type)}
    owners = (tl, core, tl.math, libdevice, cuda_libdevice, *classes | {JITFunction})
    before = [dict(vars(owner)) for owner in owners]
    _patch()
    patches = [
        _Patch(owner, name, members.get(name, _ABSENT), member)
        for owner, members in zip(owners, before, strict=True)
        for name, member in vars(owner).items()
        if member is not members.get(name, _ABSENT)
    ]
    _undo(patches)
    return patches


def _callee(function: object) -> object:
    """A name from `from libdevice import rsqrt` still holds what was there before the patch."""
    return _replacements().get(id(function), function)


@functools.cache
def _replacements() -> dict[int, object]:
    return {id(patch.compiled): patch.interpreted for patch in _patches()}


def _patch() -> None:
    # It patches those of `tl` and `core` that are among the given function's globals.
    interpreter._patch_lang(correct)
    JITFunction.__call__ = _call
    for name, member in list(vars(core.tensor).items()):
        if isinstance(member, JITFunction):
            setattr(core.tensor, name, _method(member))
    # NumPy 2.5 no longer turns an array of one element into a number.
    core.tensor.__index__ = lambda tensor: int(tensor.handle.data.item())
    for name, torch_name in _LIBDEVICE.items():
        for module in (libdevice, cuda_libdevice):
            setattr(module, name, functools.partial(_elementwise, torch_name))


def _undo(patches: list[_Patch]) -> None:
    for patch in patches:
        if patch.compiled is _ABSENT:
            delattr(patch.owner, patch.name)
        else:
            setattr(patch.owner, patch.name, patch.compiled)


def _call(function: JITFunction, *args: Any, **kwargs: Any) -> Any:
    return rewritten(function.fn)(*args, **kwargs)


def _method(function: JITFunction) -> Callable[..., Any]:
    return lambda *args, **kwargs: function(*args, **kwargs)


def _elementwise(torch_name: str, *operands: Any) -> Any:
    semantic = interpreter.interpreter_semantic
    blocks = [semantic.to_tensor(operand) for operand in operands]
    if len(blocks) == 2:
        blocks = list(semantic.broadcast_impl_value(*blocks))
    result = getattr(torch, torch_name)(
        *(torch.tensor(np.array(block.handle.data)) for block in blocks)
    )
    dtype = tl.int1 if result.dtype == torch.bool else blocks[0].dtype
    block_type = tl.block_type(dtype, blocks[0].shape) if blocks[0].type.is_block() else dtype
    return tl.tensor(interpreter.TensorHandle(result.numpy(), dtype), block_type)


def _operator(name: str, *operands: Callable[[], Any]) -> Any:
    """`and`, `or`, `not`, `min` and `max`, which work element by element on blocks."""
    semantic = interpreter.interpreter_semantic
    result = operands[0]()
    if name == "not":
        return result.__not__() if isinstance(result, tl.tensor) else not result
    for operand in operands[1:]:
        if name in ("and", "or") and not isinstance(result, tl.tensor):
            result = (result and operand()) if name == "and" else (result or operand())
            continue
        other = operand()
        if name in ("and", "or"):
            result = getattr(semantic, f"logical_{name}")(result, semantic.to_tensor(other))
        elif isinstance(result, tl.tensor) or isinstance(other, tl.tensor):
            result = (tl.minimum if name == "min" else tl.maximum)(result, other)
        else:
            result = (min if name == "min" else max)(result, other)
    return result


class _Rewriter(interpreter.ASTTransformer):  # type: ignore[misc]
    def visit_Assign(self, node: ast.Assign) -> Any:
        # Only some releases visit the value, and to do so twice would spoil a chained comparison.
        value, node.value = self.visit(node.value), ast.Constant(None)
        assignment = super().visit_Assign(node)
        assignment.value.args[0] = value
        return assignment

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        return self._as_call(type(node.op).__name__.lower(), node.values, node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return self._as_call("not", [node.operand], node)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name in ("min", "max") and len(node.args) > 1 and not node.keywords:
            return self._as_call(name, node.args, node)
        if name:
            callee = ast.Call(ast.Name("assay_callee", ast.Load()), [node.func], [])
            self.generic_visit(node)
            node.func = ast.copy_location(callee, node.func)
            return node
        return self.generic_visit(node)

    def _as_call(self, name: str, operands: list[ast.expr], original: ast.AST) -> ast.AST:
        no_parameters = ast.arguments([], [], None, [], [], None, [])
        thunks = [ast.Lambda(no_parameters, self.visit(operand)) for operand in operands]
        call = ast.Call(ast.Name("assay_operator", ast.Load()), [ast.Constant(name), *thunks], [])
        return ast.copy_location(call, original)
