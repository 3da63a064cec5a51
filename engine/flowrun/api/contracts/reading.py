"""Reads a bundle's contract."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flowrun.bundle.bundle import Bundle, contract_file
from flowrun.errors import InvalidFlow, UsageError
from flowrun.flow.files import BadFile, Files, Unparsed
from flowrun.flow.schemas import violations

Contract = dict[str, Any]
Scenario = dict[str, Any]

_SCHEMA = json.loads(Path(__file__).with_name("contract.schema.json").read_bytes())


def read_contract(bundle: Bundle) -> Contract:
    name = contract_file(bundle.id)
    if bundle.contract is None:
        raise UsageError(f"{bundle.name} has no contract; write {name} in the flow's folder")
    files = Files.in_memory({name: bundle.contract}, "")
    try:
        contract: Contract = files.json(name)
    except Unparsed:
        raise InvalidFlow(files.faults) from None
    except BadFile as error:
        raise UsageError(str(error)) from None
    if problems := [*map(str, files.faults), *(f"{name}: {problem}" for problem in violations(contract, _SCHEMA))]:
        raise UsageError("\n".join(problems))
    return contract


def scenarios_of(contract: Contract) -> Iterator[Scenario]:
    """A scenario's inputs and replies are added to the defaults. Its documents and pages take their place."""
    defaults = contract.get("defaults", {})
    for own in contract["scenarios"]:
        scenario = defaults | own
        for key in ("inputs", "replies"):
            if scenario.get(key) is not None:
                scenario[key] = defaults.get(key, {}) | scenario[key]
        yield scenario
