"""`flowrun FLOW`: a command made from the flow's inputs."""

import json
import sys
from typing import Any

import click

from flowrun import Engine, UsageError
from flowrun.api.catalog import Loaded
from flowrun.cli.attend import attend
from flowrun.cli.runs import AS_JSON, MAX_COST, MAX_TOKENS
from flowrun.cli.terminal import inert, parse_json, with_engine
from flowrun.errors import suggest
from flowrun.flow.model import Flow

_REQUEST_INPUTS = ("request", "prompt")
_MAX_PIPED = 32 * 2**20


def _run_options() -> list[click.Option]:
    def option(*names: str, **details: Any) -> click.Option:
        return click.Option(names, **details)

    return [
        option("--docs", multiple=True, metavar="PATH", help="A folder or file to read. Without --search, no web."),
        option("--search", multiple=True, metavar="BACKEND", help="ddgs, searxng, tavily, brave, wikipedia, …"),
        option("--allow-domain", "allow_domains", multiple=True, metavar="DOMAIN", help="Read only these sites."),
        option("--block-domain", "block_domains", multiple=True, metavar="DOMAIN", help="Never read these sites."),
        option("--since", metavar="DATE", help="Leave out pages dated before this, such as 2026-01-31."),
        option("--until", metavar="DATE", help="Leave out pages dated after this."),
        option("--out", metavar="DIR", help="The folder to write into.  [default: the current one]"),
        option("--max-tokens", **MAX_TOKENS),
        option("--max-cost", **MAX_COST),
        option("--from", "from_run", metavar="RUN", help="Start from an earlier run's evidence."),
        option("--reuse", metavar="RUN", help="Take an earlier run's result for each call that is unchanged."),
        option("--review", multiple=True, metavar="NODE", help="Pause after this node, to edit its output."),
        option("--inputs", "json_inputs", metavar="JSON", help="Any of the inputs, as an object or @FILE."),
        option("--json", "as_json", **AS_JSON),
    ]


def command_for(name: str, commands: list[str]) -> click.Command:
    async def load(engine: Engine) -> Loaded:
        try:
            return await engine.load(name)
        except UsageError as error:
            if not str(error).startswith("no flow") or "@" in name:
                raise
            known = [*dict.fromkeys(listing.id for listing in await engine.bundles()), *commands]
            raise UsageError(f'no flow or command "{name}"; {suggest(name, known)}') from None

    loaded = with_engine(load)
    flow, run_options = loaded.program.root, _run_options()
    taken = {flag for option in run_options for flag in option.opts} | {"--help"}
    # An input whose name is one of flowrun's own options is given through --inputs.
    names = [each for each in flow.inputs if _flag(each) not in taken and each.replace("-", "_").isidentifier()]
    own = [_input_option(f"input_{index}", each, flow.inputs[each]) for index, each in enumerate(names)]
    models = [
        click.Option([f"--{each}"], help=f"The {each} to use.") for each in ("provider", "model") if each not in names
    ]

    def callback(words: tuple[str, ...], json_inputs: str | None, as_json: bool, **options: Any) -> None:
        inputs = parse_json(json_inputs, "--inputs") if json_inputs else {}
        if not isinstance(inputs, dict):
            raise UsageError('--inputs must be a JSON object, such as {"request": "…"}')
        for index, each in enumerate(names):
            if (typed := options.pop(f"input_{index}")) is not None:
                inputs[each] = _read_value(typed, flow.inputs[each])
        _add_request(flow, inputs, " ".join(words) if words else None)
        attend(lambda engine: engine.start(loaded, inputs, **options), as_json)

    request = click.Argument(["words"], nargs=-1, metavar="[REQUEST]")
    return click.Command(
        name, params=[request, *own, *models, *run_options], callback=callback, help=inert(flow.description)
    )


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _input_option(key: str, name: str, schema: dict[str, Any]) -> click.Option:
    choices, default = schema.get("enum"), schema.get("default")
    metavar = (
        "|".join(map(str, choices)) if choices else str(schema.get("type", "value")).replace("string", "text").upper()
    )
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
            inputs[name] = sys.stdin.buffer.read(_MAX_PIPED).decode("utf-8-sig", "surrogateescape").strip()
