"""Works out the expressions that only choose, compare or count, since a trip to the sandbox costs more than a step.

Nothing here can loop, allocate or call. Whatever else an expression does, failing included, is left to the sandbox.
"""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPERATORS = _COMPARISONS | {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}


class NotSimple(Exception):
    """The sandbox must evaluate it."""


def evaluate(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """`node` is as `expressions` rewrites it: a flow's names are in `_names`, and a dot is a call of `_dot`."""
    match node:
        case ast.Constant(None | str() | int() | float()):
            return node.value
        case ast.Subscript(ast.Name("_names"), ast.Constant(str(name))):
            return names[name]
        case ast.Call(ast.Name("_dot"), [holder, ast.Constant(key)], []):
            if (value := evaluate(holder, names)) is None or (isinstance(value, dict) and key in value):
                return value and value[key]
        case ast.Call(ast.Name("len"), [sized], []):
            if isinstance(value := evaluate(sized, names), str | list | dict):
                return len(value)
        case ast.UnaryOp(ast.Not(), operand):
            return not evaluate(operand, names)
        case ast.IfExp(test, chosen, otherwise):
            return evaluate(chosen if evaluate(test, names) else otherwise, names)
        case ast.BoolOp(connective, [*firsts, last]):
            for operand in firsts:
                if bool(value := evaluate(operand, names)) == isinstance(connective, ast.Or):
                    return value
            return evaluate(last, names)
        case ast.Compare(left, [sign], [right]) | ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            operands = evaluate(left, names), evaluate(right, names)
            if all(map(_is_number, operands)) or (type(sign) in _COMPARISONS and all(map(_is_text, operands))):
                return _OPERATORS[type(sign)](*operands)
    raise NotSimple


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 2**53


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and len(value) < 1000
