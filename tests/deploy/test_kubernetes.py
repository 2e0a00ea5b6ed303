"""The Helm chart, on a real API server with no nodes."""

import base64
import json
import os

import pytest
from harness import BIN, ENVIRONMENT, ROOT, TINY_SPEC, Cli, find_free_port, wait_until
from tools import get_minimum_stop_timeout, is_command_successful, run_command

RELEASE = ("lab", ROOT / "deploy/helm/discern", "--set", "server.image=discern:cpu")
INSTALL = ("helm", "upgrade", "--install", *RELEASE)
TEMPLATE = ("helm", "template", *RELEASE)
WORKLOADS = ("statefulset/lab-server", "deployment/lab-worker")


@pytest.fixture
def kubernetes(tmp_path, start_daemon):
    """Starts an API server that warns of pods below the "restricted" standard. Returns a client's environment."""
    etcd_address, peer_address, api_address = (f"127.0.0.1:{find_free_port()}" for _ in range(3))
    etcd = {"listen-client-urls": etcd_address, "advertise-client-urls": etcd_address, "listen-peer-urls": peer_address}
    start_daemon(
        "etcd", f"--data-dir={tmp_path}/etcd", *(f"--{flag}=http://{address}" for flag, address in etcd.items())
    )
    run_command("openssl", "genrsa", "-out", key := tmp_path / "accounts.key", "2048")
    (tmp_path / "tokens.csv").write_text("test-token,admin,1,system:masters\n")
    start_daemon(
        "kube-apiserver",
        f"--etcd-servers=http://{etcd_address}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={api_address.partition(':')[2]}",
        f"--cert-dir={tmp_path}/certificates",
        f"--token-auth-file={tmp_path}/tokens.csv",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=test",
        "--service-cluster-ip-range=10.96.0.0/24",
    )
    config = {
        "clusters": [
            {"name": "test", "cluster": {"server": f"https://{api_address}", "insecure-skip-tls-verify": True}}
        ],
        "users": [{"name": "test", "user": {"token": "test-token"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "default"}}],
        "current-context": "test",
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    env = {"PATH": ENVIRONMENT["PATH"], "HOME": str(tmp_path), "KUBECONFIG": str(tmp_path / "kubeconfig")}
    label = ("kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
    wait_until(
        lambda: (
            is_command_successful("kubectl", "get", "--raw=/readyz", env=env) and is_command_successful(*label, env=env)
        ),
        120,
    )
    return env


def get_object(env, name):
    return json.loads(run_command("kubectl", "get", name, "-o", "json", env=env).stdout)


def get_pod_spec(env, workload):
    return get_object(env, workload)["spec"]["template"]["spec"]


def test_the_chart_installs_preserves_its_secrets_and_has_working_commands(kubernetes, start_daemon, tmp_path):
    def get_container(workload):
        return get_pod_spec(kubernetes, workload)["containers"][0]

    installed = run_command(*INSTALL, env=kubernetes)
    assert "PodSecurity" not in installed.stderr + installed.stdout
    assert get_container("deployment/lab-worker")["resources"]["limits"]["nvidia.com/gpu"] == "1"
    first = get_object(kubernetes, "secret/lab")["data"]

    run_command(
        "kubectl", "patch", "secret/lab", "--type=merge", '--patch={"data": {"worker.token": null}}', env=kubernetes
    )
    run_command(*INSTALL, "--force-conflicts", "--set", "worker.gpus=0", env=kubernetes)
    secrets = get_object(kubernetes, "secret/lab")["data"]
    assert {name for name in secrets if secrets[name] != first[name]} == {"worker.token", "worker.access"}

    # There is no node, so the pods' commands run on this host, with local paths and addresses.
    address = f"127.0.0.1:{find_free_port()}"
    replacements = {"/secrets": str(tmp_path), "/data": str(tmp_path), "0.0.0.0:7412": f"127.0.0.1:{find_free_port()}"}
    replacements |= {"0.0.0.0:7411": address, "127.0.0.1:7411": address, "lab.default.svc:7411": address}

    def localize(text):
        for old, new in replacements.items():
            text = text.replace(f"={old}", f"={new}").replace(f'"{old}', f'"{new}')
        return text

    for name, content in secrets.items():
        (tmp_path / name).write_text(localize(base64.b64decode(content).decode()))
    for name in WORKLOADS:
        program, *flags = get_container(name)["command"]
        start_daemon(BIN / program, *map(localize, flags))
    wait_until((tmp_path / "state/client.access").exists)
    assert Cli("--access", tmp_path / "client.access").run_spec(TINY_SPEC)["verdict"] == "VERDICT_DISTINGUISHED"


def get_empty_dir_paths(pod):
    names = {volume["name"] for volume in pod["volumes"] if "emptyDir" in volume}
    mounts = pod["containers"][0]["volumeMounts"]
    return {mount["mountPath"] for mount in mounts if mount["name"] in names and not mount.get("readOnly")}


def test_the_pods_get_their_runtime_class_gpu_resource_and_writable_directories(kubernetes):
    # null removes the key, which a release upgraded with --reuse-values may also lack.
    run_command(*INSTALL, "--set=worker.gpuResource=null", env=kubernetes)
    worker = get_pod_spec(kubernetes, "deployment/lab-worker")
    assert "runtimeClassName" not in worker
    assert worker["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"

    run_command(
        *INSTALL, "--set=worker.runtimeClassName=nvidia,worker.gpuResource=nvidia.com/mig-1g.10gb", env=kubernetes
    )
    server, worker = (get_pod_spec(kubernetes, workload) for workload in WORKLOADS)
    container = worker["containers"][0]
    assert worker["runtimeClassName"] == "nvidia"
    assert container["resources"]["limits"] == {"cpu": "4", "memory": "8Gi", "nvidia.com/mig-1g.10gb": "1"}
    assert worker["terminationGracePeriodSeconds"] >= get_minimum_stop_timeout()
    assert "/tmp" in get_empty_dir_paths(server)
    assert {"/tmp", "/var/tmp"} <= get_empty_dir_paths(worker)
    variables = {variable["name"]: variable.get("value") for variable in container["env"]}
    assert os.path.dirname(variables["CUDA_CACHE_PATH"]) in get_empty_dir_paths(worker)


def test_helm_template_is_reproducible_with_an_existing_secret(kubernetes):
    secret = run_command(*TEMPLATE, "--show-only=templates/secret.yaml", env=kubernetes).stdout
    assert "app.kubernetes.io/instance" not in secret
    run_command("kubectl", "create", "-f", "-", input=secret, env=kubernetes)
    expected = get_object(kubernetes, "secret/lab")["data"]

    first, second = (run_command(*TEMPLATE, "--set=existingSecret=lab", env=kubernetes).stdout for _ in range(2))
    assert first == second
    run_command("kubectl", "apply", "-f", "-", input=first, env=kubernetes)
    assert get_object(kubernetes, "secret/lab")["data"] == expected


def test_a_release_switches_to_an_existing_secret(kubernetes):
    run_command(*INSTALL, env=kubernetes)
    expected = get_object(kubernetes, "secret/lab")["data"]
    run_command("kubectl", "annotate", "secret/lab", "helm.sh/resource-policy=keep", env=kubernetes)
    run_command(*INSTALL, "--set=existingSecret=lab", env=kubernetes)
    assert get_object(kubernetes, "secret/lab")["data"] == expected

    assert "get secret external " in run_command(*INSTALL, "--set=existingSecret=external", env=kubernetes).stdout
    for workload in WORKLOADS:
        volumes = get_pod_spec(kubernetes, workload)["volumes"]
        assert [volume["secret"]["secretName"] for volume in volumes if "secret" in volume] == ["external"]
