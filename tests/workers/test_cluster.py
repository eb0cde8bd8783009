import ipaddress
import json
import re
import subprocess
import sys

from tests.chaos import chaos
from tests.fakes import write_cifar
from tests.servers import PASSWORD, Cluster, program

COMMAND = [sys.executable, "-m", "actsearch"]


def test_chaos(db):
    attempts = chaos(db, ["worker", "node", "driver"], seed=0)
    assert attempts["lost"] >= 1
    assert attempts["interrupted"] >= 1


def test_the_nodes_train_for_a_driver_that_has_no_cores_and_keep_no_password(postgresql):
    write_cifar("cifar")
    with Cluster(head_cpus=0) as cluster:
        common = ["--recipe=quick", "--steps=2", "--data=cifar", f"--address={cluster.address}"]
        common += [f"--db={postgresql.new_database()}", "--json"]

        def start(*args):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            return subprocess.Popen([*COMMAND, *args, *common], env=cluster.env, **pipes)

        assert "has no GPU" in start("search", "--device=cuda").communicate(timeout=60)[1]
        search = start("search", "--trials=3", "--workers=2")
        cluster.add_node(1)  # it joins late, and has room for one of the two
        out, err = search.communicate(timeout=120)
        status = json.loads(out or err)
        assert (status["trained"], status["retries"]) == (3, 0)
        assert status["settings"]["resolved"]["precision"] in ("bf16", "fp32")
        assert not cluster.workers()
        jobs = f"ray.init({cluster.address!r}); print(ray._private.state.jobs())"
        listing = [sys.executable, "-c", f"import ray; {jobs}"]
        recorded = subprocess.check_output(listing, env=cluster.env, text=True)
    assert "actsearch" in recorded
    assert PASSWORD not in out + err + recorded


def test_a_default_search_listens_on_and_connects_to_loopback_only(tmp_path):
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    trace = [program("strace"), "-f", "-qq", "--seccomp-bpf", "-e", calls, "-s0", "-o", "calls"]
    subprocess.run([*trace, *COMMAND, "search", "--recipe=demo", "--trials=3"], check=True)
    lines = [line for line in (tmp_path / "calls").read_text().splitlines() if "AF_INET" in line]
    assert sum("bind(" in line for line in lines) >= 4
    assert sum("connect(" in line for line in lines) >= 4
    for line in lines:
        host = re.search(r'inet_(?:addr\(|pton\(AF_INET6, )"(?:::ffff:)?(.*?)"', line)[1]
        assert ipaddress.ip_address(host).is_loopback, line
