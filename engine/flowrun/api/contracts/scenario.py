"""Plays one scenario of a contract, and says what it did not find as expected."""

from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from flowrun.api.catalog import Loaded
from flowrun.api.contracts.reading import Scenario
from flowrun.api.contracts.scripting import Script, ScriptedHost
from flowrun.api.engine import Engine
from flowrun.api.options import find_node
from flowrun.api.results import Result
from flowrun.errors import NodeError, UsageError
from flowrun.flow.expressions import parse_text
from flowrun.flow.files import BadFile, Where, check_name
from flowrun.flow.model import Program
from flowrun.flow.sandbox import Sandbox


async def play(scenario: Scenario, loaded: Loaded, engine: Engine, host: ScriptedHost, folder: Path) -> list[str]:
    program, failure, out = loaded.program, scenario.get("fails"), folder / "out"
    try:
        script = Script(_by_node(scenario.get("replies"), program), scenario.get("pages", {}))
        counts = _by_node(scenario.get("calls"), program) or {}
        docs = _write_documents(scenario.get("documents", {}), folder / "documents")
    except (UsageError, BadFile, OSError) as error:
        return [f"the scenario is wrong: {error}"]
    host.play(script)
    try:
        result = await engine.run(loaded, scenario.get("inputs"), docs=docs, out=out)
        for answer in scenario.get("answers", ()):
            result = await (await engine.resume(result.run_id, answer)).result()
    except UsageError as refusal:
        return [] if failure and failure in str(refusal) else [f"it was refused: {refusal}"]
    if not _ended_as_expected(result, failure):
        return [f"the run ended as {result.status}" + (f": {result.error}" if result.error else "")]
    if result.unwritten and "files" in scenario:  # this machine lacks something, so the rest would only mislead
        return result.unwritten
    facts = _Facts(host.sandbox, result, script, program)
    return [
        *_check_calls(counts, script),
        *_check_files(scenario.get("files"), [path.relative_to(out).as_posix() for path in result.files]),
        *[doubt for expectation in scenario.get("expect", ()) if (doubt := await facts.doubt(expectation))],
    ]


def _by_node(named: dict[str, Any] | None, program: Program) -> dict[str, Any] | None:
    return named and {find_node(program, name): value for name, value in named.items()}


def _write_documents(documents: dict[str, str], folder: Path) -> list[Path]:
    for name, text in documents.items():
        path = folder / check_name(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return [folder] if documents else []


def _ended_as_expected(result: Result, failure: str | None) -> bool:
    return result.status == "completed" if failure is None else result.status == "failed" and failure in result.error


def _check_calls(counts: dict[str, int], script: Script) -> Iterator[str]:
    for node, count in counts.items():
        if (made := len(script.requests.get(node, ()))) != count:
            yield f"{node} made {made} model calls, not {count}"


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
        if faults:
            return f"{expectation}: {faults[0]}"
        # Only true itself passes, or a text that lacks its braces would.
        return "" if holds is True else f"{expectation} is not true"
