"""Parses the `{{ }}` in a flow's text: Python expressions, with dot access on objects."""

import ast
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace

from flowrun.errors import suggest
from flowrun.flow.files import Where
from flowrun.flow.values import Expression, Literal, Read, Reference, Template, Value

MAX_LENGTH = 4000

_CONSTANTS = {"true": True, "false": False, "null": None}
_BUILTINS = frozenset(
    "abs all any bool chr dict divmod enumerate filter float int isinstance len list map max min next ord pow range "  # noqa: SIM905
    "repr reversed round set sorted str sum tuple zip".split()
)
_MODULES = ("json", "math", "re")
_HELPERS = {
    "_dot": """
def _dot(value, key):
    if value is not None and (not isinstance(value, dict) or key not in value):
        raise ValueError(f'no "{key}" in {repr(value)[:120]}')
    return None if value is None else value[key]
""",
    "bullets": """
def bullets(items):
    return "\\n".join(["- " + " ".join(str(item).split()) for item in items or []])
""",
    "flatten": """
def flatten(lists):
    return [item for items in lists or [] for item in items or []]
""",
    **{module: f"import {module}\n" for module in _MODULES},
}

Report = Callable[[Where, str], None]


def parse_python(source: str, mode: str) -> ast.AST:
    """`ast.parse`, with every way that it can refuse as a SyntaxError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode=mode)
    except (RecursionError, MemoryError, ValueError):
        raise SyntaxError("it is nested too deeply") from None


def parse_text(text: str, where: Where, known: Collection[str], report: Report) -> Value:
    """A text that is one expression keeps that expression's type; any other is a template."""
    parts: list[Value] = []
    position = 0
    while (start := text.find("{{", position)) >= 0:
        place = where if where.offset is None else replace(where, offset=start)
        parts.append(Literal(text[position:start]))
        value, position = _parse_braces(text, start, place, known, report)
        parts.append(value)
    if not parts:
        return Literal(text)
    if len(parts) == 2 and parts[0] == Literal("") and position == len(text):
        return parts[1]
    return Template((*parts, Literal(text[position:])))


def _parse_braces(text: str, start: int, where: Where, known: Collection[str], report: Report) -> tuple[Value, int]:
    """An expression may hold `}}` itself, so each closing is tried until one parses."""
    first = end = text.find("}}", start + 2)
    if first < 0:
        report(where, 'this {{ is never closed; add }}, or write {{ "{{" }} for the braces themselves')
        return Template(()), len(text)
    problem = f"it is over {MAX_LENGTH} characters long; move it to a code node"
    for _ in range(16):
        if not 0 <= end < start + MAX_LENGTH:
            break
        source = text[start + 2 : end].strip()
        try:
            tree = parse_python(f"({source}\n)" if source else "", "eval")
            return _compile(source, tree, where, known, report), end + 2
        except (SyntaxError, RecursionError) as error:
            if end == first:
                problem = error.msg if isinstance(error, SyntaxError) else "it is nested too deeply"
        end = text.find("}}", end + 1)
    report(where, f"{text[start : first + 2][:80]} is not a Python expression: {problem}")
    return Template(()), first + 2


def _compile(source: str, tree: ast.AST, where: Where, known: Collection[str], report: Report) -> Value:
    assert isinstance(tree, ast.Expression)
    if (path := _dotted(tree.body)) and path[0] in known:
        return Reference(Read(path, where))
    rewriter = _Rewriter(known)
    code = ast.unparse(rewriter.visit(tree))
    for name in sorted(rewriter.unknown):
        report(where, f'no input or node "{name}"; {suggest(name, known)}')
    prelude = "".join(_HELPERS[name] for name in sorted(rewriter.helpers))
    return Expression(source, prelude + code, tuple(Read(path, where) for path in rewriter.paths))


def _dotted(node: ast.AST) -> tuple[str, ...] | None:
    keys: list[str] = []
    while isinstance(node, ast.Attribute):
        keys.append(node.attr)
        node = node.value
    return (node.id, *reversed(keys)) if isinstance(node, ast.Name) else None


class _Rewriter(ast.NodeTransformer):
    """Turns `a.b` into a key look-up, except where it is called, and notes what the expression reads."""

    def __init__(self, known: Collection[str]) -> None:
        self.known = known
        self.local: frozenset[str] = frozenset()
        self.paths: dict[tuple[str, ...], None] = {}
        self.helpers: set[str] = set()
        self.unknown: set[str] = set()

    def _is_flows(self, name: str) -> bool:
        return name in self.known and name not in self.local

    def _look_up(self, value: ast.expr, key: str) -> ast.expr:
        self.helpers.add("_dot")
        return ast.Call(ast.Name("_dot"), [value, ast.Constant(key)], [])

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if self._is_flows(node.id):
            self.paths[node.id,] = None
        elif node.id in self.local or node.id in _BUILTINS:
            pass
        elif node.id in _CONSTANTS:
            return ast.Constant(_CONSTANTS[node.id])
        else:
            (self.helpers if node.id in _HELPERS else self.unknown).add(node.id)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        path = _dotted(node)
        if path and self._is_flows(path[0]):
            self.paths[path] = None
            value: ast.expr = ast.Name(path[0])
            for key in path[1:]:
                value = self._look_up(value, key)
            return value
        node.value = self.visit(node.value)
        is_module = path and path[0] in _MODULES and path[0] not in self.local
        return node if is_module else self._look_up(node.value, node.attr)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Attribute):
            node.func.value = self.visit(node.func.value)
        else:
            node.func = self.visit(node.func)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        raise SyntaxError(":= is not supported; name the value with a define node")

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        outer = self.local
        node.args = self.visit(node.args)
        self.local |= {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
        node.body = self.visit(node.body)
        self.local = outer
        return node

    def _visit_comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> ast.expr:
        outer = self.local
        for generator in node.generators:
            generator.iter = self.visit(generator.iter)
            self.local |= {name.id for name in ast.walk(generator.target) if isinstance(name, ast.Name)}
            generator.ifs = [self.visit(condition) for condition in generator.ifs]
        if isinstance(node, ast.DictComp):
            node.key, node.value = self.visit(node.key), self.visit(node.value)
        else:
            node.elt = self.visit(node.elt)
        self.local = outer
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_comprehension
