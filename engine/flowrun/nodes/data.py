"""Nodes that name, compute and look up values."""

import ast
from datetime import UTC, datetime
from typing import Annotated, Any

from flowrun.errors import NodeError, suggest
from flowrun.flow.data import as_text
from flowrun.flow.declare import Exit, Problems, Role, Shape, node_type
from flowrun.flow.expressions import parse_python
from flowrun.flow.files import Where
from flowrun.flow.model import Node, Program
from flowrun.flow.sandbox import CodeError
from flowrun.flow.validate import shape_of_value
from flowrun.flow.values import Literal, members
from flowrun.run.interpreter import Step

Outputs = dict[str, Any]


@node_type("define", shape=lambda node, _: shape_of_value(node.pins.get("values")), outputs={"…": "The values."})
async def define(step: Step, *, values: Annotated[dict[str, Any], "Values by name."]) -> Outputs:
    """Give names to values, to be read as `id.name`."""
    return values


@node_type("set_var", outputs={"value": "The value."})
async def set_var(
    step: Step,
    *,
    name: Annotated[str, "The variable. A dotted name sets a key inside it.", Role("variable")],
    value: Annotated[Any, "Its new value."],
) -> Outputs:
    """Set a variable of this flow, to be read as `vars.name`."""
    root, *keys = name.split(".")
    step.scope.variables[root] = _with_key(step.scope.variables.get(root), keys, value)
    return {"value": value}


def _with_key(holder: Any, keys: list[str], value: Any) -> Any:
    """A copy, since other branches and earlier outputs may share the original."""
    if not keys:
        return value
    if len(keys) > 32:
        raise NodeError("a variable's name may have 32 dots")
    holder = holder if isinstance(holder, dict) else {}
    return holder | {keys[0]: _with_key(holder.get(keys[0]), keys[1:], value)}


def _preset_outputs(node: Node, program: Program) -> Shape:
    rows = [shape_of_value(row) for row in (members(node.pins.get("table")) or {}).values()]
    return {key: None for row in rows for key in row or ()} or None


def _check_preset(node: Node, program: Program) -> Problems:
    keys = _preset_outputs(node, program) or {}
    for name, row in (members(node.pins.get("table")) or {}).items():
        if isinstance(row, Literal) and not isinstance(row.value, dict):
            yield node.where / "table" / name, f'the row "{name}" must be an object'
        elif (known := members(row)) is not None and (missing := [key for key in keys if key not in known]):
            yield node.where / "table" / name, f'the row "{name}" lacks "{missing[0]}", which another row has'


@node_type("preset", exits=("done", "unknown"), shape=_preset_outputs, check=_check_preset, outputs={"…": "The row."})
async def preset(
    step: Step,
    *,
    table: Annotated[dict[str, Any], "Rows by name, all with the same keys."],
    key: Annotated[Any, "The name of a row."],
) -> Outputs | Exit:
    """Look up a row of a table. For a key that it lacks, leave by `unknown` with the first row, if that is wired."""
    name = as_text(key)
    if name not in table and not (table and "unknown" in step.node.exits):
        raise NodeError(f'the table has no row "{name}"; {suggest(name, table)}')
    row = table.get(name, next(iter(table.values())))
    if not isinstance(row, dict):
        raise NodeError(f'the row "{name}" must be an object')
    return row if name in table else Exit("unknown", row)


def _main(code: str) -> ast.FunctionDef | None:
    module = parse_python(code, "exec")
    assert isinstance(module, ast.Module)
    return next((each for each in module.body if isinstance(each, ast.FunctionDef) and each.name == "main"), None)


def _code_outputs(node: Node, program: Program) -> Shape:
    """Known where `main` has one `return`, of a dict whose keys are written out."""
    try:
        main = _main(node.literal("code") or "")
    except SyntaxError:
        return None
    returned = [each.value for each in ast.walk(main) if isinstance(each, ast.Return)] if main else []
    if len(returned) != 1 or not isinstance(returned[0], ast.Dict):
        return None
    keys = [key.value if isinstance(key, ast.Constant) else None for key in returned[0].keys]
    return dict.fromkeys(map(str, keys)) if all(isinstance(key, str) for key in keys) else None


def _place_in_code(node: Node, program: Program, code: str, line: int, column: int = 1) -> Where:
    """In the code's own file, if it has one."""
    for name, text in program.files.texts.items():
        if text.rstrip() == code:
            return Where(name, offset=sum(len(each) + 1 for each in text.split("\n")[: line - 1]) + column - 1)
    return node.where / "code"


def _check_code(node: Node, program: Program) -> Problems:
    code, given = node.literal("code"), members(node.pins.get("with", Literal({})))
    if code is None:
        return
    try:
        main = _main(code)
    except SyntaxError as error:
        where = _place_in_code(node, program, code, error.lineno or 1, error.offset or 1)
        yield where, f"this is not valid Python: {error.msg} (line {error.lineno or 1} of the code)"
        return
    if main is None:
        yield node.where / "code", 'the code must define `def main(…):`, with a parameter for each key of "with"'
    elif given is not None and not main.args.kwarg:
        taken = [argument.arg for argument in (*main.args.args, *main.args.kwonlyargs)]
        unknown = [name for name in given if name not in taken]
        for name in unknown:
            yield node.where / "with" / name, f'main() has no parameter "{name}"; {suggest(name, taken)}'
        for name in taken[: len(main.args.args) - len(main.args.defaults)]:
            if name not in given and not unknown:
                yield node.where / "with", f'main() needs "{name}"; add it to "with"'


@node_type(
    "code",
    shape=_code_outputs,
    check=_check_code,
    outputs={"…": "The keys of the object that `main` returns.", "result": "What it returns, if that is no object."},
)
async def code(
    step: Step,
    *,
    code: Annotated[str, "Python that defines `main`. Objects are plain dicts here.", Role("code")],
    with_: Annotated[dict[str, Any] | None, "The arguments of `main`, by name."] = None,
) -> Outputs:
    """Run Python in the sandbox, which has no files, network, clock or randomness."""
    try:
        result, size = await step.sandbox.run(f"{code}\nmain(**_arguments)", {"_arguments": with_ or {}})
    except CodeError as error:
        lines = code.split("\n")
        if not error.line or error.line > len(lines):
            raise
        raise NodeError(f"{error}, at line {error.line} of the code: {lines[error.line - 1].strip()[:200]}") from None
    step.hold(step.node, size)
    return result if isinstance(result, dict) else {"result": result}


@node_type("today", outputs={"date": "Such as 2027-01-31, in UTC."})
async def today(step: Step) -> Outputs:
    """Read the date. A run that reuses an earlier one's results gets that run's date, so its prompts still match."""

    async def read() -> str:
        return datetime.now(UTC).date().isoformat()

    return {"date": await step.effect("clock", "today", read, reusable=True)}


NODE_TYPES = (define, set_var, preset, code, today)
