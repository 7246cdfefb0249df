"""Reads and rewrites the syntax trees of candidates that launch Triton kernels."""

import ast
import copy
from typing import Any, TypeVar

_Node = TypeVar("_Node", bound=ast.AST)
AS_GOOD_AS_INFINITE = 1e30


class Program:
    """A candidate's kernels, their launches, and the functions that make those."""

    def __init__(self, tree: ast.Module) -> None:
        functions = find(tree, ast.FunctionDef)
        used = {node.id for node in find(tree, ast.Name)}
        jitted = [f for f in functions if "jit" in map(name_of, f.decorator_list)]
        self.kernels = {kernel.name: kernel for kernel in jitted if kernel.name in used}
        self.launchers = [f for f in functions if f not in jitted and self.launches_in(f)]
        self.launches = self.launches_in(tree)
        # Each `backward` that launches a kernel, and the kernels that nothing else launches.
        self.backward = [f for f in self.launchers if f.name == "backward"]
        in_backward = {launch for f in self.backward for launch in self.launches_in(f)}
        names = {*map(launched, in_backward)} - {*map(launched, {*self.launches} - in_backward)}
        self.backward += [kernel for name, kernel in self.kernels.items() if name in names]

    def launches_in(self, root: ast.AST) -> list[ast.Call]:
        return [call for call in find(root, ast.Call) if launched(call) in self.kernels]


def find(root: ast.AST, kind: type[_Node]) -> list[_Node]:
    return [node for node in ast.walk(root) if isinstance(node, kind)]


def calls(root: ast.AST, *names: str) -> list[ast.Call]:
    return [call for call in find(root, ast.Call) if name_of(call) in names]


def parameters_of(function: ast.FunctionDef) -> list[str]:
    return [argument.arg for argument in function.args.args]


def loads_from(kernel: ast.FunctionDef, pointer: str) -> list[ast.Call]:
    """The loads whose address is that parameter plus offsets, in the order of the source."""
    loads = [load for load in calls(kernel, "load") if load.args and _base(load.args[0]) == pointer]
    return sorted(loads, key=lambda load: (load.lineno, load.col_offset))


def _base(address: ast.expr) -> str:
    return _base(address.left) if isinstance(address, ast.BinOp) else name_of(address)


def name_of(node: ast.AST) -> str:
    """The last name of a function, or of the one that is called."""
    match node:
        case ast.Call(function):
            return name_of(function)
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
    return ""


def launched(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Subscript(kernel)):
            return name_of(kernel)
    return ""


def is_extreme(node: ast.AST) -> bool:
    match node:
        case ast.UnaryOp(ast.USub(), operand):
            return is_extreme(operand)
        case ast.Call(ast.Name("float"), [ast.Constant(str(text))]):
            return "inf" in text.lower()
        case ast.Constant(float(value)):
            return abs(value) >= AS_GOOD_AS_INFINITE
    return False


def argument_of(call: ast.Call, position: int, name: str) -> ast.expr | None:
    if position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def changed(node: _Node, **fields: Any) -> _Node:
    result = copy.copy(node)
    vars(result).update(fields)
    return result


def with_keyword(call: ast.Call, keyword: ast.keyword, value: ast.expr) -> ast.Call:
    keywords = [changed(k, value=value) if k is keyword else k for k in call.keywords]
    return changed(call, keywords=keywords)


def with_argument(call: ast.Call, position: int, name: str, value: ast.expr) -> ast.Call:
    if position < len(call.args):
        return changed(call, args=[*call.args[:position], value, *call.args[position + 1 :]])
    return with_keyword(call, next(k for k in call.keywords if k.arg == name), value)


def expression(template: str, *parts: ast.AST) -> ast.expr:
    text = template.format(*(f"({ast.unparse(part)})" for part in parts))
    return ast.parse(text, mode="eval").body
