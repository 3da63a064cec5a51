"""Parses the `{{ }}` in a flow's text: Python expressions, with dot access on objects."""

import ast
import keyword
import re
import warnings
from collections.abc import Callable, Collection

from flowrun.flow import simple
from flowrun.flow.files import Where
from flowrun.flow.sandbox import TO_DATA
from flowrun.flow.values import Expression, Literal, Read, Reference, Template, Value
from flowrun.hints import suggest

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
# What people bring from other languages, and how it is said here.
_FOREIGN = {
    r"^\s*$": "it is empty",
    r"&&|\|\||!(?!=)": "write and, or and not",
    r"===|!==": "write == and !=",
    r"\?.*:": "write `a if condition else b`",
    r"(?<![=!<>])=(?!=)": "to compare, write ==",
    rf"\.(?:{'|'.join(keyword.kwlist)})\b|\.\d": "read a key like this one with brackets: a['from'], a[0]",
    r"[“”‘’]": "use straight quotes",
}
_SINGLE_BRACES = re.compile(r"(?<![\w\\/^}$])\$?\{ ?([A-Za-z][\w.]{0,200}) ?\}")
_TEMPLATE_TAG = re.compile(r"\{%-? ?(?:for|if) ")
_FOR_BRACES = 'for the braces themselves, write {{ "{{" }}'

Report = Callable[[Where, str], None]
# Stands for a value whose fault is already noted, so that no second fault follows from it.
UNREAD = Template(())


def parse_python(source: str, mode: str) -> ast.AST:
    """`ast.parse`, with every way that it can refuse as a SyntaxError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode=mode)
    except (RecursionError, MemoryError, ValueError):
        raise SyntaxError("it is nested too deeply") from None


def parse_text(
    text: str, where: Where, known: Collection[str], report: Report, origin: Callable[[Where], str] = lambda _: ""
) -> Value:
    """A text that is one expression keeps that expression's type; any other is a template.

    A `known` name with a dot, such as `vars.total`, serves only to help one who writes `total`.
    """

    def place(offset: int) -> Where:
        return where if where.offset is None else Where(where.file, offset=offset)

    def literal(start: int, end: int) -> Literal:
        for match in _SINGLE_BRACES.finditer(text, start, end):
            if match[1].partition(".")[0] in known:
                report(place(match.start()), f"{match[0]} stays as it is; for its value, write {{{{ {match[1]} }}}}")
        if tag := _TEMPLATE_TAG.search(text, start, end):
            report(place(tag.start()), "there are no {% %} tags; use a comprehension or `a if b else c` in {{ }}")
        return Literal(text[start:end])

    parts: list[Value] = []
    position = 0
    while (start := text.find("{{", position)) >= 0:
        parts.append(literal(position, start))
        value, position = _parse_braces(text, start, place(start), known, report, origin(place(start)))
        parts.append(value)
    parts.append(literal(position, len(text)))
    if len(parts) == 1 or (len(parts) == 3 and parts[0] == parts[2] == Literal("")):
        return parts[len(parts) // 2]
    return Template(tuple(parts))


def _parse_braces(
    text: str, start: int, where: Where, known: Collection[str], report: Report, origin: str
) -> tuple[Value, int]:
    """An expression may hold `}}` itself, so each closing is tried until one parses."""
    first = end = text.find("}}", start + 2)
    if first < 0:
        report(where, f"this {{{{ is never closed; add }}}}, or {_FOR_BRACES}")
        return UNREAD, len(text)
    problem = f"it is over {MAX_LENGTH} characters long; move it to a code node"
    for _ in range(16):
        if not 0 <= end < start + MAX_LENGTH:
            break
        source = text[start + 2 : end].strip()
        try:
            tree = parse_python(f"({source}\n)" if source else "", "eval")
            return _compile(source, tree, where, known, report, origin), end + 2
        except SyntaxError as error:
            problem = _explain(source, error.msg) if end == first else problem
        except (RecursionError, ValueError):
            problem = "it is nested too deeply, or holds too large a number" if end == first else problem
        end = text.find("}}", end + 1, start + MAX_LENGTH + 2)
    shown = " ".join(text[start : min(first + 2, start + 80)].split())
    report(where, f"{shown} is not a Python expression: {problem}")
    return UNREAD, first + 2


def _explain(source: str, problem: str) -> str:
    if re.match(r'"[^"]*"\s*:', source):
        return f"a JSON example needs only single braces; {_FOR_BRACES}"
    code = re.sub(r"""'[^']*'|"[^"]*\"""", "''", source)
    remedy = next((remedy for pattern, remedy in _FOREIGN.items() if re.search(pattern, code)), None)
    return remedy if remedy and problem.startswith("invalid") else problem


def _compile(source: str, tree: ast.AST, where: Where, known: Collection[str], report: Report, origin: str) -> Value:
    assert isinstance(tree, ast.Expression)
    if (path := _dotted(tree.body)) and path[0] in known:
        return Reference(Read(path, where), origin)
    rewriter = _Rewriter(known)
    may_not_be_data = any(isinstance(each, ast.Call | ast.Lambda | ast.GeneratorExp) for each in ast.walk(tree))
    code = ast.unparse(rewriter.visit(tree))
    for name in sorted(rewriter.unknown):
        report(where, _unknown(name, source, known))
    helpers = [_HELPERS[name] for name in sorted(rewriter.helpers)]
    if may_not_be_data or rewriter.uses_python:
        helpers, code = [*helpers, TO_DATA], f"_data({code}, {{}})"
    reads = tuple(Read(path, where) for path in rewriter.paths)
    return Expression(source, simple.evaluator(tree.body), "".join(helpers) + code, reads, origin)


def _unknown(name: str, source: str, known: Collection[str]) -> str:
    if re.search(rf"\|\s*{name}\b", source):
        return f'there are no filters such as "| {name}"; write Python: name.upper(), len(items), a or b'
    if re.search(rf"\b{name}\(", source):
        return f'no function "{name}"; {suggest(name, [*sorted(_BUILTINS), "bullets", "flatten"])}'
    if (inner := re.search(rf"\b{name}\.(\w+)", source)) and inner[1] in known:
        return f'no input or node "{name}"; write {inner[1]}, with nothing before it'
    if meant := next((each for each in known if each.endswith(f".{name}")), None):
        return f'no input or node "{name}"; did you mean "{meant}"?'
    return f'no input or node "{name}"; {suggest(name, [each for each in known if "." not in each])}'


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
        self.uses_python = False  # a built-in, module or helper

    def _is_flows(self, name: str) -> bool:
        return name in self.known and name not in self.local

    def _look_up(self, value: ast.expr, key: str) -> ast.expr:
        self.helpers.add("_dot")
        return ast.Call(ast.Name("_dot"), [value, ast.Constant(key)], [])

    def _read(self, path: tuple[str, ...]) -> ast.expr:
        """A flow's names are kept apart from Python's, so that an input may be called `max` or `str`."""
        self.paths[path] = None
        value: ast.expr = ast.Subscript(ast.Name("_names"), ast.Constant(path[0]))
        for key in path[1:]:
            value = self._look_up(value, key)
        return value

    def _provided(self, node: ast.Name) -> ast.expr:
        self.uses_python = True
        if node.id not in _BUILTINS:
            (self.helpers if node.id in _HELPERS and node.id != "_dot" else self.unknown).add(node.id)
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if self._is_flows(node.id):
            return self._read((node.id,))
        if node.id in self.local:
            return node
        return ast.Constant(_CONSTANTS[node.id]) if node.id in _CONSTANTS else self._provided(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        path = _dotted(node)
        if path and self._is_flows(path[0]):
            return self._read(path)
        node.value = self.visit(node.value)
        is_module = path and path[0] in _MODULES and path[0] not in self.local
        return node if is_module else self._look_up(node.value, node.attr)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Attribute):
            node.func.value = self.visit(node.func.value)
        elif isinstance(node.func, ast.Name) and node.func.id not in self.local:
            node.func = self._provided(node.func)
        else:
            node.func = self.visit(node.func)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        raise SyntaxError(":= is not supported; name the value with a define node")

    def visit_Await(self, node: ast.Await | ast.Yield | ast.YieldFrom) -> ast.expr:
        raise SyntaxError("await and yield are not supported")

    visit_Yield = visit_YieldFrom = visit_Await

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
