"""Works out the expressions that only choose, compare or count, since a trip to the sandbox costs more than a step.

Nothing here can loop, allocate or call. Whatever else an expression does, failing included, is left to the sandbox.
"""

import ast
import operator
from collections.abc import Callable
from functools import partial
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

Lookup = Callable[[str], Any]
Evaluator = Callable[[Lookup], Any]


class NotSimple(Exception):
    """The sandbox must evaluate it."""


def evaluator(node: ast.expr) -> Evaluator:
    """`node` is as `expressions` rewrites it: a flow's names are in `_names`, and a dot is a call of `_dot`."""
    match node:
        case ast.Constant(None | str() | int() | float() as constant):
            return lambda _: constant
        case ast.Subscript(ast.Name("_names"), ast.Constant(str(name))):
            return lambda lookup: lookup(name)
        case ast.Call(ast.Name("_dot"), [holder, ast.Constant(key)], []):
            return partial(_dot, evaluator(holder), key)
        case ast.Call(ast.Name("len"), [sized], []):
            return partial(_length, evaluator(sized))
        case ast.UnaryOp(ast.Not(), operand):
            return partial(_negation, evaluator(operand))
        case ast.IfExp(test, chosen, otherwise):
            return partial(_choice, evaluator(test), evaluator(chosen), evaluator(otherwise))
        case ast.BoolOp(connective, operands):
            return partial(_first, isinstance(connective, ast.Or), [evaluator(each) for each in operands])
        case ast.Compare(left, [sign], [right]) | ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return partial(_operation, type(sign), evaluator(left), evaluator(right))
    return _refusal


def _dot(holder: Evaluator, key: Any, lookup: Lookup) -> Any:
    if (value := holder(lookup)) is None or (isinstance(value, dict) and key in value):
        return value and value[key]
    raise NotSimple


def _length(sized: Evaluator, lookup: Lookup) -> int:
    if isinstance(value := sized(lookup), str | list | dict):
        return len(value)
    raise NotSimple


def _negation(operand: Evaluator, lookup: Lookup) -> bool:
    return not operand(lookup)


def _choice(test: Evaluator, chosen: Evaluator, otherwise: Evaluator, lookup: Lookup) -> Any:
    return chosen(lookup) if test(lookup) else otherwise(lookup)


def _first(truth: bool, operands: list[Evaluator], lookup: Lookup) -> Any:
    """The first operand with this truth, or else the last: `or` and `and`."""
    for operand in operands:
        if bool(value := operand(lookup)) == truth:
            break
    return value


def _operation(sign: type, left: Evaluator, right: Evaluator, lookup: Lookup) -> Any:
    a, b = left(lookup), right(lookup)
    if (_is_number(a) and _is_number(b)) or (sign in _COMPARISONS and _is_text(a) and _is_text(b)):
        return _OPERATORS[sign](a, b)
    raise NotSimple


def _refusal(_: Lookup) -> Any:
    raise NotSimple


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 2**53


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and len(value) < 1000
