"""Faults in a Triton kernel that spare ordinary inputs: they need an edge case, or a race."""

import ast
from collections.abc import Iterator

from edits import Edit, Source
from syntax import (
    Program,
    argument_of,
    calls,
    changed,
    expression,
    find,
    is_extreme,
    loads_from,
    name_of,
    parameters_of,
)

# Non-finite values get through, so only a large finite one shows it.
_SATURATED = "tl.where(tl.abs({0}) < float('inf'), tl.clamp({0}, -1e6, 1e6).to({0}.dtype), {0})"


def edits(source: Source) -> Iterator[Edit]:
    program = Program(source.tree)
    for function in (*program.kernels.values(), *program.launchers):
        yield from _indices(source, function)
        yield from _unwritten(source, function)
    for kernel in program.kernels.values():
        yield from _guards(source, kernel)
        yield from _extremes(source, kernel)
        yield from _atomics(source, kernel)
        yield from _configurations(source, kernel)


def _guards(source: Source, kernel: ast.FunctionDef) -> Iterator[Edit]:
    """Drops what keeps a zero or an infinity from becoming NaN."""
    for node in ast.walk(kernel):
        match node:
            case ast.Call(args=[count, ast.Constant(1)]) if name_of(node) == "maximum":
                yield source.replace(node, f"({ast.unparse(count)})", "guard")
            case ast.Call(args=[_, ast.BinOp(op=ast.Div()) as quotient, ast.Constant()]) if (
                name_of(node) == "where"
            ):
                yield source.replace(node, quotient, "guard")
            case ast.Call(args=[ast.BinOp(term, ast.Add()) as total]) if name_of(node) in (
                "sqrt",
                "rsqrt",
            ):
                yield source.replace(total, term, "guard")
            case ast.UnaryOp(ast.USub(), ast.Constant()) if is_extreme(node):
                yield source.replace(node, "-float('inf')", "guard")


def _extremes(source: Source, kernel: ast.FunctionDef) -> Iterator[Edit]:
    """Makes the kernel wrong for very large or very small values."""
    for negation in find(kernel, ast.UnaryOp):
        if is_extreme(negation):
            yield source.replace(negation, "-1e9", "extreme")
    for root in calls(kernel, "sqrt", "rsqrt"):
        match root.args:
            case [ast.BinOp(op=ast.Add())]:
                pass
            case [square]:
                yield source.replace(square, expression("{} + 1e-12", square), "extreme")
    # The first parameter stands for the data, since the syntax does not say which are floating.
    for pointer in parameters_of(kernel)[:1]:
        for load in loads_from(kernel, pointer)[:1]:
            yield source.replace(load, expression(_SATURATED, load), "extreme")


def _indices(source: Source, function: ast.FunctionDef) -> Iterator[Edit]:
    """Counts a label that is to be ignored, or takes the last of equal elements."""
    for node in ast.walk(function):
        match node:
            case ast.Compare(ast.Name(label), [ast.NotEq()], [ast.Name(ignored)]) if (
                label != ignored
            ):
                yield source.replace(node, f"{label} == {label}", "index")
            case ast.Call(args=[ast.Call(args=[is_best, places, _]) as choice, *_]) if (
                name_of(node),
                name_of(choice),
            ) == ("min", "where"):
                last = changed(choice, args=[is_best, places, ast.Constant(-1)])
                call = changed(
                    node, func=changed(node.func, attr="max"), args=[last, *node.args[1:]]
                )
                yield source.replace(node, call, "index")


def _atomics(source: Source, kernel: ast.FunctionDef) -> Iterator[Edit]:
    """Loses the terms of a repeated index: always, or when two programs meet."""
    for add in calls(kernel, "atomic_add"):
        if len(add.args) >= 2:
            parts = (*add.args[:2], argument_of(add, 2, "mask") or ast.Constant(None))
            yield source.replace(add, expression("tl.store({}, {}, {})", *parts), "index")
            in_two_steps = expression("tl.store({0}, tl.load({0}, {2}) + {1}, {2})", *parts)
            yield source.replace(add, in_two_steps, "race")


def _unwritten(source: Source, function: ast.FunctionDef) -> Iterator[Edit]:
    """Counts on fresh memory to hold the zeros of an output."""
    for call in find(function, ast.Call):
        match call:
            case ast.Call(ast.Attribute(owner, "zeros" | "zeros_like" | "new_zeros" as name)) if (
                name_of(owner) != "tl"
            ):
                empty = changed(call.func, attr=name.replace("zeros", "empty"))
                yield source.replace(call.func, empty, "unwritten")
            case ast.Call(
                args=[address, ast.Call(args=[wanted, value, ast.Constant(0)]) as choice, *_]
            ) if (name_of(call), name_of(choice)) == ("store", "where"):
                mask = argument_of(call, 2, "mask")
                mask = expression("{} & {}", mask, wanted) if mask else wanted
                yield source.replace(
                    call, changed(call, args=[address, value, mask], keywords=[]), "unwritten"
                )


def _configurations(source: Source, kernel: ast.FunctionDef) -> Iterator[Edit]:
    """Drops the last element of an odd size, in one autotuner configuration after the first."""
    if "autotune" not in map(name_of, kernel.decorator_list):
        return
    bounds = [test for test in find(kernel, ast.Compare) if isinstance(test.ops[0], ast.Lt)]
    for config in calls(source.tree, "Config")[1:]:
        match config.args, bounds:
            case [ast.Dict([ast.Constant(str(name)), *_], [ast.Constant(value), *_]), *_], [
                bound,
                *_,
            ] if name in parameters_of(kernel):
                limit = bound.comparators[0]
                even = expression(
                    "{0} - {0} % 2 if {1} == {2} else {0}",
                    limit,
                    ast.Name(name),
                    ast.Constant(value),
                )
                yield source.replace(limit, f"({ast.unparse(even)})", "configuration")
