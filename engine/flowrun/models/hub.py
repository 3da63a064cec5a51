"""The one entry to models. What it needs in order to call one is imported on first use."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from flowrun.models import providers
from flowrun.models.prices import find_price
from flowrun.models.providers import Choice
from flowrun.models.request import Allowance, Reply, Request

if TYPE_CHECKING:
    from flowrun.models.link import Link
    from flowrun.models.profile import Profile
    from flowrun.settings import Settings

UNLIMITED = Allowance()


class Models:
    """Connections, and what has been learnt of each model, shared by all the runs on one event loop."""

    def __init__(self, settings: "Settings") -> None:
        self._settings = settings
        self._links: dict[str, Link] = {}
        self._profiles: dict[Choice, Profile] = {}

    def choose(self, provider: str = "", model: str = "") -> Choice | None:
        """The model to use, with the settings filling in blanks; None if the user named none."""
        choice = providers.choose(self._settings, provider, model)
        if choice:
            providers.locate(self._settings, choice.provider)
        return choice

    async def check(self, choice: Choice) -> str:
        """Describe the model, or say why it cannot be used. Spends no tokens."""
        return await self._profile(choice).check()

    def priced(self, choice: Choice) -> bool:
        return find_price(providers.locate(self._settings, choice.provider), choice.model) is not None

    async def complete(
        self,
        choice: Choice,
        request: Request,
        allowance: Allowance = UNLIMITED,
        on_progress: Callable[[int], None] | None = None,
    ) -> Reply:
        """Ask the model. `on_progress` is told how many characters have been streamed so far."""
        from flowrun.models.call import Call

        profile = self._profile(choice)
        await profile.prepare()
        return await Call(profile, request, allowance, on_progress).run()

    async def aclose(self) -> None:
        links, self._links, self._profiles = self._links, {}, {}
        for link in links.values():
            await link.aclose()

    def _profile(self, choice: Choice) -> "Profile":
        from flowrun.models.link import Link
        from flowrun.models.profile import Profile

        settings = self._settings
        if choice.provider not in self._links:
            endpoint = providers.locate(settings, choice.provider)
            self._links[choice.provider] = Link(endpoint, settings.model_timeout, settings.model_concurrency)
        if choice not in self._profiles:
            self._profiles[choice] = Profile(self._links[choice.provider], choice, settings.context_window)
        return self._profiles[choice]
