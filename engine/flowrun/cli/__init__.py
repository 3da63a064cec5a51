"""The command line. Commands import the engine only when they run, so that `--help` is quick."""

import atexit
import gc
import sys

import click

from flowrun import __version__
from flowrun.cli import checks, flows, history, runs, serving, worker
from flowrun.cli.terminal import EXIT_FAILED, EXIT_USAGE, tell
from flowrun.errors import FlowrunError, InvalidFlow, UsageError


class _Commands(click.Group):
    """A name that is not a command is a flow to run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or cmd_name.startswith("-") or ctx.resilient_parsing:
            return self.commands.get(cmd_name)
        from flowrun.cli.run_flow import command_for

        return command_for(cmd_name, list(self.commands))


@click.group(
    cls=_Commands,
    commands=[command for family in (flows, history, runs, checks, serving, worker) for command in family.COMMANDS],
    subcommand_metavar="FLOW [REQUEST] [--INPUT VALUE]... | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="flowrun")
def flowrun() -> None:
    """Run a flow: an id, id@version, or the path of a .json or .flow file.

    \b
      flowrun deep-research "What does it cost?" --docs ./papers
      flowrun deep-research --help

    Exit status: 0 done, 1 the run failed, 2 bad usage or an invalid flow, 3 waiting for an answer.
    """


def main() -> None:
    gc.set_threshold(500_000, 1, 1)  # imports and runs make many objects and few cycles
    atexit.register(gc.freeze)  # or Python would spend a tenth of a second on looking for them as it exits
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # httpx's own command line, which is slow to import
    try:
        flowrun(prog_name="flowrun")
    except FlowrunError as error:
        tell(str(error) if isinstance(error, InvalidFlow) else f"flowrun: {error}")
        sys.exit(EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED)
