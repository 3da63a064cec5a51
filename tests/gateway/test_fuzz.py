"""schemathesis, on the server's own schema."""

import re
import subprocess
import sys
from pathlib import Path

from support.gateway import Gateway


def test_no_request_gets_a_server_error_or_an_undeclared_shape(home, tmp_path, folders, echo, model):
    with Gateway(home, "--docs", folders / "empty", env=model.env) as gateway:
        gateway.install(echo())
        run = gateway.finish(gateway.start("echo", prompt="x"))
        # Real names take the requests past the 404.
        names = dict.fromkeys(("path.bundle_id", "path.flow_id", "path.model", "body.model"), "echo")
        names |= {"path.run_id": run["run_id"], "path.artifact_id": run["artifacts"][0]["artifact_id"]}
        lines = (f'"{name}" = "{value}"' for name, value in names.items())
        (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{gateway.url}/openapi.json"]
        options = "--seed 1 --max-examples 8 --phases fuzzing --suppress-health-check all --request-timeout 100"
        checks = "not_a_server_error,response_schema_conformance,ignored_auth"
        done = subprocess.run(
            [*command, *options.split(), "--checks", checks, "--header", f"Authorization: Bearer {gateway.token}"],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stdout
        assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 100
        assert "traceback" not in gateway.log
