"""What can be checked of deploy/ with no container engine and no cluster. `make test-deploy` runs these."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml
from first_call import Operator
from support.redis import Redis
from support.weir import BINARY, ROOT, Server

DEPLOY = ROOT / "deploy"
SECRETS = {"WEIR_ADMIN_KEY": "a-long-admin-key-for-tests", "VALKEY_PASSWORD": "a-long-password"}
KUBERNETES_VERSION = "1.33"
ISTIO_API = "istio.io/api@v1.31.4"


def output_of(program, *arguments, **options):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    result = subprocess.run([program, *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def rendered(folder):
    manifests = yaml.safe_load_all(output_of("kubectl", "kustomize", DEPLOY / folder))
    return {(each["kind"], each["metadata"]["name"]): each for each in manifests}


def load(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def seconds(duration):
    return int(duration[:-1]) * {"s": 1, "m": 60}[duration[-1]]


def drain_seconds(config):
    return seconds(config["server"].get("drain_delay", "0s")) + seconds(config["server"]["drain_timeout"])


def test_hadolint_passes_the_dockerfile():
    output_of("hadolint", DEPLOY / "Dockerfile")


def test_the_images_health_check_tells_whether_weir_is_ready(tmp_path):
    dockerfile = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    check = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", dockerfile, re.M)[1])
    with Server(tmp_path, ["serve", "--listen", "127.0.0.1:0"]) as weir:
        check[-1] = check[-1].replace("4000", str(weir.port))
        assert subprocess.run(check).returncode == 0
        assert subprocess.run([*check[:-1], check[-1].replace("readyz", "v1/models")]).returncode == 1


def test_compose_reads_its_file(tmp_path):
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    folder = shutil.copytree(DEPLOY / "compose", tmp_path / "compose")
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in SECRETS.items()))
    services = json.loads(output_of(*compose, "config", "--format", "json", cwd=folder))["services"]
    assert services["weir"]["environment"] == SECRETS
    assert services["valkey"]["command"][-1] == SECRETS["VALKEY_PASSWORD"]


@pytest.mark.parametrize("folder", ["kubernetes", "istio"])
def test_manifests_fit_kubernetes_schemas(folder):
    for manifest in rendered(folder).values():
        if "istio.io" not in manifest["apiVersion"]:
            kubernetes_validate.validate(manifest, KUBERNETES_VERSION, strict=True)


def without_unknown_fields(schema):
    if "properties" in schema:
        fields = {name: without_unknown_fields(each) for name, each in schema["properties"].items()}
        return schema | {"properties": fields, "additionalProperties": False}
    return schema | {"items": without_unknown_fields(schema["items"])} if "items" in schema else schema


def test_the_overlay_fits_istios_schemas(tmp_path):
    module = json.loads(output_of("go", "mod", "download", "-json", ISTIO_API, cwd=tmp_path))
    definitions = Path(module["Dir"], "kubernetes/customresourcedefinitions.gen.yaml").read_text()
    schemas = {
        (f"{each['spec']['group']}/{version['name']}", each["spec"]["names"]["kind"]): version["schema"]
        for each in yaml.load_all(definitions, yaml.CSafeLoader)
        for version in each["spec"]["versions"]
    }
    for manifest in yaml.safe_load_all((DEPLOY / "istio/traffic.yaml").read_text()):
        schema = schemas[manifest["apiVersion"], manifest["kind"]]["openAPIV3Schema"]["properties"]["spec"]
        jsonschema.validate(manifest["spec"], without_unknown_fields(schema))


def test_the_mesh_neither_cuts_nor_repeats_a_call():
    manifests = rendered("istio")
    for route in manifests["VirtualService", "weir"]["spec"]["http"]:
        assert "timeout" not in route and route["retries"] == {"attempts": 0}
    assert "outlierDetection" not in manifests["DestinationRule", "weir"]["spec"]["trafficPolicy"]


def test_nothing_is_killed_before_weir_has_drained():
    pod = rendered("istio")["Deployment", "weir"]["spec"]["template"]
    proxy = yaml.safe_load(pod["metadata"]["annotations"]["proxy.istio.io/config"])
    proxy_seconds = seconds(proxy["terminationDrainDuration"])
    assert drain_seconds(load("kubernetes/weir.yaml")) < proxy_seconds
    assert proxy_seconds < pod["spec"]["terminationGracePeriodSeconds"]
    grace = load("compose/compose.yaml")["services"]["weir"]["stop_grace_period"]
    assert drain_seconds(load("compose/config/weir.yaml")) < seconds(grace)


def valkey_command(folder):
    if folder == "compose":
        return load("compose/compose.yaml")["services"]["valkey"]["command"]
    return rendered(folder)["StatefulSet", "valkey"]["spec"]["template"]["spec"]["containers"][0]["command"]


@pytest.mark.parametrize("config", ["compose/config/weir.yaml", "kubernetes/weir.yaml"])
def test_weir_accepts_the_store_and_does_its_main_job(config, home, tmp_path):
    """The server is on loopback, with the deployment's own arguments and no other persistence settings."""
    *arguments, _ = valkey_command(config.split("/")[0])[1:]
    password = SECRETS["VALKEY_PASSWORD"]
    with Redis(tmp_path, *arguments, password, requirepass=password) as valkey:
        text = (DEPLOY / config).read_text().replace("redis://valkey:6379", valkey.url)
        (home / "weir.yaml").write_text(re.sub(r"drain_delay: \w+", "drain_delay: 0s", text))
        weir = shutil.copy(BINARY, home)
        Operator(home, **SECRETS).spend_a_budget(weir, home / "weir.yaml")
