"""Keeps a run that kills its process, as a faulty plug-in or a lack of memory can, from doing so for ever."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from flowrun.store import Store, StoreError

MAX_CRASHES = 5
# A crash counts against every run in the process. From here on they take turns, so only the culprit's count rises.
_CRASHES_OF_A_SUSPECT = 3
_POLL_SECONDS = 0.2


class Crashes:
    """A crash cannot record itself. So an attempt counts as one from its start, until it ends in any other way."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._turn = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def counting(self, run_id: str) -> AsyncIterator[int]:
        """Around an attempt. Gives how many attempts in a row have crashed without recording a step."""
        _, seq = await self._store.progress(run_id)
        key = _key(run_id, seq)
        crashes = int(await self._store.claim(key, "0"))
        async with self._taking_turn(run_id, seq) if crashes >= _CRASHES_OF_A_SUSPECT else contextlib.nullcontext():
            try:
                await self._store.claim(key, str(crashes + 1), replacing=str(crashes))
                yield crashes
            finally:
                with contextlib.suppress(StoreError):
                    await self._store.claim(key, "0", replacing=str(crashes + 1))

    async def forget(self, run_id: str) -> None:
        """For a run that someone resumes. The attempt that they paused may not have ended yet, and is no crash."""
        _, seq = await self._store.progress(run_id)
        key = _key(run_id, seq)
        await self._store.claim(key, "0", replacing=await self._store.claim(key, "0"))

    @contextlib.asynccontextmanager
    async def _taking_turn(self, run_id: str, seq: int) -> AsyncIterator[None]:
        """The next suspect begins once this one has recorded a step, or its attempt has ended."""
        await self._turn.acquire()
        cleared = asyncio.create_task(self._until_past(run_id, seq))
        cleared.add_done_callback(lambda _: self._turn.release())
        try:
            yield
        finally:
            cleared.cancel()

    async def _until_past(self, run_id: str, seq: int) -> None:
        with contextlib.suppress(StoreError):
            while not await self._store.entries(run_id, after=seq, limit=1):
                await asyncio.sleep(_POLL_SECONDS)


def _key(run_id: str, seq: int) -> str:
    """Each step that the run records starts a new count."""
    return f"crashes {run_id} {seq}"
