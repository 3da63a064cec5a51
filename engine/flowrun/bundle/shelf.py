"""Where bundles are kept and found. One name never stands for two sets of bytes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from flowrun.bundle.bundle import MANIFEST, SOURCE, Bundle
from flowrun.disk import publish
from flowrun.errors import UsageError
from flowrun.flow.files import BadFile, check_name
from flowrun.hints import suggest
from flowrun.store import Store

_IN_WHEEL = Path(__file__).parent / "shipped"
SHIPPED = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "bundles"


@dataclass(frozen=True)
class Listing:
    id: str
    version: str
    sha256: str
    shipped: bool

    @property
    def name(self) -> str:
        return f"{self.id}@{self.version}"


def version_order(version: str) -> tuple[object, ...]:
    """1.10.0 comes after 1.9.0, and 1.0.0-rc.1 before 1.0.0."""
    release, _, early = version.partition("-")

    def parts(text: str) -> list[tuple[bool, int | str]]:
        return [(False, int(part)) if part.isdigit() else (True, part) for part in text.split(".")]

    return release[:1].isdigit(), parts(release), not early, parts(early)


def shipped() -> Iterator[Listing]:
    for line in (SHIPPED / "SHA256SUMS").read_text().splitlines():
        sha256, file = line.split()
        bundle_id, version = file.removesuffix(".flow").split("@")
        yield Listing(bundle_id, version, sha256, shipped=True)


class Shelf:
    """The bundles that come with flowrun, and those installed in its store."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def listings(self) -> list[Listing]:
        installed = [Listing(*row, shipped=False) for row in await self._store.bundles()]
        by_name = {listing.name: listing for listing in (*shipped(), *installed)}
        return sorted(by_name.values(), key=lambda listing: (listing.id, version_order(listing.version)))

    async def find(self, name: str) -> Listing:
        """By `id` (its latest release), `id@version`, or a sha256 or its first twelve or more digits."""
        listings = await self.listings()
        found = [listing for listing in listings if name in (listing.id, listing.name)]
        if not found and re.fullmatch(r"(sha256:)?[0-9a-f]{12,64}", name.lower()):
            found = [listing for listing in listings if listing.sha256.startswith(name.lower().removeprefix("sha256:"))]
            if len({listing.sha256 for listing in found}) > 1:
                raise UsageError(f"{name} starts the sha256 of several bundles; give more digits")
        if not found:
            known = [listing.name if "@" in name else listing.id for listing in listings]
            raise UnknownFlow(f'no flow "{name}"; {suggest(name, known)}')
        return ([listing for listing in found if "-" not in listing.version] or found)[-1]

    async def open(self, listing: Listing) -> Bundle:
        if not listing.shipped:
            return Bundle.open(await self._store.blob(listing.sha256), listing.name)
        bundle = Bundle.read(SHIPPED / f"{listing.name}.flow")
        if bundle.sha256 != listing.sha256:
            raise UsageError(f"{listing.name} is not the file that came with flowrun; install flowrun again")
        return bundle

    async def check_name_is_free(self, bundle: Bundle) -> None:
        for listing in await self.listings():
            if listing.name == bundle.name and listing.sha256 != bundle.sha256:
                raise VersionTaken(bundle, "is already installed")

    async def install(self, bundle: Bundle) -> None:
        await self.check_name_is_free(bundle)
        if await self._store.install(bundle.id, bundle.version, bundle.data) != bundle.sha256:
            raise VersionTaken(bundle, "is already installed")


class UnknownFlow(UsageError):
    """No bundle has that name."""


class VersionTaken(UsageError):
    def __init__(self, bundle: Bundle, where: str) -> None:
        super().__init__(f'{bundle.name} {where} with other content, and a version never changes; raise its "version"')


def save_bundle(bundle: Bundle, folder: Path) -> Path:
    path = folder / f"{bundle.name}.flow"
    try:
        publish(path, bundle.data)
    except FileExistsError:
        raise VersionTaken(bundle, f"is already in {folder}") from None
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    return path


def unpack_bundle(bundle: Bundle, folder: Path, extras: dict[str, bytes]) -> Path:
    """Write a bundle's source, over no file that differs. Returns the file of its entry point."""
    try:
        # From source, a subflow is found by its id.
        names = {file: check_name(f"{name}.json") for name, file in bundle.flows.items() if bundle.format == "1"}
    except BadFile as error:
        raise UsageError(f"{bundle.name} cannot be unpacked: {error}") from None
    files = {
        names.get(name, name.removeprefix(SOURCE)): data for name, data in bundle.files.items() if name != MANIFEST
    }
    targets = {folder / name: data for name, data in (extras | files).items()}
    if len(files) < len(bundle.files) - 1:
        raise UsageError(f"{bundle.name} cannot be unpacked: two of its files would get the same name")
    try:
        for path, data in targets.items():
            if not path.resolve().is_relative_to(folder.resolve()):
                raise UsageError(f"{path} would lead out of {folder}; unpack into an empty folder")
            if path.exists() and not (path.is_file() and path.read_bytes() == data):
                raise UsageError(f"{path} exists and differs, so nothing was written; unpack into an empty folder")
        for path, data in targets.items():
            publish(path, data)
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}") from None
    entry = bundle.flows[bundle.entrypoints[0]["flow_id"]]
    return folder / names.get(entry, entry.removeprefix(SOURCE))
