"""`flowrun FLOW`: a command made from the flow's inputs."""

import json
import sys
from typing import Any

import click

from flowrun import Engine, UsageError
from flowrun.api.catalog import Loaded
from flowrun.bundle.shelf import UnknownFlow
from flowrun.cli import shared
from flowrun.cli.attend import attend
from flowrun.cli.terminal import inert, parse_json, with_engine
from flowrun.flow.data import MAX_VALUE_SIZE
from flowrun.flow.model import Flow
from flowrun.hints import suggest

_REQUEST_INPUTS = ("request", "prompt")
_MODEL_OPTIONS = ("provider", "model")


@click.command()
@click.option("--docs", multiple=True, metavar="PATH", help="A folder or file to read. Without --search, no web.")
@click.option("--search", multiple=True, metavar="BACKEND", help="ddgs, searxng, tavily, brave, wikipedia, …")
@click.option("--allow-domain", "allow_domains", multiple=True, metavar="DOMAIN", help="Read only these sites.")
@click.option("--block-domain", "block_domains", multiple=True, metavar="DOMAIN", help="Never read these sites.")
@click.option("--since", metavar="DATE", help="Leave out pages dated before this, such as 2026-01-31.")
@click.option("--until", metavar="DATE", help="Leave out pages dated after this.")
@click.option("--out", metavar="DIR", help="The folder to write into.  [default: the current one]")
@shared.max_tokens
@shared.max_cost
@click.option("--from", "from_run", metavar="RUN", help="Start from an earlier run's evidence.")
@click.option("--reuse", metavar="RUN", help="Take an earlier run's result for each call that is unchanged.")
@click.option("--review", multiple=True, metavar="NODE", help="Pause after this node, to edit its output.")
@click.option("--inputs", "json_inputs", metavar="JSON", help="Any of the inputs, as an object or @FILE.")
@shared.as_json
def _any_flow() -> None:
    """Holds the options that every flow takes."""


def command_for(name: str, commands: list[str]) -> click.Command:
    loaded = with_engine(lambda engine: _load(engine, name, commands))
    flow, taken = loaded.program.root, {"--help", *(flag for option in _any_flow.params for flag in option.opts)}
    # An input whose name is one of flowrun's own options is given through --inputs.
    names = [each for each in flow.inputs if _flag(each) not in taken and each.replace("-", "_").isidentifier()]
    by_parameter = {f"input_{index}": each for index, each in enumerate(names)}

    def run(words: tuple[str, ...], json_inputs: str | None, as_json: bool, **options: Any) -> None:
        inputs = parse_json(json_inputs, "--inputs") if json_inputs else {}
        if not isinstance(inputs, dict):
            raise UsageError('--inputs must be a JSON object, such as {"request": "…"}')
        for parameter, each in by_parameter.items():
            if (typed := options.pop(parameter)) is not None:
                inputs[each] = _read_value(typed, flow.inputs[each])
        _add_request(flow, inputs, " ".join(words) if words else None)
        attend(lambda engine: engine.start(loaded, inputs, **options), as_json)

    parameters = [
        click.Argument(["words"], nargs=-1, metavar="[REQUEST]"),
        *(_input_option(parameter, each, flow.inputs[each]) for parameter, each in by_parameter.items()),
        *(click.Option([_flag(each)], help=f"The {each} to use.") for each in _MODEL_OPTIONS if each not in names),
        *_any_flow.params,
    ]
    return click.Command(name, params=parameters, callback=run, help=inert(flow.description))


async def _load(engine: Engine, name: str, commands: list[str]) -> Loaded:
    try:
        return await engine.load(name)
    except UnknownFlow:
        if "@" in name:
            raise
        known = [*dict.fromkeys(listing.id for listing in await engine.bundles()), *commands]
        raise UsageError(f'no flow or command "{name}"; {suggest(name, known)}') from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _input_option(key: str, name: str, schema: dict[str, Any]) -> click.Option:
    choices, default = schema.get("enum"), schema.get("default")
    kinds = schema.get("type", "value")
    kind = ("|".join(kinds) if isinstance(kinds, list) else kinds).replace("string", "text").upper()
    metavar = "|".join(map(str, choices)) if choices else kind
    shown = default if isinstance(default, str) else json.dumps(default)
    note = "" if default in (None, "") else f"  [default: {shown[:60]}]"
    return click.Option([_flag(name), key], metavar=inert(metavar), help=inert(schema.get("description", "") + note))


def _read_value(typed: str, schema: dict[str, Any]) -> Any:
    """Text stays text where the input takes text; anything else is read as JSON if it can be."""
    if "string" in schema.get("type", ()) or any(isinstance(choice, str) for choice in schema.get("enum", ())):
        return typed
    if schema.get("type") == "boolean":
        return click.BOOL.convert(typed, None, None)
    try:
        return json.loads(typed)
    except (ValueError, RecursionError):
        return typed


def _add_request(flow: Flow, inputs: dict[str, Any], typed: str | None) -> None:
    usual = [name for name in _REQUEST_INPUTS if name in flow.inputs]
    name = next(iter(usual or [each for each in flow.required if flow.inputs[each].get("type") == "string"]), None)
    if typed is not None:
        if name is None or name in inputs:
            problem = f"{_flag(name)} is given too" if name else "this flow takes none; give its inputs as --NAME VALUE"
            raise UsageError(f'there is a request, "{typed[:60]}", but {problem}')
        inputs[name] = typed
    elif name and usual and not any(each in inputs or flow.inputs[each].get("default") for each in usual):
        if sys.stdin.isatty():
            inputs[name] = click.prompt(flow.inputs[name].get("description") or name, prompt_suffix="\n> ", err=True)
        else:
            inputs[name] = _piped_text()


def _piped_text() -> str:
    piped = sys.stdin.buffer.read(MAX_VALUE_SIZE + 1)
    if len(piped) > MAX_VALUE_SIZE:
        raise UsageError(f"standard input has over {MAX_VALUE_SIZE // 2**20} MB; give long texts as files, with --docs")
    return piped.decode("utf-8-sig", "surrogateescape").strip()
