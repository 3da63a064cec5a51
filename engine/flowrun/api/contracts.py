"""Tests a bundle against the contract that is packed with it."""

import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from flowrun.api.catalog import Loaded
from flowrun.api.engine import Engine
from flowrun.api.options import find_node
from flowrun.api.results import Result
from flowrun.api.scripting import Script, ScriptedHost
from flowrun.bundle.bundle import contract_file
from flowrun.errors import InvalidFlow, NodeError, UsageError
from flowrun.flow.expressions import parse_text
from flowrun.flow.files import BadFile, Files, Unparsed, Where, check_name
from flowrun.flow.model import Program
from flowrun.flow.sandbox import Sandbox
from flowrun.flow.schemas import violations


def _object(required: tuple[str, ...] = (), **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _list(items: Any, least: int = 0) -> dict[str, Any]:
    return {"type": "array", "items": items, "minItems": least}


def _by_name(value: Any) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": value}


_TEXT, _COUNT = {"type": "string"}, {"type": "integer", "minimum": 0}
_CALL = _object(("tool",), tool=_TEXT, **{"with": _by_name({})})
_REPLIES = _by_name(_list(_object(when=_TEXT, times=_COUNT, text=_TEXT, data={}, calls=_list(_CALL), error=_TEXT)))
_GIVEN = {"inputs": _by_name({}), "documents": _by_name(_TEXT), "pages": _by_name(_TEXT)}
_SCENARIO = _object(
    ("name",),
    name=_TEXT,
    **_GIVEN,
    replies={"anyOf": [{"type": "null"}, _REPLIES]},
    answers=_list({}),
    fails=_TEXT,
    calls=_by_name(_COUNT),
    files=_list(_TEXT),
    expect=_list(_TEXT),
)
_SURFACE = ("inputs", "outputs", "interfaces", "tools")
CONTRACT = _object(
    (*_SURFACE, "scenarios"),
    **dict.fromkeys(_SURFACE, _list(_TEXT)),
    defaults=_object((), **_GIVEN, replies=_REPLIES),
    scenarios=_list(_SCENARIO, 1),
)


@dataclass(frozen=True)
class Finding:
    """One part of a contract, and how the bundle breaks it, if it does."""

    name: str
    problems: list[str]


async def test_bundle(loaded: Loaded) -> AsyncIterator[Finding]:
    """The scenarios run in a store of their own, with scripted replies and pages: no model or network is reached."""
    contract, program = _read_contract(loaded), loaded.program
    root = program.root
    actual = {"inputs": root.inputs, "outputs": root.outputs, "interfaces": root.interfaces, "tools": program.tools}
    for key, names in actual.items():
        problems = [f'"{name}" is missing' for name in contract[key] if name not in names]
        yield Finding(
            key, problems + [f'"{name}" is not in the contract' for name in names if name not in contract[key]]
        )
    with tempfile.TemporaryDirectory() as folder:
        async with Engine(home=Path(folder, "home"), tools=None) as engine:
            host = engine.host = ScriptedHost(engine.settings, engine.store)
            for number, own in enumerate(contract["scenarios"]):
                scenario = _with_defaults(own, contract.get("defaults", {}))
                yield Finding(own["name"], await _play(scenario, loaded, engine, host, Path(folder, str(number))))


def _read_contract(loaded: Loaded) -> dict[str, Any]:
    name = contract_file(loaded.bundle.id)
    if loaded.bundle.contract is None:
        raise UsageError(f"{loaded.bundle.name} has no contract; write {name} in the flow's folder")
    files = Files.in_memory({name: loaded.bundle.contract}, "")
    try:
        contract: dict[str, Any] = files.json(name)
    except Unparsed:
        raise InvalidFlow(files.faults) from None
    except BadFile as error:
        raise UsageError(str(error)) from None
    if problems := [*map(str, files.faults), *(f"{name}: {problem}" for problem in violations(contract, CONTRACT))]:
        raise UsageError("\n".join(problems))
    return contract


def _with_defaults(scenario: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Inputs and replies are added to the defaults. Documents and pages take their place."""
    merged = defaults | scenario
    for key in ("inputs", "replies"):
        if merged.get(key) is not None:
            merged[key] = defaults.get(key, {}) | merged[key]
    return merged


async def _play(
    scenario: dict[str, Any], loaded: Loaded, engine: Engine, host: ScriptedHost, folder: Path
) -> list[str]:
    program, replies = loaded.program, scenario.get("replies")
    try:
        script = Script(
            replies and {find_node(program, node): each for node, each in replies.items()}, scenario.get("pages", {})
        )
        counts = {find_node(program, node): count for node, count in scenario.get("calls", {}).items()}
        docs = _write_documents(scenario.get("documents", {}), folder / "documents")
    except (UsageError, BadFile, OSError) as error:
        return [f"the scenario is wrong: {error}"]
    host.play(script)
    try:
        result = await engine.run(loaded, scenario.get("inputs"), docs=docs, out=folder / "out")
        for answer in scenario.get("answers", ()):
            result = await (await engine.resume(result.run_id, answer)).result()
    except UsageError as refusal:
        return [] if scenario.get("fails") and scenario["fails"] in str(refusal) else [f"it was refused: {refusal}"]
    if (
        result.status != ("failed" if "fails" in scenario else "completed")
        or scenario.get("fails", "") not in result.error
    ):
        return [f"the run ended as {result.status}" + (f": {result.error}" if result.error else "")]
    made = {node: len(script.requests.get(node, ())) for node in counts}
    problems = [
        f"{node} made {made[node]} model calls, not {count}" for node, count in counts.items() if made[node] != count
    ]
    problems += _check_files(
        scenario.get("files"), [path.relative_to(folder / "out").as_posix() for path in result.files]
    )
    facts = _Facts(host.sandbox, result, script, program)
    return problems + [problem for text in scenario.get("expect", ()) if (problem := await facts.doubt(text))]


def _write_documents(documents: dict[str, str], folder: Path) -> list[Path]:
    for name, text in documents.items():
        path = folder / check_name(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return [folder] if documents else []


def _check_files(patterns: list[str] | None, written: list[str]) -> Iterator[str]:
    if patterns is not None:
        yield from (f"no file is like {each}" for each in patterns if not any(fnmatch(name, each) for name in written))
        yield from (f"{name} was not expected" for name in written if not any(fnmatch(name, each) for each in patterns))


class _Facts:
    """What a scenario's expectations can read."""

    def __init__(self, sandbox: Sandbox, result: Result, script: Script, program: Program) -> None:
        self.sandbox = sandbox
        requests: dict[str, list[Any]] = {node.id: [] for node in program.nodes()}
        for node, seen in script.requests.items():
            requests[node.rpartition("/")[2]] += seen
        self._names = {"outputs": result.outputs, "warnings": result.warnings, "requests": requests}

    def lookup(self, name: str) -> Any:
        return self._names[name]

    def hold(self, maker: object, size: int) -> None:
        """An expectation's value is not kept."""

    async def doubt(self, expectation: str) -> str:
        faults: list[str] = []
        value = parse_text(expectation, Where(""), self._names, lambda _, fault: faults.append(fault))
        try:
            holds = None if faults else await value.evaluate(self)
        except NodeError as error:
            faults.append(str(error))
        # Only true itself passes, or a text that lacks its braces would.
        return f"{expectation}: {faults[0]}" if faults else "" if holds is True else f"{expectation} is not true"
