import pytest

from flowrun.models import Allowance, Message, Models, Request
from flowrun.settings import Settings
from support.model import model_calls, scripted


class Rig:
    """A `Models` that is pointed at a loopback server."""

    def __init__(self, server, settings):
        self.server = server
        self.models = Models(Settings(**{"base_url": server.url + "/v1", "model": "small", **settings}))
        self.choice = self.models.choose()

    @property
    def calls(self):
        return model_calls(self.server)

    async def check(self):
        return await self.models.check(self.choice)

    async def ask(self, text="Question?", *material, messages=(), allowance=None, on_progress=None, **request):
        request = Request((Message("user", text, material), *messages), **request)
        return await self.models.complete(self.choice, request, allowance or Allowance(), on_progress)


@pytest.fixture
async def rig(serve, anyio_backend):
    """`rig(respond)` or `rig(reply, reply, ...)` for a scripted model; `rig(handler=...)` for a whole server."""
    rigs = []

    def start(*replies, handler=None, **settings):
        queue = list(replies)

        def respond(call):
            reply = queue.pop(0) if len(queue) > 1 else queue[0]
            return reply(call) if callable(reply) else reply

        rigs.append(Rig(serve(handler or scripted(respond)), settings))
        return rigs[-1]

    yield start
    for each in rigs:
        await each.models.aclose()
