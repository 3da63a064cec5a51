"""Checks what flowrun depends on, and gives the remedy for each thing that is wrong."""

import asyncio
from collections.abc import Awaitable
from typing import NamedTuple

from flowrun.api.engine import Engine
from flowrun.api.host import DEFAULT_SEARCH
from flowrun.errors import FlowrunError, NodeError
from flowrun.export import diagnose
from flowrun.nodes.asking import HOW_TO_SET_A_MODEL


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str  # what was found, or the remedy


async def examine(engine: Engine) -> list[Check]:
    """It spends no tokens. It makes one search on each backend that the settings name."""
    backends = engine.settings.search or DEFAULT_SEARCH
    checks = {"Store": _store(engine), "Sandbox": _sandbox(engine), "Model": _model(engine)}
    checks |= {f"Search ({backend})": _search(engine, backend) for backend in backends}
    found = await asyncio.gather(*(_attempt(name, check) for name, check in checks.items()))
    return [*found, *(Check(*each) for each in await diagnose(engine.host.workers))]


async def _attempt(name: str, check: Awaitable[str]) -> Check:
    try:
        return Check(name, True, await check)
    except FlowrunError as error:
        return Check(name, False, str(error))


async def _store(engine: Engine) -> str:
    await engine.store.put_blob(b"")
    return "PostgreSQL" if engine.settings.database_url else str(engine.settings.home)


async def _sandbox(engine: Engine) -> str:
    await engine.host.sandbox.run("1 + 1", {})
    return "runs Python"


async def _model(engine: Engine) -> str:
    choice = engine.host.models.choose()
    if choice is None:
        return f"none, so research gives an evidence brief; for a written report, {HOW_TO_SET_A_MODEL}"
    return await engine.host.models.check(choice)


async def _search(engine: Engine, backend: str) -> str:
    web = engine.host.web
    if not (await web.search("water", web.check([backend]), 3)).hits:
        raise NodeError("it found nothing for a common word; try another backend with FLOWRUN_SEARCH")
    return "answers"
