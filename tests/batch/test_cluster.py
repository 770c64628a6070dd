"""A real Ray cluster of two nodes, on loopback."""

import json
import os
import platform
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.helpers import LOCKEDROOM, cli, events, eventually, results, write_files
from tests.support.reviewer import reviewer

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("ray"),
    pytest.mark.skipif(
        (sys.platform, platform.machine()) == ("darwin", "x86_64"), reason="no Ray for Intel Macs"
    ),
]

VARYING = ("seconds",)


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.send_signal(signal.SIGKILL)
    process.wait()


class Cluster:
    def __init__(self):
        # Not pytest's folder, whose path is too long for Ray's sockets.
        self.home = Path(tempfile.mkdtemp(prefix="lr-"))
        # Without this file, Ray asks cloud metadata servers where it is, even with reporting off.
        (self.home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        self.variables = {
            "HOME": str(self.home),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "disabled",
        }
        # Not 127.0.0.1, which Ray would replace with the machine's outward address.
        with socket.create_server(("127.0.0.2", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.2:{self.port}"
        self.nodes = {}

    def environment(self, node):
        own = {"XDG_CACHE_HOME": str(self.home / node), "PYTHONUNBUFFERED": "1"}
        return os.environ | self.variables | own

    def keep_running(self, name, *flags):
        if name in self.nodes and self.nodes[name].poll() is None:
            return
        command = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1"]
        command += ["--disable-usage-stats", "--object-store-memory=80000000", *flags]
        with (self.home / f"{name}.log").open("w") as log:
            node = self.nodes[name] = subprocess.Popen(
                command, env=self.environment(name), cwd=self.home, stdout=log, stderr=log
            )
        said = (self.home / f"{name}.log").read_text
        eventually(lambda: "runtime started" in said() or node.poll(), 120)
        assert node.poll() is None, said()

    def close(self):
        for node in self.nodes.values():
            kill_tree(node)
        # A killed node may have created a container and not started it. Its next run sweeps that.
        cli("exec", "bookshop", "-c", "true", env=self.environment("second"))
        shutil.rmtree(self.home, ignore_errors=True)


@pytest.fixture(scope="module")
def shared_cluster():
    with closing(Cluster()) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster, monkeypatch):
    """Nodes start here, where the real keys are out of the environment, and again if killed."""
    cluster = shared_cluster
    for name, value in cluster.variables.items():
        monkeypatch.setenv(name, value)
    head = [f"--port={cluster.port}", "--include-dashboard=false", f"--temp-dir={cluster.home}"]
    cluster.keep_running("head", "--node-ip-address=127.0.0.2", "--head", *head)
    cluster.keep_running("second", "--node-ip-address=127.0.0.3", f"--address={cluster.address}")
    return cluster


def test_max_cost_bounds_the_batch(cluster, keyed, explorer):
    priced = ["--model", "openai/gpt-5", "--base-url", explorer.url]
    # A scripted step costs $0.0002125 under this name, so the third goes over.
    limits = ["--repeats", 4, "--jobs", 1, "--max-cost", 0.0005, "--no-judge"]
    done = cli("eval", keyed, *priced, *limits, "--out", "out", "--ray", cluster.address)
    assert done.returncode == 1 and "--max-cost left 3 runs undone" in done.stderr
    assert len(explorer.requests) == 3


def test_a_review_equals_a_local_one(cluster, model):
    files = {"a/lease.txt": "Tenant: Ada Lovelace\n", "b/lease.txt": "Rent: USD 900\n"}
    write_files(Path("leases"), files)
    Path("q.txt").write_text("Tenant?\nRent?\n")
    model.always = reviewer
    command = ["review", "leases", "--questions", "q.txt", "--each", "*", *model.flags]
    assert cli(*command, "--out", "ray", "--ray", cluster.address).returncode == 0
    assert cli(*command, "--out", "local").returncode == 0
    undated = [[row | {"date": None} for row in results(out)] for out in ("ray", "local")]
    assert undated[0] == undated[1]
    assert [cell["answer"] for cell in results("ray")[1]["cells"]] == [None, "USD 900"]


# Last, so that the node need not be started again.
def test_results_equal_a_local_runs_though_a_node_dies_halfway(cluster, keyed, explorer):
    address, second_node, home = cluster.address, cluster.nodes["second"], cluster.home
    # A node holds four runs. With more than that in flight, the second must have some to lose.
    command = ["eval", keyed, *explorer.flags, "--repeats", 16, "--jobs", 8]
    released = threading.Event()
    explorer.always = lambda request: (
        (len(results("ray")) < 3 or released.wait(120)) and explorer.usual(request)
    )

    driver = subprocess.Popen(
        [*LOCKEDROOM, *map(str, command), "--json", "--out", "ray", "--ray", address],
        stdout=subprocess.PIPE,
    )
    try:
        eventually(
            lambda: (
                len(results("ray")) >= 3 and list(home.glob("second/lockedroom/runs/engine-*/*"))
            ),
            180,
        )
        kill_tree(second_node)
        released.set()
        printed, _ = driver.communicate(timeout=300)
        assert driver.returncode == 0 and json.loads(printed)[0]["runs"] == 16
    finally:
        kill_tree(driver)

    assert cli(*command, "--out", "local").returncode == 0
    on_ray, local = (
        sorted(
            ({k: v for k, v in row.items() if k not in VARYING} for row in results(out)),
            key=lambda row: row["run"],
        )
        for out in ("ray", "local")
    )
    assert on_ray == local and len(local) == 16
    for row in on_ray:
        checks = events(Path("ray", row["trace"]), "shell")[0]["shell"]["checks"]
        assert {check["status"] for check in checks} == {"held"}
