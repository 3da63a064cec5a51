"""A derived figure's formula: arithmetic only, over cited figures, and giving the figure shown."""

import ast
import math
import operator
import re
from collections.abc import Callable, Sequence

from flowrun.evidence.audit.figures import Figure, normalise
from flowrun.evidence.audit.matching import rounds, years
from flowrun.evidence.audit.numerals import Amount

_SIGNS = str.maketrans("×xX·⋅∗÷−–（）", "******/--()", "$€£¥")
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}
# The constants that convert units, each set allowed where the statement has one of its words.
_UNIT_FACTORS = (
    (re.compile(""), {100, 1e3, 1e4, 1e6, 1e8, 1e9, 1e12}),
    (re.compile(r"year|annual|month|quarter|week|da(?:y|ily)|[年月季周天日]", re.I), {4, 7, 12, 24, 30, 52, 365}),
    (re.compile(r"hour|minute|second|小时|分钟|秒", re.I), {24, 60, 3600}),
    (re.compile(r"\b[kmgt]i?b\b|byte|字节", re.I), {8, 1024}),
)
_MAX_LENGTH = 200
_MAX_CONSTANTS = 4


def expression(formula: str) -> str | None:
    """The formula as a Python expression, or None if it is anything but arithmetic."""
    text = normalise(formula).replace("\\", "").translate(_SIGNS).replace("^", "**")
    text = re.sub(r"(?<=\d)[, ](?=\d{3}(?!\d))", "", text)
    text = re.sub(r"(?<![\d.])(\d+(?:\.\d+)?) ?%(?! ?[\d(])", r"(\1 / 100)", text).strip()
    is_arithmetic = re.fullmatch(r"(?:[\d.+*/() -]|(?<=\d)e(?=\d))+", text) and not re.search(r"[\d.)] *\(", text)
    if len(text) > _MAX_LENGTH or not is_arithmetic:
        return None
    try:
        nodes = list(ast.walk(ast.parse(text, mode="eval").body))
    except SyntaxError:
        return None
    allowed = (ast.BinOp, ast.UnaryOp, ast.USub, ast.UAdd, ast.Constant, *_OPERATORS)
    powers = [node for node in nodes if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow)]
    if not all(isinstance(node, allowed) for node in nodes) or len(powers) > 1 or "..." in text:
        return None
    return text if all(abs(_value(power.right, {})) <= 1000 for power in powers) else None


def fault(source: str, figure: Figure, value: float | None, given: Sequence[Figure] | None, words: str) -> str:
    """What is wrong with a formula, if anything. `given` is None where its operands need no source."""
    tree = ast.parse(source, mode="eval").body
    scales = {1.0, *(amount.scale for amount in figure.amounts)}
    if given is not None:
        known = _operands(given)
        if problem := _unsourced(tree, known, years(given), words):
            return problem
        scales = _scales(_numbers(tree), known)
    if value is None or not abs(value) < 1e300:
        return "could not be computed"
    for amount in figure.amounts:
        readings = [abs(value) * scale for scale in (scales | {1} if amount.scale > 1 else {1})]
        if amount.unit == "%" and not re.search(r"\* ?100\b|\b100 ?\*", source):
            readings.append(abs(value) * 100)
        if any(_shows(reading, amount, figure.bound) for reading in readings):
            is_relabelled = amount.unit == "%" and given is not None and _relabels(tree, given)
            return "makes a percentage of one number that is none" if is_relabelled else ""
    return f"gives {value:,.6g}, not {figure.text}" if abs(value) < 1e6 else f"gives {value:,.0f}, not {figure.text}"


def unsourced_operands(source: str, given: Sequence[Figure]) -> list[float]:
    known = _operands(given)
    return [number for number in _numbers(ast.parse(source, mode="eval")) if _key(number) not in known]


def _relabels(tree: ast.expr, given: Sequence[Figure]) -> bool:
    """Whether it only repeats a plain number, or moves its point to the left: "15% [= 1500 / 100]"."""
    known = _operands(given)
    operand, *others = {number for number in _numbers(tree) if _key(number) in known}
    ratios = _operands([figure for figure in given if figure.amounts and figure.unit in ("%", "×")])
    if others or operand <= 1 or _key(operand) in ratios:
        return False
    return any(math.isclose(_value(tree, {}) * 10**places, operand) for places in range(13))


def _scales(numbers: list[float], known: dict[float, set[float]]) -> set[float]:
    """What the result may be counted in: "2.7 billion [= 1.2 + 1.5]" needs operands that are billions in the source."""
    scales = {scale for number in numbers for scale in known.get(_key(number), ())}
    scales |= {scale / number for scale in scales for number in numbers if number in (1e3, 1e4, 1e6)}
    return scales | {scale * number for scale in scales for number in numbers if number in (1e3, 1e4, 1e6, 1e8, 1e9)}


def _shows(exact: float, amount: Amount, bound: str) -> bool:
    return abs(exact - amount.value) <= amount.step * 0.5000001 or rounds(exact, amount, bound)


def _key(number: float) -> float:
    return float(f"{number:.12g}")


def _operands(given: Sequence[Figure]) -> dict[float, set[float]]:
    """The numbers that may stand for the figures, each with the scales that it leaves out."""
    known: dict[float, set[float]] = {year: {1} for year in years(given)}
    for amount in (amount for figure in given if figure.form != "loose" for amount in figure.amounts):
        known.setdefault(_key(amount.value), set()).add(1)
        known.setdefault(_key(amount.value / amount.scale), set()).add(amount.scale)
        if amount.unit == "%":
            known.setdefault(_key(amount.value / 100), set()).add(1)
            known.setdefault(_key(1 + amount.value / 100), set()).add(1)
    return known


def _numbers(tree: ast.AST) -> list[float]:
    return [float(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant)]  # type: ignore[arg-type]


def _unsourced(tree: ast.expr, known: dict[float, set[float]], dated: set[float], words: str) -> str:
    """Constants may convert units, count an average's terms or a period's years; they may not build the result."""
    factors = {factor for topic, numbers in _UNIT_FACTORS if topic.search(words) for factor in numbers}
    periods = {abs(first - last) for first in dated for last in dated}
    constants, wholes = 0, 0
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.BinOp)):
        in_exponent = _numbers(node.right) if isinstance(node.op, ast.Pow) else []
        periods |= {2, 3} & set(in_exponent)
        for side in (node.left, node.right):
            if not isinstance(side, ast.Constant) or _key(number := _numbers(side)[0]) in known:
                continue
            if isinstance(node.op, ast.Add | ast.Sub):
                wholes += 1
                fits = number in (1, 100) and wholes <= 2
            else:
                divides = side is node.right and not isinstance(node.op, ast.Mult)
                fits = number in factors or number == 1 or (divides and number in (*periods, len(_numbers(node.left))))
            if not fits or (number == 1 and isinstance(node.op, ast.Div) and side is node.right):
                return f"uses {number:,.12g}, which is not in the cited passages"
            constants += 1
    numbers = _numbers(tree)
    cited = {number for number in numbers if _key(number) in known}
    if len(numbers) == 1 and not cited:
        return f"uses {numbers[0]:,.12g}, which is not in the cited passages"
    if not cited or constants > _MAX_CONSTANTS or any(_is_padding(number, tree) for number in cited - {1, 100}):
        return "does not derive its result from the cited figures"
    return ""


def _is_padding(operand: float, tree: ast.expr) -> bool:
    """Whether it cancels out, as in 150 / 150 * 73, or is repeated to build some other number."""
    with_another = _value(tree, {operand: operand * 1.37 + 0.11})
    return math.isclose(with_another, _value(tree, {}), rel_tol=1e-9) or _numbers(tree).count(operand) > 3


def _value(node: ast.expr, instead: dict[float, float]) -> float:
    """In floats, to see which operands matter. The value that counts is the sandbox's."""
    if isinstance(node, ast.UnaryOp):
        return _value(node.operand, instead) * (-1 if isinstance(node.op, ast.USub) else 1)
    if not isinstance(node, ast.BinOp):
        number = _numbers(node)[0]
        return instead.get(number, number)
    try:
        return _OPERATORS[type(node.op)](_value(node.left, instead), _value(node.right, instead))
    except (ArithmeticError, ValueError):
        return math.nan
