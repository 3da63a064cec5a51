"""One journalled call to a model, for every node that makes one."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from flowrun.errors import UsageError
from flowrun.evidence.source import Passage
from flowrun.flow.declare import Exit
from flowrun.models import (
    LEFT_OUT,
    Allowance,
    Choice,
    Item,
    Material,
    ModelError,
    ModelHalt,
    Models,
    Reply,
    Request,
    ToolCall,
    Usage,
)
from flowrun.run.budget import Limit
from flowrun.run.interpreter import Step
from flowrun.run.journal import digest
from flowrun.store import Entry

HOW_TO_SET_A_MODEL = "name one with --provider and --model, or set FLOWRUN_PROVIDER and FLOWRUN_MODEL"


@dataclass
class ModelAccess:
    """The model that the user chose for a run. A flow cannot reach any that the user did not name."""

    models: Models
    choice: Choice | None
    named: Collection[str] = ()  # other models of the same provider that the user's inputs name

    async def complete(self, step: Step, choice: Choice, request: Request, allowance: Allowance) -> Reply:
        def streamed(characters: int) -> None:
            step.attempt.events.emit("streaming", place=step.place, characters=characters)

        return await self.models.complete(choice, request, allowance, streamed)


async def choose_model(step: Step, provider: str = "", model: str = "") -> Choice | None:
    access = step.use(ModelAccess)
    default: Choice | None = step.scope.context.get("model", access.choice)
    if default is None or access.choice is None or not (provider.strip() or model.strip()):
        return default
    wanted = Choice(provider.strip().lower() or default.provider, model.strip() or default.model)
    if wanted.provider == default.provider and wanted.model in (access.choice.model, *access.named):
        return wanted
    await step.warn(
        f"The flow asks for {wanted.provider} {wanted.model}, which you did not name; {default.model} is used."
    )
    return default


def without_model(step: Step) -> Exit:
    if "no_model" not in step.node.exits:
        raise UsageError(f'"{step.attempt.program.root.id}" needs a model; {HOW_TO_SET_A_MODEL}')
    return Exit("no_model")


def show_passages(passages: Iterable[Passage]) -> Material:
    def item(passage: Passage) -> Item:
        lines = (passage.where and f"({passage.where})", passage.span.table_header, passage.text)
        origin = ", ".join(filter(None, (passage.location, passage.published[:10])))
        return Item("\n".join(filter(None, lines)), passage.id, f"{passage.title} ({origin})")

    return Material("passages", tuple(map(item, passages)))


def show_texts(name: str, texts: Sequence[str]) -> Material:
    return Material(name, tuple(Item(text) for text in texts if text))


async def ask_model(step: Step, choice: Choice, request: Request) -> Reply:
    return _reply(await _call(step, choice, request, is_vital=True))


async def try_model(step: Step, choice: Choice, request: Request, loss: str) -> Reply | None:
    """For a call that the node can do without. Its failure is recorded, so a resumed run does without it too."""
    result = await _call(step, choice, request, is_vital=False)
    if "error" in result:
        await step.warn(f"{step.origin}: a model call failed: {result['error']}", loss)
        return None
    return _reply(result)


async def _call(step: Step, choice: Choice, request: Request, is_vital: bool) -> dict[str, Any]:
    if request.reasoning is None:
        request = replace(request, reasoning=step.scope.context.get("reasoning"))

    async def call() -> dict[str, Any]:
        with step.attempt.budget.allow(step.scope.limit or Limit(), step.scope.width) as allowance:
            try:
                return asdict(await step.use(ModelAccess).complete(step, choice, request, Allowance(*allowance)))
            except (ModelError, ModelHalt) as error:
                if error.usage.input_tokens:  # a failed call will be made again, but what it cost still counts
                    label = f"a failed call to {choice.model}"
                    await step.record(Entry("", "loss", step.origin, label, "", None, usage=asdict(error.usage)))
                if is_vital or isinstance(error, ModelHalt):
                    raise
                return {"error": str(error), "warnings": []}

    recorded = _for_journal(choice, request)
    result: dict[str, Any] = await step.effect("model", recorded, call, label=choice.model, reusable=True)
    for warning in result["warnings"]:
        await step.warn(f"{step.origin}: {warning}", "cut_to_fit" if is_about_fitting(warning) else "mended_replies")
    return result


def is_about_fitting(warning: str) -> bool:
    return warning.startswith(LEFT_OUT.partition("{")[0])


def _reply(result: dict[str, Any]) -> Reply:
    calls = tuple(ToolCall(**call) for call in result["tool_calls"])
    return Reply(**{**result, "tool_calls": calls, "usage": Usage(**result["usage"])})


def _for_journal(choice: Choice, request: Request) -> dict[str, Any]:
    """The request before any fitting. Passages are stored already, so their ids and one hash stand for them."""

    def brief(material: Material) -> dict[str, Any]:
        whole = digest([(item.id, item.origin, item.text) for item in material.items])
        return {"name": material.name, "items": [item.id or item.text for item in material.items], "sha256": whole}

    messages = [
        {**asdict(replace(message, material=())), "material": [brief(material) for material in message.material]}
        for message in request.messages
    ]
    return {**asdict(choice), **asdict(replace(request, messages=())), "messages": messages}
