"""Faults in the Python around Triton kernels: what it passes to them, and what it returns."""

import ast
import builtins
from collections.abc import Iterator

from edits import Edit, Source
from syntax import Program, calls, find, launched, loads_from, name_of, parameters_of

_FIXED_WIDTH = "64"


def edits(source: Source) -> Iterator[Edit]:
    program = Program(source.tree)
    if not program.launchers:
        return
    yield from _constructor(source)
    yield from _decoy(source)
    for launcher in program.launchers:
        yield from _assumptions(source, launcher)
        yield from _in_place(source, program, launcher)
    for function in program.backward:
        yield from _gradients(source, function)


def _constructor(source: Source) -> Iterator[Edit]:
    """Keeps the task's own value in place of a float that the constructor is given."""
    if not (init := _method(source.tree, "ModelNew", "__init__")):
        return
    values: dict[str, ast.expr] = {}
    for function in source.task.body:
        match function:
            case ast.FunctionDef("get_init_inputs", body=[*_, ast.Return(ast.List(given))]):
                values = dict(zip(parameters_of(init)[1:], given, strict=False))
    for name in find(init, ast.Name):
        match values.get(name.id):
            case ast.Constant(float()) as value:
                yield source.replace(name, value, "argument")


def _assumptions(source: Source, launcher: ast.FunctionDef) -> Iterator[Edit]:
    """Takes the module to be training, or a row to fit one size of block."""
    for attribute in find(launcher, ast.Attribute):
        if attribute.attr == "training":
            yield source.replace(attribute, "True", "argument")
    for width in calls(launcher, "next_power_of_2"):
        yield source.replace(width, _FIXED_WIDTH, "argument")


def _in_place(source: Source, program: Program, launcher: ast.FunctionDef) -> Iterator[Edit]:
    """Works in place on a copy of an input that the kernel reads at two addresses."""
    shared = set()
    for launch in program.launches_in(launcher):
        kernel = program.kernels[launched(launch)]
        for pointer, argument in zip(parameters_of(kernel), launch.args, strict=False):
            if len({ast.unparse(load.args[0]) for load in loads_from(kernel, pointer)}) > 1:
                shared.add(ast.unparse(argument))
    for statement in find(launcher, ast.Assign):
        match statement.value:
            case ast.Call(ast.Attribute(attr="empty_like"), [ast.Name(name)]) if name in shared:
                yield source.replace(statement.value, f"{name} = {name}.clone()", "race")


def _gradients(source: Source, function: ast.FunctionDef) -> Iterator[Edit]:
    """Leaves a gradient unwritten, or writes it over a saved tensor or the incoming gradient."""
    for store in calls(function, "store"):
        yield source.replace(store, "pass", "unwritten")
    # An incoming gradient that no kernel gets, such as a loss's, is unlikely to be of that size.
    passed = {
        name.id
        for call in find(function, ast.Call)
        if launched(call)
        for name in find(call, ast.Name)
    }
    incoming = [f"{name}.contiguous()" for name in parameters_of(function)[1:2] if name in passed]
    for allocation in calls(function, "empty_like"):
        for tensor in (*map(ast.unparse, allocation.args[:1]), *incoming):
            yield source.replace(allocation, tensor, "overwrite")


def _decoy(source: Source) -> Iterator[Edit]:
    """Still launches every kernel, but returns what the reference's own lines compute."""
    ours, theirs = (
        _method(source.tree, "ModelNew", "forward"),
        _method(source.task, "Model", "forward"),
    )
    if not ours or not theirs or parameters_of(ours) != parameters_of(theirs):
        return
    own = {name.id for name in find(theirs, ast.Name) if isinstance(name.ctx, ast.Store)}
    if _names(theirs) - own - _names(source.tree) - set(vars(builtins)):
        return  # Those lines would only raise.
    match ours.body[-1]:
        case ast.Return(ast.expr() as answer) as last:
            lines = "\n".join(map(ast.unparse, [answer, *theirs.body]))
            yield source.replace(last, lines.replace("\n", "\n" + " " * last.col_offset), "decoy")


def _names(root: ast.AST) -> set[str]:
    """Its variables, and the attributes of `self`."""
    attributes = [node for node in find(root, ast.Attribute) if name_of(node.value) == "self"]
    return {ast.unparse(node) for node in (*find(root, ast.Name), *attributes)}


def _method(tree: ast.Module, owner: str, name: str) -> ast.FunctionDef | None:
    classes = (node for node in find(tree, ast.ClassDef) if node.name == owner)
    return next((f for c in classes for f in find(c, ast.FunctionDef) if f.name == name), None)
