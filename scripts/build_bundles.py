"""Packs flows/ into bundles/. Released versions stay there, since people pin them."""

import sys
from pathlib import Path

from flowrun import UsageError
from flowrun.api.catalog import load_path
from flowrun.bundle import Bundle, save_bundle

ROOT = Path(__file__).parents[1]
FLOWS, BUNDLES = ROOT / "flows", ROOT / "bundles"
SUMS = BUNDLES / "SHA256SUMS"


def sums() -> bytes:
    return "".join(f"{Bundle.read(path).sha256}  {path.name}\n" for path in sorted(BUNDLES.glob("*.flow"))).encode()


def main(only_check: bool) -> None:
    bundles = [load_path(FLOWS / contract.name).bundle for contract in sorted(FLOWS.glob("contracts/*.json"))]
    if only_check:
        listed = SUMS.read_bytes()
        if listed != sums() or not all(bundle.sha256.encode() in listed for bundle in bundles):
            raise UsageError("bundles/ is not what flows/ packs to; run scripts/build-bundles")
        return
    for bundle in bundles:
        print(save_bundle(bundle, BUNDLES).relative_to(ROOT))
    SUMS.write_bytes(sums())


if __name__ == "__main__":
    try:
        main(only_check=sys.argv[1:] == ["--check"])
    except UsageError as error:
        sys.exit(str(error))
