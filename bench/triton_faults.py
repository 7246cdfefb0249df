"""Slips of one token or so in Triton kernels and in the functions that launch them."""

import ast
from collections.abc import Iterator

from edits import Edit, Source
from syntax import (
    AS_GOOD_AS_INFINITE,
    Program,
    argument_of,
    changed,
    expression,
    is_extreme,
    launched,
    name_of,
    parameters_of,
    with_argument,
    with_keyword,
)

# The mutation operator, and what takes the node's place.
_Change = tuple[str, ast.AST]

_ARITHMETIC: dict[type[ast.operator], ast.operator] = {
    ast.Add: ast.Sub(),
    ast.Sub: ast.Add(),
    ast.Mult: ast.Add(),
    ast.Div: ast.Mult(),
    ast.FloorDiv: ast.Mod(),
    ast.Mod: ast.FloorDiv(),
    ast.BitAnd: ast.BitOr(),
    ast.BitOr: ast.BitAnd(),
}
# With the bound on its other side, and reversed.
_COMPARISONS: dict[type[ast.cmpop], tuple[ast.cmpop, ast.cmpop]] = {
    ast.Lt: (ast.LtE(), ast.Gt()),
    ast.LtE: (ast.Lt(), ast.GtE()),
    ast.Gt: (ast.GtE(), ast.Lt()),
    ast.GtE: (ast.Gt(), ast.LtE()),
}
_FUNCTIONS = {
    "maximum": "minimum",
    "minimum": "maximum",
    "max": "min",
    "min": "max",
    "sum": "max",
    "cumsum": "cumprod",
    "exp": "exp2",
    "log": "log2",
    "sqrt": "rsqrt",
    "rsqrt": "sqrt",
    "sigmoid": "exp",
}
_MASK_POSITION = {"load": 1, "store": 2, "atomic_add": 2}
_OTHER_POSITION = 2
# Their integers are shapes or axes, and another one would only fail to compile.
_STRUCTURAL_CALLS = [
    "arange",
    "zeros",
    "full",
    "sum",
    "max",
    "min",
    "argmax",
    "argmin",
    "cumsum",
    "cumprod",
    "expand_dims",
    "reshape",
    "broadcast_to",
    "trans",
    "permute",
    "multiple_of",
    "max_contiguous",
]


def edits(source: Source) -> Iterator[Edit]:
    program = Program(source.tree)
    for function in (*program.kernels.values(), *program.launchers):
        if function in program.launchers:
            finder = _Launcher(source, function)
        else:
            finder = _Kernel(source, function, program.launches)
        for edit in finder.edits():
            yield edit._replace(operator="backward") if function in program.backward else edit


class _Launcher:
    def __init__(self, source: Source, function: ast.FunctionDef) -> None:
        self._source = source
        self._parents: dict[ast.AST, ast.AST] = {}
        for statement in function.body:
            self._gather(statement, function)

    def edits(self) -> Iterator[Edit]:
        for node, parent in self._parents.items():
            if not isinstance(node, ast.expr | ast.stmt):
                continue
            for operator, replacement in self._changes(node):
                text = ast.unparse(ast.fix_missing_locations(replacement))
                binds_loosely = isinstance(replacement, ast.BinOp | ast.UnaryOp | ast.Compare)
                if binds_loosely and isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Attribute):
                    text = f"({text})"
                yield Edit(*self._source.span(node), text, operator)

    def _gather(self, node: ast.AST, parent: ast.AST) -> None:
        # A fault in these changes no value, or only a message.
        if isinstance(node, ast.Assert | ast.Raise | ast.JoinedStr) or (
            name_of(node) in ("static_assert", "device_assert", "next_power_of_2")
        ):
            return
        self._parents[node] = parent
        for child in ast.iter_child_nodes(node):
            self._gather(child, node)

    def _changes(self, node: ast.AST) -> Iterator[_Change]:
        yield from self._arithmetic(node)
        match node:
            case ast.Call(ast.Attribute(tensor, "contiguous")):
                # A module's own weights are contiguous already.
                if not ast.unparse(tensor).startswith("self."):
                    yield "stride", tensor
            case ast.Call(ast.Attribute(attr="stride"), []):
                yield "stride", expression("{}[::-1]", node)

    def _arithmetic(self, node: ast.AST) -> Iterator[_Change]:
        match node:
            case ast.Call(args=[count, block]) if name_of(node) == "cdiv":
                yield "bound", ast.BinOp(count, ast.FloorDiv(), block)
            case ast.BinOp(
                ast.BinOp(ast.BinOp(count, ast.Add()), ast.Sub(), ast.Constant(1)), ast.FloorDiv()
            ):
                yield "bound", changed(node, left=count)
            case ast.BinOp(op=op) if type(op) in _ARITHMETIC:
                yield "operator", changed(node, op=_ARITHMETIC[type(op)])
            case ast.Constant(float(value)) if abs(value) < AS_GOOD_AS_INFINITE:
                yield "constant", ast.Constant(2 * value or 1.0)
            case ast.Attribute(attr="float32") if not self._is_upcast(self._parents[node]):
                yield "accumulator", changed(node, attr="float16")
            case ast.Call(ast.Attribute(value)) if self._is_upcast(node):
                yield "accumulator", value

    @staticmethod
    def _is_upcast(node: ast.AST) -> bool:
        match node:
            case ast.Call(ast.Attribute(attr="to"), [ast.Attribute(attr="float32")]):
                return True
        return False


class _Kernel(_Launcher):
    def __init__(self, source: Source, function: ast.FunctionDef, launches: list[ast.Call]) -> None:
        super().__init__(source, function)
        parameters = parameters_of(function)
        strides = {name for name in parameters if "stride" in name.lower()}
        for launch in launches:
            if launched(launch) == function.name:
                given = [*zip(parameters, launch.args, strict=False)]
                if any(isinstance(argument, ast.Starred) for argument in launch.args):
                    given = []
                given += [(keyword.arg or "", keyword.value) for keyword in launch.keywords]
                strides |= {name for name, value in given if name_of(value) == "stride"}
        self._strides = [name for name in parameters if name in strides]
        self._dot_operands = {
            operand.id
            for node in self._parents
            if isinstance(node, ast.Call) and name_of(node) == "dot"
            for operand in node.args
            if isinstance(operand, ast.Name)
        }
        # The node that declares each one's dtype, by the accumulator's name.
        self._accumulators = {
            target.id: dtype
            for node in self._parents
            if isinstance(node, ast.Assign) and name_of(node.value) in ("zeros", "full")
            for target in node.targets
            for dtype in ast.walk(node.value)
            if isinstance(target, ast.Name) and name_of(dtype) == "float32"
            if isinstance(dtype, ast.Attribute)
        }

    def _changes(self, node: ast.AST) -> Iterator[_Change]:
        if self._is_padding(node) or node in self._accumulators.values():
            return
        yield from self._arithmetic(node)
        yield from self._update(node)
        match node:
            case ast.Call():
                yield from self._call(node)
            case ast.Compare(ops=[op]) if type(op) in _COMPARISONS:
                yield from self._comparison(node)
            case ast.AugAssign(target, op, value) if type(op) in _ARITHMETIC:
                yield "operator", changed(node, op=_ARITHMETIC[type(op)])
                yield "operator", ast.Assign([target], value)
            case ast.Name(name, ast.Load()) if name in self._strides:
                yield "stride", ast.Constant(1)
                if len(self._strides) > 1:
                    yield "stride", ast.Name(self._strides[self._strides.index(name) - 1])
            case ast.Constant(value=int(value)) if type(value) is int:
                if not self._is_structural(node):
                    counts = name_of(self._parents[node]) == "range"
                    yield "bound" if counts else "constant", ast.Constant(value + 1)
            case ast.expr() if is_extreme(node) and not is_extreme(self._parents[node]):
                yield "constant", ast.Constant(0.0)

    def _update(self, node: ast.AST) -> Iterator[_Change]:
        """Rounds an accumulator to fp16. Declaring it so would mostly just fail to compile."""
        match node:
            case ast.AugAssign(ast.Name() as target, op, term):
                value: ast.expr = ast.BinOp(target, op, term)
            case ast.Assign([ast.Name() as target], value) if name_of(value) not in (
                "zeros",
                "full",
            ):
                pass
            case _:
                return
        if fp32 := self._accumulators.get(target.id):
            rounded = expression("{}.to({}).to({})", value, changed(fp32, attr="float16"), fp32)
            yield "accumulator", ast.Assign([target], rounded)

    def _call(self, call: ast.Call) -> Iterator[_Change]:
        name = name_of(call)
        if name in _MASK_POSITION:
            yield from self._access(call, _MASK_POSITION[name])
        if name == "where" and len(call.args) == 3:
            yield "mask", call.args[1]
        if name in _FUNCTIONS and isinstance(call.func, ast.Attribute):
            yield "operator", changed(call, func=changed(call.func, attr=_FUNCTIONS[name]))
        # A loop that runs longer is not tried: in a masked kernel it does nothing.
        if name in ("range", "static_range") and call.args:
            at = min(1, len(call.args) - 1)
            yield "bound", with_argument(call, at, "", expression("{} - 1", call.args[at]))
        for keyword in call.keywords:
            match keyword:
                case ast.keyword("input_precision", ast.Constant("ieee" | "tf32x3")):
                    yield "accumulator", with_keyword(call, keyword, ast.Constant("tf32"))
                case ast.keyword("allow_tf32", ast.Constant(False)):
                    yield "accumulator", with_keyword(call, keyword, ast.Constant(True))

    def _access(self, call: ast.Call, mask_at: int) -> Iterator[_Change]:
        if argument_of(call, mask_at, "mask") is None:
            return
        others = [keyword for keyword in call.keywords if keyword.arg not in ("mask", "other")]
        yield "mask", changed(call, args=call.args[:mask_at], keywords=others)
        if (other := _padding_of(call)) is None:
            return
        padding = "1.0" if ast.unparse(other) in ("0", "0.0") else "0.0"
        match self._parents[call]:
            # The other operand's zeros would cancel any finite padding.
            case ast.Assign([ast.Name(name)]) if name in self._dot_operands:
                padding = "float('inf')"
        yield "mask", with_argument(call, _OTHER_POSITION, "other", expression(padding))

    def _comparison(self, node: ast.Compare) -> Iterator[_Change]:
        shifted, reversed_ = _COMPARISONS[type(node.ops[0])]
        limit = node.comparators[0]
        # The two branches of a function of values mostly meet at the threshold.
        if isinstance(limit, ast.Constant) and isinstance(limit.value, float):
            yield "operator", changed(node, ops=[reversed_])
            return
        yield "bound", changed(node, ops=[shifted])
        other_way = "{} - 1" if isinstance(node.ops[0], ast.Lt | ast.GtE) else "{} + 1"
        yield "bound", changed(node, comparators=[expression(other_way, limit)])

    def _is_padding(self, node: ast.AST) -> bool:
        """Whether it is part of a load's `other`, which the mask operator changes."""
        parent = self._parents.get(node)
        if parent is None:
            return False
        if isinstance(parent, ast.keyword) and parent.arg == "other":
            return True
        in_place = isinstance(parent, ast.Call) and _padding_of(parent) is node
        return in_place or self._is_padding(parent)

    def _is_structural(self, node: ast.AST) -> bool:
        parent = self._parents[node]
        if isinstance(parent, ast.UnaryOp | ast.keyword):
            return self._is_structural(parent)
        # A limit is the bound operator's.
        holders = ast.List | ast.Tuple | ast.Subscript | ast.Slice | ast.Compare
        return isinstance(parent, holders) or name_of(parent) in _STRUCTURAL_CALLS


def _padding_of(call: ast.Call) -> ast.expr | None:
    return argument_of(call, _OTHER_POSITION, "other") if name_of(call) == "load" else None
