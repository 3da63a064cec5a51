"""deploy/ is checked statically: against the formats' schemas, and against flowrun's own commands and settings."""

import json
import re
import tomllib
from importlib.resources import files
from pathlib import Path

import click
import jsonschema
import kubernetes_validate
import pytest
import yaml

from flowrun.cli import flowrun
from flowrun.settings import Settings

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
COMPOSE = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())
MANIFESTS = [each for path in sorted(ROOT.glob("deploy/kubernetes/*")) for each in yaml.safe_load_all(path.read_text())]
PODS = [each["spec"]["template"] for each in MANIFESTS if each["kind"] == "Deployment"]


def test_the_compose_file_fits_its_specification_and_keeps_keys_with_workers():
    schema = files("check_jsonschema") / "builtin_schemas/vendor/compose-spec.json"
    jsonschema.validate(COMPOSE, json.loads(schema.read_text()))
    services = COMPOSE["services"]
    assert [name for name, each in services.items() if "FLOWRUN_API_KEY" in each.get("environment", ())] == ["worker"]
    assert [port for each in services.values() for port in each.get("ports", ())] == ["127.0.0.1:8080:8080"]


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda each: f"{each['kind']}/{each['metadata']['name']}")
def test_a_manifest_fits_its_schema_and_selects_a_pod(manifest):
    kubernetes_validate.validate(manifest, "1.34", strict=True)
    if selector := manifest.get("spec", {}).get("selector"):
        assert selector.get("matchLabels", selector) in [pod["metadata"]["labels"] for pod in PODS]


def test_every_command_and_setting_exists():
    commands = [json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])]
    commands += [COMPOSE["services"][name]["command"] for name in ("gateway", "worker")]
    commands += [container["args"] for pod in PODS for container in pod["spec"]["containers"]]
    for name, *arguments in commands:
        with flowrun.commands[name].make_context(name, arguments, click.Context(flowrun)) as parsed:
            assert parsed.params.get("port", 8080) == 8080
    named = set(re.findall(r"FLOWRUN_(\w+)", f"{DOCKERFILE} {COMPOSE} {MANIFESTS}"))
    assert {name.lower() for name in named} <= Settings.model_fields.keys()


def test_the_image_is_not_root_and_has_what_it_is_built_from_and_tested_with():
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.MULTILINE) == ["10001:10001"]
    copied = {name for line in re.findall(r"^COPY ([^-].*) \S+$", DOCKERFILE, re.MULTILINE) for name in line.split()}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / name).exists() for name in copied)
    for package in set(re.findall(r"\b(?:libpango|libharfbuzz|fonts-noto)[\w.-]+", (ROOT / ".ci/run").read_text())):
        assert package in DOCKERFILE


def test_the_image_installs_extras_that_exist():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.search(r"\.\[(.*)\]", DOCKERFILE)[1].split(",")) <= extras.keys()
