"""Commands on flows and bundles."""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowrun.cli import shared
from flowrun.cli.terminal import EXIT_USAGE, count, show, show_json, show_table, tell, with_engine
from flowrun.errors import InvalidFlow, UsageError

if TYPE_CHECKING:
    from flowrun import Engine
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
@click.option("--subflows", is_flag=True, help="Draw each subflow inside the node that calls it.")
@click.option("--svg", metavar="FILE", help="Write an SVG here, or with - to standard output.")
def graph(flow: str, subflows: bool, svg: str | None) -> None:
    """Draw a flow, as Mermaid or as SVG."""
    from flowrun.flow.graph import outline, to_mermaid, to_svg

    drawing = outline(load(flow).program, subflows)
    if svg is None or svg == "-":
        show(to_svg(drawing).rstrip() if svg else to_mermaid(drawing))
    elif not svg.lower().endswith(".svg"):  # which also keeps a slip from writing over a flow
        raise UsageError(f'--svg {svg}: give a name that ends in ".svg"')
    else:
        try:
            Path(svg).write_bytes(to_svg(drawing).encode())
        except OSError as error:
            raise UsageError(f"cannot write {svg}: {error.strerror}") from None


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
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def unpack(flow: str, folder: Path) -> None:
    """Write a bundle's source into a folder, to edit it and run it from there."""
    from flowrun.api import catalog
    from flowrun.bundle import Bundle

    # A bundle that does not validate here can still be unpacked, to be read or mended.
    bundle = Bundle.read(Path(flow).expanduser()) if flow.lower().endswith(".flow") else load(flow).bundle
    entry = shlex.quote(str(catalog.unpack(bundle, folder)))
    show(f"Unpacked {bundle.name} into {folder}. Edit it there, then:")
    show(f"  flowrun validate {entry}\n  flowrun {entry}")


@click.command()
@click.argument("flow")
def install(flow: str) -> None:
    """Install a bundle or a flow's source, to run it by its id."""

    async def work(engine: "Engine") -> None:
        bundle = await engine.install(flow)
        show(f"Installed {bundle.name} (sha256 {bundle.sha256[:12]})")
        if sum(listing.id == bundle.id for listing in await engine.bundles()) > 1:
            show(f"`flowrun {bundle.id}` runs {(await engine.shelf.find(bundle.id)).name}")

    with_engine(work)


@click.command()
@shared.as_json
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


COMMANDS = [validate, graph, pack, unpack, install, bundles]
