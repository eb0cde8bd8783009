"""A real PostgreSQL server and a real Ray cluster, both on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import psycopg
import pytest

ROOT = Path(__file__).parents[1]
PASSWORD = "hunter2-correct-horse"


def program(name, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    give_up = pytest.fail if os.environ.get("ACTSEARCH_SKIP_NOTHING") else pytest.skip
    return shutil.which(name, path=path) or give_up(f"needs {name}")


class PostgreSQL(ExitStack):
    def __init__(self, fsync=False):
        super().__init__()
        self._options = f"-h 127.0.0.1 -k '' -c fsync={fsync}"
        self._control = program("pg_ctl", *Path("/usr/lib/postgresql").glob("*/bin"))
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to be root
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._run("init", "-o", "-U tester -A scram-sha-256 --pwfile=password -E UTF8 --no-sync")
        self.start()
        self.callback(self.crash)

    def _run(self, *args):
        command = [self._control, "-D", "data", "-s", *args]
        subprocess.run(command, check=True, user=self._user, cwd=self._folder)

    def start(self):
        self._run("start", "-l", "log", "-o", f"{self._options} -p {self._port}")

    def crash(self):
        self._run("stop", "-m", "immediate")

    def new_database(self):
        server = f"postgresql://tester:{PASSWORD}@127.0.0.1:{self._port}"
        name = secrets.token_hex(4)
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"create database d{name}")
        return f"{server}/d{name}"


_HEAD = """
import sys
from actsearch.workers.session import ray_session
with ray_session(None, cpus=int(sys.argv[1])):
    import ray
    print(ray.get_runtime_context().gcs_address, flush=True)
    sys.stdin.read()
"""
# `ray start` adds no node to a cluster that is confined to loopback.
_NODE = """
import sys
import ray
settings = ray._private.parameter.RayParams(
    gcs_address=sys.argv[1], num_cpus=int(sys.argv[2]), num_gpus=0, resources={"TPU": 0},
    object_store_memory=200_000_000, min_worker_port=0, max_worker_port=0, node_manager_port=0,
    dashboard_agent_listen_port=0, include_log_monitor=False,
)
node = ray._private.node.Node(settings, head=False)
sys.stdin.read()
"""


class Cluster(ExitStack):
    """Drivers need `env`, and a process of their own: Ray reads its token only once."""

    def __init__(self, head_cpus):
        super().__init__()
        self._home = self.enter_context(tempfile.TemporaryDirectory())
        Path(self._home, "ray_bootstrap_config.yaml").write_text("{}")
        self.env = os.environ | {
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
            "PYTHONPATH": str(ROOT),
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        head = psutil.Popen([sys.executable, "-c", _HEAD, str(head_cpus)], env=self.env, **pipes)
        self.nodes = [self.enter_context(head)]
        self.address = head.stdout.readline().strip()
        assert self.address.startswith("127.0.0.1:")

    def add_node(self, cpus):
        start = [sys.executable, "-c", _NODE, self.address, str(cpus)]
        node = psutil.Popen(start, env=self.env | {"HOME": self._home}, stdin=subprocess.PIPE)
        self.nodes.append(node)
        self.callback(self.kill_node, node)
        return node

    def kill_node(self, node):
        if node in self.nodes:
            self.nodes.remove(node)
            for process in [node, *node.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            node.communicate()

    def workers(self, node=None, title="ray::Trainer"):
        found = []
        for parent in [node] if node else self.nodes:
            for process in parent.children(recursive=True):
                with suppress(psutil.Error):
                    found += [process] * "".join(process.cmdline()).startswith(title)
        return found
