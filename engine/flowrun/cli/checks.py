"""Commands that check something: a bundle, an exported report, the installation."""

import sys

import click

from flowrun.cli.flows import load
from flowrun.cli.terminal import EXIT_FAILED, count, inert, show, with_engine


def _mark(passed: bool, text: str) -> None:
    click.echo(f"{click.style('ok  ', fg='green') if passed else click.style('FAIL', fg='red')}  {inert(text)}")


@click.command()
@click.argument("bundle")
def test(bundle: str) -> None:
    """Test a bundle, or a flow's source, against its contract."""
    import asyncio

    from flowrun.api.contracts import test_bundle

    loaded, outcomes = load(bundle), list[bool]()

    async def run() -> None:
        async for finding in test_bundle(loaded):
            outcomes.append(not finding.problems)
            _mark(outcomes[-1], "\n        ".join([finding.name, *finding.problems]))

    asyncio.run(run())
    show(f"{loaded.bundle.name}: {outcomes.count(True)} of {len(outcomes)} checks hold")
    sys.exit(0 if all(outcomes) else EXIT_FAILED)


@click.command()
@click.argument("manifest")
def verify(manifest: str) -> None:
    """Check a report's files and quotes, offline, from its .manifest.json."""
    from flowrun.api import reports

    found = with_engine(lambda engine: reports.verify(engine, manifest))
    for problem in found.problems:
        _mark(False, problem)
    if found.files:
        _mark(True, f"{count(found.files, 'file')} with the hash that the manifest gives")
    if found.quotes:
        _mark(True, f"{count(found.quotes, 'quote')} found word for word in the stored sources")
    for note in found.unchecked:
        show(note, fg="yellow")
    sys.exit(0 if found.passed else EXIT_FAILED)


@click.command()
def doctor() -> None:
    """Check the model, search, PDF libraries and fonts."""
    from flowrun.api.doctor import examine

    checks = with_engine(examine)
    width = max(len(check.name) for check in checks)
    for check in checks:
        _mark(check.passed, f"{check.name:<{width}}  {check.detail}")
    sys.exit(0 if all(check.passed for check in checks) else EXIT_FAILED)


COMMANDS = [test, verify, doctor]
