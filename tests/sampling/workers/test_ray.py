"""Ray itself. scripts/test-ray runs these, in a network that has only loopback."""

import ipaddress
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from rlrun.sampling.workers.ray_driver import loopback_only
from tests.sampling.support import (
    ENDINGS,
    SMALL,
    alive,
    assert_nothing_outlives,
    running,
    troubled_pid,
    wait_until,
)
from tests.support import ROOT, assert_same_run, cli, column, refused, train
from tests.toys import file_of, toy

pytestmark = pytest.mark.usefixtures("quick_start")

TWO = "sampler.n_workers=2"


@pytest.mark.ray
def test_the_recipe_gives_the_same_bits_as_process_and_resumes_there():
    job = ["experiment=trpo_swimmer_ray", "batch_size=400", TWO]
    run = train(*job, "n_epochs=2")
    train(f"resume={run}", "sampler=process", TWO, "n_epochs=3")
    assert_same_run(run, train(*job, "n_epochs=3", "sampler=process"))


@pytest.mark.ray
def test_one_worker_equals_local_though_it_dies_and_then_hangs():
    """Its steps also outlast the timeout between them, which is no hang.

    The second worker hangs within one epoch's steps, since it may start from a saved state.
    """
    Path("unlucky.py").write_text(
        "import os, time\nfrom tests.toys.walks import Troubled\n"
        "class Unlucky(Troubled):\n"
        "    def moment(self): return 70 if os.path.islink('trouble-0') else self.at\n"
        "    def both(self): self.hang() if os.path.islink('trouble-1') else self.die()\n"
        "    def info(self): return time.sleep(0.1 * os.path.islink('trouble-1')) or {}\n"
    )
    job = [*SMALL, "policy=lstm", "n_epochs=2"]
    env = [*toy("Troubled", trouble="both", at=90, times=2), "env.id=unlucky.py:Unlucky"]
    result = cli(
        *job, *env, "sampler=ray", "sampler.n_workers=1", "sampler.timeout=4", "run_dir=run"
    )
    assert result.status == 0, result.err
    assert result.err.count("was lost") == result.err.count("took no step for 4 s") == 1
    assert_same_run("run", train(*job, *toy("Walk")))


@pytest.mark.ray
@pytest.mark.parametrize("ending", ENDINGS)
def test_nothing_outlives_the_run(ending):
    printed = assert_nothing_outlives(ending, "sampler=ray")
    assert "token" not in printed
    assert not list(Path(os.environ["RAY_TMPDIR"]).glob("rlrun-*"))


PARTING = """
import sys, tempfile, threading
from pathlib import Path
from rlrun.sampling.workers.ray_driver import Private

arguments = Private(cpus=1).prepare(Path(tempfile.mkdtemp(dir=sys.argv[1])))
import ray
from rlrun.sampling.workers.ray_relay import Relays

ray.init(**arguments)
before = set(threading.enumerate())
relays = Relays()
ours = set(threading.enumerate()) - before
relays.heartbeats.empty()  # which waits for its actor
relays.finish([])
print("threads", len(ours), sum(thread.is_alive() for thread in ours))
"""


@pytest.mark.ray
def test_no_thread_is_left_calling_ray_when_it_shuts_down():
    command = [sys.executable, "-c", PARTING, os.environ["RAY_TMPDIR"]]
    assert "threads 1 0" in subprocess.check_output(command, text=True, timeout=120)


@pytest.mark.ray
def test_a_private_instance_keeps_to_loopback_and_shows_the_users_traceback():
    Path("wary.py").write_text(
        "import os; from tests.toys.walks import Troubled\n"
        "class Wary(Troubled):\n    def both(self): self.wait(), self.tell(), self.fail()\n"
        "    def tell(self): os.symlink(os.environ['PYTHONPATH'], 'python-path')\n"
    )
    env = [*toy("Troubled", trouble="both", at=50), "env.id=wary.py:Wary"]
    variables = os.environ | {"PYTHONPATH": str(ROOT), "RAY_ADDRESS": "127.0.0.1:1"}
    variables |= {"RAY_AUTH_MODE": "disabled", "RAY_AUTH_TOKEN": "old", "RAY_AUTH_TOKEN_PATH": "no"}
    with running(*SMALL, *env, "sampler=ray", "sampler.n_workers=1", env=variables) as process:
        troubled_pid()
        addresses, homes = [], set()
        for member in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                ends = [
                    end for link in member.net_connections() for end in (link.laddr, link.raddr)
                ]
                addresses += [ipaddress.ip_address(end.ip) for end in ends if end]
                if member.name() in ("raylet", "gcs_server"):
                    homes.add(member.environ()["HOME"])
                    auth = {k: v for k, v in member.environ().items() if k.startswith("RAY_AUTH_")}
                    assert auth == {"RAY_AUTH_MODE": "token"}
        assert addresses and all((getattr(a, "ipv4_mapped", 0) or a).is_loopback for a in addresses)
        (home,) = homes
        assert home != os.environ["HOME"]
        assert Path(home, "ray_bootstrap_config.yaml").read_text() == "{}\n"
        assert Path(home, ".ray/auth_token").stat().st_mode & 0o777 == 0o600
        Path("go").touch()
        printed = process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert Path("python-path").readlink() == ROOT
    assert "Error: Worker 0" in printed and 'wary.py", line 3, in both' in printed


CLUSTER = """
import sys
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "include_dashboard": False}
cluster = Cluster(initialize_head=True, head_node_args=node)
other = cluster.add_node(**node)
print("address", cluster.address, other.all_processes["raylet"][0].process.pid, flush=True)
if sys.stdin.readline():
    cluster.remove_node(other, allow_graceful=False)
    sys.stdin.read()
cluster.shutdown()
"""


@pytest.mark.ray
def test_a_cluster_gets_the_users_files_and_can_lose_a_node(tmp_path, monkeypatch):
    Path("project/data").mkdir(parents=True)
    Path("project/data/drift.txt").write_text("0.25")
    Path("project/tasks.py").write_text(file_of("Troubled").read_text())
    Path("project/mine.py").write_text(
        "import pathlib\nfrom os import getcwd as cwd\nfrom tasks import Troubled\n"
        "class Mine(Troubled):\n"
        "    def drift(self):\n"
        "        return super().drift() + float(pathlib.Path('data/drift.txt').read_text())\n"
        "    def info(self):\n"
        f"        return {{'copy': not any({str(tmp_path)!r} in p for p in [__file__, cwd()])}}"
    )
    job = [*SMALL, TWO, *toy("Troubled", at=100, times=2, folder=tmp_path), "env.id=mine.py:Mine"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], **pipes) as cluster:
        _, address, raylet = next(x for x in cluster.stdout if x.startswith("address")).split()
        words = ["env.kwargs.trouble=wait", "sampler=ray", f"sampler.address={address}"]
        with running(*job, *words, f"run_dir={tmp_path / 'run'}", cwd="project") as process:
            workers = [psutil.Process(troubled_pid(number)) for number in range(2)]
            (doomed,) = (w for w in workers if psutil.Process(int(raylet)) in w.parents())
            print("remove the node", file=cluster.stdin, flush=True)
            wait_until(lambda: not alive([doomed]))
            Path("go").touch()
            printed = process.communicate(timeout=240)[1]
        assert process.returncode == 0, printed
        assert "A new one is doing its work again" in printed
        wait_until(lambda: not alive(workers), seconds=10)
        assert cluster.poll() is None

    assert column("run", "info/copy") == [1] * 4
    source = Path("project/mine.py")
    source.write_text(source.read_text().replace("not any", "any"))
    monkeypatch.chdir("project")
    assert_same_run(tmp_path / "run", train(*job, "env.kwargs.trouble=null", "sampler=process"))


@pytest.mark.ray
def test_auto_with_no_cluster_is_refused():
    assert "Could not join Ray at auto" in refused(
        "env=cartpole", "sampler=ray", "sampler.address=auto"
    )


@pytest.mark.ray
def test_an_address_where_nothing_answers_is_refused_at_once():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"sampler.address=127.0.0.1:{deaf.getsockname()[1]}"
        assert "Nothing answers" in refused("env=cartpole", "sampler=ray", address)


@pytest.mark.ray
@pytest.mark.parametrize("address", ["local", "127.0.0.1", "127.0.0.1:99999", "ray://127.0.0.1:1"])
def test_what_is_no_address_is_refused(address):
    assert "is not an address" in refused(
        "env=cartpole", "sampler=ray", f"sampler.address={address}"
    )


def test_without_ray_the_remedy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install 'ray>=" in refused("env=cartpole", "sampler=ray")


def test_rays_home_is_private_but_shows_the_users_files(tmp_path, monkeypatch):
    real = tmp_path / "real"
    (real / ".ray").mkdir(parents=True)
    (real / "licence").write_text("key")
    (real / "ray_bootstrap_config.yaml").write_text("theirs")
    monkeypatch.setenv("HOME", str(real))
    variables = loopback_only(tmp_path)
    home = Path(variables.pop("HOME"))
    seen = {path.name: path.read_text() for path in home.iterdir()}
    assert seen == {"licence": "key", "ray_bootstrap_config.yaml": "{}\n"}
    assert (real / "ray_bootstrap_config.yaml").read_text() == "theirs"
    assert variables == {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
