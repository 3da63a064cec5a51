"""The editor's Python (code nodes, pin expressions and a flow's functions), made ready for the sandbox."""

import ast
import builtins
import keyword
import re
import textwrap
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from flowrun.errors import NodeError
from flowrun.flow.code import MAX_CODE_LENGTH, import_probes, without_future
from flowrun.flow.data import plain
from flowrun.flow.expressions import parse_python
from flowrun.flow.sandbox import TO_DATA, CodeError, Sandbox, refusals
from flowrun.hints import suggest

_MOST_IMPORTS = 50
_TO_DATA = TO_DATA.replace("_data(", "_flowrun_data(")

# Each is put before the code that names it.
_HELPERS = {
    "parse_json": """
import json as _json
def parse_json(text):
    return text if isinstance(text, (dict, list)) else _json.loads(str(text))
""",
    "to_json": """
import json as _json
def to_json(value, indent=None):
    return _json.dumps(value, indent=indent, default=str)
""",
    "shq": """
def shq(value):
    return "" if value is None else "'\\\\''".join(str(value).split("'"))
""",
    "text_of": """
def text_of(value):
    if isinstance(value, dict):
        streams = [value.get(key) for key in ("stdout", "stderr", "stdout_preview", "stderr_preview")]
        inner = [value.get(key) for key in ("payload", "results", "result", "output")]
        parts = [each for each in streams if isinstance(each, str)] + inner
    elif isinstance(value, list):
        parts = value[::-1]
    else:
        return value if isinstance(value, str) else ""
    return "\\n".join([text for text in [text_of(part) for part in parts] if text])
""",
    "callable": """
def callable(value):
    return isinstance(value, type) or "function" in str(type(value))
""",
    "_delete": """
def _delete(holder, key):
    if isinstance(key, slice):
        for index in sorted(list(range(len(holder)))[key], reverse=True):
            holder.pop(index)
    else:
        holder.pop(key)
""",
}


@dataclass(frozen=True)
class Code:
    """A program whose last expression is its value."""

    text: str
    names: frozenset[str]  # every name that the author's part of it uses

    async def run(self, sandbox: Sandbox, inputs: dict[str, Any], library: str = "") -> tuple[Any, int]:
        program = _TO_DATA + library + self.text
        try:
            return await sandbox.run(program, plain(inputs)[0])
        except CodeError as error:
            lines = program.split("\n")
            if not error.line or not _TO_DATA.count("\n") < error.line <= len(lines):
                raise
            raise NodeError(f"{error}, at: {lines[error.line - 1].strip()[:200]}") from None


@dataclass(frozen=True)
class Library:
    """A flow's `functions`, which its pin expressions may call."""

    text: str
    names: Collection[str]


@dataclass(frozen=True)
class PinExpression:
    code: Code
    library: str
    variables: frozenset[str] | None  # those that it reads; None if only the run will tell

    async def run(self, sandbox: Sandbox, value: Any, variables: dict[str, Any]) -> tuple[Any, int]:
        if self.variables is not None:
            variables = {name: each for name, each in variables.items() if name in self.variables}
        return await self.code.run(sandbox, {"value": value, "vars": variables}, self.library)


def code_of_body(body: str, pins: Iterable[str]) -> Code:
    """A function's body, with a local for each pin."""
    lines = textwrap.dedent(body).strip().replace("\r\n", "\n").split("\n") if body.strip() else ["return _input"]
    try:
        tree = _parse("\n    ".join(["def _transform(_input):", *lines]))
        _check_imports(tree)
    except SyntaxError as error:
        error.lineno = max(1, (error.lineno or 1) - 1)  # the first line is ours
        raise
    function, names = tree.body[0], _names(tree)
    assert isinstance(function, ast.FunctionDef)
    function.body[:0] = _parse("\n".join(f"{_identifier(pin)} = _input.get({pin!r})" for pin in pins)).body
    return Code(f"{_lower(tree)}\n_flowrun_data(_transform(_given), {{}})", names)


def code_of_module(module: str, function: str) -> Code:
    tree = _parse(without_future(module))
    _check_imports(tree)
    if function not in (defined := _defined(tree)):
        raise SyntaxError(f'it defines no function "{function}"; {suggest(function, defined)}')
    return Code(f"{_lower(tree)}\n_flowrun_data({function}(_given), {{}})", _names(tree) | {"_input"})


def library_entry(name: str, code: str) -> str:
    tree = _parse(without_future(code))
    if name not in _defined(tree):
        raise SyntaxError(f'it must define the function "{name}"')
    return _lower(tree) + "\n"


def pin_expression(source: str, library: Library) -> PinExpression:
    tree = _parse(f"({source}\n)")
    if len(tree.body) != 1 or not isinstance(tree.body[0], ast.Expr):
        raise SyntaxError("it must be one expression")
    names = _names(tree)
    bound = {each.arg for each in ast.walk(tree) if isinstance(each, ast.arg)}
    bound |= {each.id for each in ast.walk(tree) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    known = ["value", "vars", *library.names, *_HELPERS]
    if name := min(names - {*known, *bound, *vars(builtins)}, default=None):
        raise SyntaxError(f'nothing is called "{name}"; {suggest(name, [*known, f"vars.{name}"])}')
    reads = _VariableReads()
    tree.body[0].value = ast.Call(ast.Name("_flowrun_data"), [tree.body[0].value, ast.Dict([], [])], [])
    code = Code(_lower(tree, reads), names)
    calls_library = not names.isdisjoint(library.names)
    return PinExpression(
        code, library.text if calls_library else "", None if reads.may_be_any else frozenset(reads.names)
    )


def _parse(source: str) -> ast.Module:
    if len(source) > MAX_CODE_LENGTH:
        raise SyntaxError(f"it is over {MAX_CODE_LENGTH:,} characters long")
    tree = parse_python(source, "exec")
    assert isinstance(tree, ast.Module)
    return tree


def _check_imports(tree: ast.AST) -> None:
    for statement, (line, _, problem) in islice(import_probes(tree).items(), _MOST_IMPORTS):
        if _is_lacking(statement):
            error = SyntaxError(problem)
            error.lineno = line
            raise error


@lru_cache(maxsize=1024)
def _is_lacking(statement: str) -> bool:
    return any(list(refusals([statement])))


def _names(tree: ast.AST) -> frozenset[str]:
    return frozenset(each.id for each in ast.walk(tree) if isinstance(each, ast.Name))


def _defined(tree: ast.Module) -> list[str]:
    return [each.name for each in tree.body if isinstance(each, ast.FunctionDef)]


def _identifier(pin: str) -> str:
    name = re.sub(r"\W", "_", pin, flags=re.ASCII)
    return f"p_{name}" if name[0].isdigit() else f"{name}_" if keyword.iskeyword(name) else name


def _lower(tree: ast.AST, rewriter: ast.NodeTransformer | None = None) -> str:
    """The code as the sandbox takes it, after the helpers that it names."""
    try:
        tree = (rewriter or _Deletions()).visit(tree)
        text = ast.unparse(ast.fix_missing_locations(tree))
    except (RecursionError, ValueError):
        raise SyntaxError("it is nested too deeply, or holds too large a number") from None
    return "".join(_HELPERS[name] for name in sorted(_names(tree) & _HELPERS.keys())) + text


class _Deletions(ast.NodeTransformer):
    """The sandbox has no `del`."""

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        return [statement for target in node.targets for statement in self._delete(target)]

    def _delete(self, target: ast.expr) -> list[ast.stmt]:
        if isinstance(target, ast.Tuple | ast.List):
            return self.visit_Delete(ast.Delete(target.elts))
        if isinstance(target, ast.Name):
            return [ast.Assign([target], ast.Constant(None))]
        if not isinstance(target, ast.Subscript):
            raise SyntaxError("an attribute cannot be deleted")
        key = target.slice
        if isinstance(key, ast.Slice):
            bounds = [bound or ast.Constant(None) for bound in (key.lower, key.upper, key.step)]
            key = ast.Call(ast.Name("slice"), bounds, [])
        return [ast.Expr(ast.Call(ast.Name("_delete"), [target.value, key], []))]


def _is_vars(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == "vars"


class _VariableReads(ast.NodeTransformer):
    """Turns `vars.x` into `vars["x"]`, and notes which variables are read."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.may_be_any = False

    def _note(self, key: ast.AST | None) -> None:
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            self.names.add(key.value)
        else:
            self.may_be_any = True

    def visit_Name(self, node: ast.Name) -> ast.AST:
        self.may_be_any |= _is_vars(node)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if _is_vars(node.value):
            return self.visit_Subscript(ast.Subscript(node.value, ast.Constant(node.attr)))
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if not _is_vars(node.value):
            return self.generic_visit(node)
        self._note(node.slice)
        node.slice = self.visit(node.slice)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not (isinstance(node.func, ast.Attribute) and _is_vars(node.func.value)):
            return self.generic_visit(node)
        self._note(node.args[0] if node.func.attr == "get" and node.args else None)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(each) for each in node.keywords]
        return node
