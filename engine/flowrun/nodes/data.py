"""Nodes that name, compute and look up values."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from flowrun.errors import NodeError
from flowrun.flow.code import call_main, code_faults, signature_of
from flowrun.flow.data import as_text, preview
from flowrun.flow.declare import Exit, Outputs, Problems, Role, Shape, node_type
from flowrun.flow.files import Where
from flowrun.flow.model import Node, Program
from flowrun.flow.validate import shape_of_value
from flowrun.flow.values import Literal, members
from flowrun.hints import suggest
from flowrun.run.interpreter import Step


@node_type("define", shape=lambda node, _: shape_of_value(node.pins.get("values")), outputs={"…": "The values."})
async def define(step: Step, *, values: Annotated[dict[str, Any], "Values by name."]) -> Outputs:
    """Give names to values, to be read as `id.name`."""
    return values


def _check_variable(node: Node, program: Program) -> Problems:
    name = node.literal("name")
    if name is not None and name.startswith("vars."):
        yield node.where / "name", f'write "{name[5:]}" here; "vars." is only for reading it'
    elif name is not None and not re.fullmatch(r"[^\W\d]\w*(\.[^.]+){0,32}", name):
        yield node.where / "name", f'expressions could not read "{name}"; use a letter, then letters, digits and _'


@node_type("set_var", check=_check_variable, outputs={"value": "The value."})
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
    keys, rows, key = _preset_outputs(node, program) or {}, members(node.pins.get("table")), node.literal("key")
    if rows is not None and key is not None and as_text(key) not in rows and "unknown" not in node.exits:
        yield node.where / "key", f'the table has no row "{as_text(key)}"; {suggest(as_text(key), rows)}'
    for name, row in (rows or {}).items():
        if isinstance(row, Literal) and not isinstance(row.value, dict):
            yield node.where / "table" / name, f'the row "{name}" must be an object'
        elif (known := members(row)) is not None and (missing := [key for key in keys if key not in known]):
            yield node.where / "table" / name, f'the row "{name}" lacks "{missing[0]}"; give all rows the same keys'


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


def _code_outputs(node: Node, program: Program) -> Shape:
    main = signature_of(node.literal("code") or "")
    return dict.fromkeys(main.returns) if main and main.returns is not None else None


def _place_in_code(program: Program, code: str, line: int, column: int = 1) -> Where | None:
    """In the code's own file, if it has one."""
    for name, text in program.files.texts.items():
        if text.startswith(code) and not text[len(code) :].strip():
            return Where(name, offset=sum(len(each) + 1 for each in code.split("\n")[: line - 1]) + column - 1)
    return None


def _check_code(node: Node, program: Program) -> Problems:
    code, given = node.literal("code"), members(node.pins.get("with", Literal({})))
    if code is None:
        return
    for line, column, problem in code_faults(code):
        where = _place_in_code(program, code, line, column)
        yield (where, problem) if where else (node.where / "code", f"line {line} of the code: {problem}")
    if (main := signature_of(code)) and given is not None:
        unknown = [name for name in given if name not in main.parameters and not main.takes_any]
        for name in unknown:
            remedy = suggest(name, main.parameters) if set(main.parameters) - set(given) else "add it to main()"
            yield node.where / "with" / name, f'main() has no parameter "{name}"; {remedy}'
        for name in main.required:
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
        result, size = await call_main(step.sandbox, code, with_ or {})
    except NodeError as error:
        raise NodeError(_explain(error, step.attempt.program, code, with_ or {})) from None
    step.hold(step.node, size)
    return result if isinstance(result, dict) else {"result": result}


def _explain(error: NodeError, program: Program, code: str, arguments: dict[str, Any]) -> str:
    lines, line, place = code.split("\n"), getattr(error, "line", None), ""
    if line and line <= len(lines):
        where = _place_in_code(program, code, line)
        place = f", at line {line} of {where.file if where else 'the code'}: {lines[line - 1].strip()[:200]}"
    shown = ", ".join(f"{name} = {preview(value, 60)}" for name, value in list(arguments.items())[:6])
    key = re.search(r"'dict' object has no attribute ('\w+')", str(error))
    remedy = f"; code has no dot access, so write [{key[1]}]" if key else ""
    return f"{error}{place}{shown and f', where {shown}'}{remedy}"


@node_type("today", outputs={"date": "Such as 2027-01-31, in UTC."})
async def today(step: Step) -> Outputs:
    """Read the date. A run that reuses an earlier one's results gets that run's date, so its prompts still match."""

    async def read() -> str:
        return datetime.now(UTC).date().isoformat()

    return {"date": await step.effect("clock", "today", read, reusable=True)}


NODE_TYPES = (define, set_var, preset, code, today)
