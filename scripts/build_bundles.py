"""Keeps bundles/ equal to what flows/ packs to. A changed flow needs a new version, as anywhere else."""

import sys
from pathlib import Path

from flowrun import UsageError
from flowrun.api.catalog import load_path
from flowrun.bundle import save_bundle

ROOT = Path(__file__).parents[1]
FLOWS, BUNDLES = ROOT / "flows", ROOT / "bundles"


def main(only_check: bool) -> None:
    bundles = [load_path(FLOWS / contract.name).bundle for contract in sorted(FLOWS.glob("contracts/*.json"))]
    wanted = {f"{bundle.name}.flow": bundle.data for bundle in bundles}
    wanted["SHA256SUMS"] = "".join(f"{bundle.sha256}  {bundle.name}.flow\n" for bundle in bundles).encode()
    if only_check:
        present = {path.name: path.read_bytes() for path in BUNDLES.glob("[!.]*")}
        if stale := sorted(name for name in wanted | present if wanted.get(name) != present.get(name)):
            raise UsageError(f"bundles/ is not what flows/ packs to ({', '.join(stale)}); run scripts/build-bundles")
        return
    for bundle in bundles:
        print(save_bundle(bundle, BUNDLES).relative_to(ROOT))
    for path in BUNDLES.glob("*.flow"):
        if path.name not in wanted:
            path.unlink()
    (BUNDLES / "SHA256SUMS").write_bytes(wanted["SHA256SUMS"])


if __name__ == "__main__":
    try:
        main(only_check=sys.argv[1:] == ["--check"])
    except UsageError as error:
        sys.exit(str(error))
