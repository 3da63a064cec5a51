"""Tests a bundle against the contract that is packed with it."""

import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path

from flowrun.api.catalog import Loaded
from flowrun.api.contracts.reading import Contract, read_contract, scenarios_of
from flowrun.api.contracts.scenario import play
from flowrun.api.contracts.scripting import ScriptedHost
from flowrun.api.engine import Engine
from flowrun.flow.model import Program


@dataclass(frozen=True)
class Finding:
    """One part of a contract, and how the bundle breaks it, if it does."""

    name: str
    problems: list[str]


async def test_bundle(loaded: Loaded) -> AsyncIterator[Finding]:
    """The scenarios run in a store of their own, with scripted replies and pages: no model or network is reached."""
    contract = read_contract(loaded.bundle)
    for finding in _compare_names(contract, loaded.program):
        yield finding
    with tempfile.TemporaryDirectory() as folder:
        async with Engine(home=Path(folder, "home"), tools=None) as engine:
            host = engine.host = ScriptedHost(engine.settings, engine.store)
            for number, scenario in enumerate(scenarios_of(contract)):
                yield Finding(scenario["name"], await play(scenario, loaded, engine, host, Path(folder, str(number))))


def _compare_names(contract: Contract, program: Program) -> Iterator[Finding]:
    root = program.root
    actual = {"inputs": root.inputs, "outputs": root.outputs, "interfaces": root.interfaces, "tools": program.tools}
    for key, names in actual.items():
        missing = [f'"{name}" is missing' for name in contract[key] if name not in names]
        added = [f'"{name}" is not in the contract' for name in names if name not in contract[key]]
        yield Finding(key, missing + added)
