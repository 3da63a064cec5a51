"""A code node's Python: what can be told about it before a run, and how its `main` is called."""

import ast
import hashlib
import re
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from flowrun.flow.expressions import parse_python
from flowrun.flow.sandbox import TO_DATA, CodeError, Sandbox, refusals

MAX_CODE_LENGTH = 200_000
_MAX_PROBES = 200
_JSON_CONSTANTS = {"true": "True", "false": "False", "null": "None"}

CodeFault = tuple[int, int, str]  # line, column and message


@dataclass(frozen=True)
class Main:
    parameters: tuple[str, ...]
    required: tuple[str, ...]
    takes_any: bool
    # Known where every `return` is of a dict whose keys are written out, and the same.
    returns: tuple[str, ...] | None


async def call_main(sandbox: Sandbox, code: str, arguments: dict[str, Any]) -> tuple[Any, int]:
    """What `main` returns, and its size. Our own names end in the code's hash, so the code cannot hold them."""
    own = hashlib.sha256(code.encode()).hexdigest()[:12]
    to_data = TO_DATA.replace("_data(", f"_data_{own}(")
    source = f"{to_data}{without_future(code)}\n_data_{own}(main(**_with_{own}), {{}})"
    try:
        return await sandbox.run(source, {f"_with_{own}": arguments})
    except CodeError as error:
        line = (error.line or 0) - TO_DATA.count("\n")
        raise CodeError(str(error), line if line > 0 else None) from None


def without_future(code: str) -> str:
    """The code, fit to stand after other lines. Monty needs nothing from `__future__`."""
    return re.sub(r"(?m)^from __future__ import [\w, ]+", "", code)


def _find_main(module: ast.AST) -> ast.FunctionDef | None:
    body = getattr(module, "body", [])
    return next((each for each in reversed(body) if isinstance(each, ast.FunctionDef) and each.name == "main"), None)


@lru_cache(64)
def signature_of(code: str) -> Main | None:
    try:
        main = _find_main(parse_python(code, "exec")) if len(code) <= MAX_CODE_LENGTH else None
    except SyntaxError:
        return None
    if main is None:
        return None
    arguments = main.args
    required = arguments.args[: max(0, len(arguments.args) - len(arguments.defaults))]
    required += [each for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default]
    returned = {_outputs_of(each.value) for each in _own_nodes(main) if isinstance(each, ast.Return)}
    return Main(
        tuple(each.arg for each in (*arguments.args, *arguments.kwonlyargs)),
        tuple(each.arg for each in required),
        arguments.kwarg is not None,
        returned.pop() if len(returned) == 1 and not main.decorator_list else None,
    )


def _own_nodes(function: ast.FunctionDef) -> Iterator[ast.AST]:
    """A function's statements, without those of the functions inside it."""
    unseen: list[ast.AST] = [*function.body]
    while unseen:
        yield (node := unseen.pop())
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            unseen += ast.iter_child_nodes(node)


def _outputs_of(value: ast.expr | None) -> tuple[str, ...] | None:
    """The outputs that returning this gives, where its form tells them."""
    if isinstance(value, ast.List | ast.ListComp | ast.Tuple | ast.JoinedStr | ast.Constant | ast.Compare):
        return ("result",)
    keys = [getattr(key, "value", None) for key in value.keys] if isinstance(value, ast.Dict) else [None]
    return tuple(sorted(map(str, keys))) if all(isinstance(key, str) for key in keys) else None


@lru_cache(64)
def code_faults(code: str) -> tuple[CodeFault, ...]:
    """None of the code is run. Monty itself is asked what it can parse, import and name."""
    if len(code) > MAX_CODE_LENGTH:
        return ((1, 1, f"the code is over {MAX_CODE_LENGTH:,} characters long; split it among several nodes"),)
    try:
        module = parse_python(code, "exec")
        probes = _probes(module, _undefined(code))
    except SyntaxError as error:
        return ((error.lineno or 1, max(error.offset or 1, 1), f"this is not valid Python: {error.msg}"),)
    except RecursionError:
        return ((1, 1, "this is not valid Python: it is nested too deeply"),)
    faults = list(_faults_of_form(module))
    # Monty parses all of a snippet before it runs any, so the first of these only parses the code.
    parsing, *answers = refusals([f"raise StopIteration\n{without_future(code)}", *probes])
    if parsing and not str(parsing).startswith("StopIteration"):
        faults.append((max((parsing.line or 2) - 1, 1), parsing.column, f"{parsing}; write it another way"))
    faults += [fault for fault, refusal in zip(probes.values(), answers, strict=True) if refusal]
    return tuple(faults)


def _faults_of_form(module: ast.AST) -> Iterator[CodeFault]:
    if not _find_main(module):
        yield 1, 1, 'the code must define `def main(…):`, with a parameter for each key of "with"'
    for statement in getattr(module, "body", []):
        test = statement.test if isinstance(statement, ast.If) else None
        if isinstance(test, ast.Compare) and getattr(test.left, "id", "") == "__name__":
            yield statement.lineno, 1, "flowrun calls main() itself; remove this block"


def _undefined(code: str) -> set[str]:
    """The global names that the code reads and never sets."""
    with warnings.catch_warnings(action="ignore"):
        tables = [top := symtable.symtable(code, "code", "exec")]
    for table in tables:
        tables += table.get_children()
    symbols = [each for table in tables for each in table.get_symbols() if table is top or each.is_global()]
    bound = {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
    return {each.get_name() for each in symbols if each.is_referenced()} - bound


def _probes(module: ast.AST, undefined: set[str]) -> dict[str, CodeFault]:
    """A snippet for each import and built-in that the code relies on, and the fault if Monty refuses it."""
    probes = import_probes(module)
    for node in ast.walk(module):
        if isinstance(node, ast.Name) and node.id in undefined:
            remedy = 'to read a value of the flow, give it in "with" and make it a parameter of main()'
            remedy = f"write {_JSON_CONSTANTS[node.id]}" if node.id in _JSON_CONSTANTS else remedy
            probes.setdefault(node.id, (node.lineno, node.col_offset + 1, f'"{node.id}" is not defined; {remedy}'))
    return dict(islice(probes.items(), _MAX_PROBES))


def import_probes(module: ast.AST) -> dict[str, CodeFault]:
    """Each import as a snippet, and the fault if Monty refuses it. One inside a `try` may be meant to fail."""
    tried = {statement for node in ast.walk(module) if isinstance(node, ast.Try) for statement in node.body}
    probes: dict[str, CodeFault] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom) and node not in tried:
            statement = ast.unparse(node)
            problem = f"the sandbox cannot do `{statement}`; it has only a part of Python's standard library"
            probes.setdefault(statement, (node.lineno, node.col_offset + 1, problem))
    return probes
