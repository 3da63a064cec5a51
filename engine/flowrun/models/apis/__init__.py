"""The wire formats. Each turns a `Prompt` into a request body, and the server's events into a `Completion`."""

from flowrun.models.apis.anthropic import Messages
from flowrun.models.apis.base import Api
from flowrun.models.apis.openai import ChatCompletions

APIS: dict[str, Api] = {"openai": ChatCompletions(), "anthropic": Messages()}
