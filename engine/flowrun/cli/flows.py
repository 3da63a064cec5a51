"""Commands on flows and bundles."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowrun.cli.runs import AS_JSON
from flowrun.cli.terminal import EXIT_USAGE, count, show, show_json, show_table, tell, with_engine
from flowrun.errors import InvalidFlow

if TYPE_CHECKING:
    from flowrun.api.catalog import Loaded


def load(flow: str) -> "Loaded":
    from flowrun.api.catalog import is_path, load_path

    return load_path(Path(flow)) if is_path(flow) else with_engine(lambda engine: engine.load(flow))


@click.command()
@click.argument("flows", nargs=-1, required=True, metavar="FLOW...")
def validate(flows: tuple[str, ...]) -> None:
    """Report every fault in a flow and its subflows."""
    faults = set()
    for flow in flows:
        try:
            program = load(flow).program
        except InvalidFlow as invalid:
            faults.update(invalid.faults)
        else:
            show(f"{flow} is valid: {count(len(program.flows), 'flow')}, {count(len(list(program.nodes())), 'node')}")
    if faults:
        tell(f"{InvalidFlow(list(faults))}\n{count(len(faults), 'fault')}")
        sys.exit(EXIT_USAGE)


@click.command()
@click.argument("flow")
@click.option("--out", default=".", metavar="DIR", help="The folder to write ID@VERSION.flow into.")
def pack(flow: str, out: str) -> None:
    """Pack a flow and all that it needs into a bundle."""
    loaded = load(flow)
    path = with_engine(lambda engine: engine.pack(loaded, out))
    show(f"{loaded.bundle.sha256}  {path}")


@click.command()
@click.argument("flow")
def install(flow: str) -> None:
    """Install a bundle or a flow's source, to run it by its id."""
    bundle = with_engine(lambda engine: engine.install(flow))
    show(f"Installed {bundle.name} (sha256 {bundle.sha256[:12]})")


@click.command()
@click.option("--json", "as_json", **AS_JSON)
def bundles(as_json: bool) -> None:
    """List the bundles that can be run by their id."""
    listings = with_engine(lambda engine: engine.bundles())
    if as_json:
        show_json([asdict(listing) for listing in listings])
    else:
        rows = [
            (each.id, each.version, each.sha256[:12], "built in" if each.shipped else "installed") for each in listings
        ]
        show_table(("ID", "VERSION", "SHA256", "FROM"), rows)


COMMANDS = [validate, pack, install, bundles]
