import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from store_support import configure, home, keeper, record, wait_for
from support import Agent, Project, stop_services

import backtrail
from backtrail.errors import ServiceError
from backtrail.service import client, wire
from backtrail.service.idleness import KEPT_WARM


def service_of(project):
    return psutil.Process(project.ws.status().service)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_service_killed_during_a_turn_is_replaced(served):
    served.write({"a": "old"})
    with served.ws.turn("work"):
        served.write({"a": "new"})
        (first := service_of(served)).kill()
        wait_for(lambda: has_ended(first))
        served.write({"b": "while no service ran"})
    assert service_of(served).pid != first.pid
    served.cli("rollback", "--yes")
    assert served.read("a") == "old" and set(served.tree()) == {"a"}


def test_a_service_killed_during_a_request_gives_a_clear_error(served):
    served.write({f"file{n}": os.urandom(4_000_000) for n in range(10)})
    service = service_of(served)
    served.ws.progress = lambda *_: service.kill()
    with pytest.raises(ServiceError, match="Nothing is lost"):
        served.ws.save()
    served.ws.progress = None
    assert served.ws.show(served.ws.save(), "file9") == (served / "file9").read_bytes()


@pytest.mark.parametrize("stale", ["socket", "file"])
def test_a_stale_socket_is_replaced(served, stale):
    (home() / "run").mkdir(parents=True)
    address = Path(os.fsdecode(wire.address(bytes(home()), bytes(served.root))))
    os.mknod(address, stat.S_IFSOCK if stale == "socket" else stat.S_IFREG)
    address.with_suffix(".pid").write_text(str(os.getpid()))
    assert served.json("status")["service"] not in (None, os.getpid())


def test_clients_that_start_together_share_one_service(served):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(served.json, ["status"] * 4))
    assert {answer["service"] for answer in answers} == {service_of(served).pid}


@pytest.mark.parametrize("name", ["my 状态 folder", "long" * 40])
def test_any_home_works(served, tmp_path, monkeypatch, name):
    monkeypatch.setenv("BACKTRAIL_HOME", str(tmp_path / name))
    try:
        served.turn("touch a")
        served.cli("rollback", "--yes")
        assert served.tree() == {} and served.json("status")["service"]
    finally:
        stop_services(tmp_path / name)


def test_everything_is_closed_to_others_whatever_the_umask(served):
    umask = os.umask(0)
    try:
        home().mkdir()
        served.turn("touch a")
        served.cli("config", "keep_days", "7")
        served.cli("gc")
    finally:
        os.umask(umask)
    modes = {path: path.stat().st_mode for path in (home(), *home().rglob("*"))}
    assert {"store.db", "store.db-wal"} <= {path.name for path in modes}
    assert any(map(stat.S_ISSOCK, modes.values()))
    assert [path for path, mode in modes.items() if mode & 0o077] == []
    assert {c.family for c in service_of(served).net_connections("all")} == {socket.AF_UNIX}


def test_a_shared_folder_as_home_stays_shared(local):
    home().mkdir()
    home().chmod(0o1777)
    local.ws.save()
    assert stat.S_IMODE(home().stat().st_mode) == 0o1777
    assert not any(path.stat().st_mode & 0o077 for path in home().iterdir())


def test_it_leaves_when_idle_or_when_its_workspace_is_gone(served, tmp_path):
    with Project(tmp_path / "gone") as gone:
        orphan = service_of(gone)
    shutil.rmtree(gone.root)
    configure(idle_minutes=0.01)
    idle = service_of(served)
    wait_for(lambda: has_ended(orphan) and has_ended(idle))
    assert served.ws.save() == 1


def test_only_the_last_used_services_stay_warm(served, tmp_path):
    configure(idle_minutes=1)
    with ExitStack() as stack:
        projects = [stack.enter_context(Project(tmp_path / f"p{n}")) for n in range(KEPT_WARM + 1)]
        Agent(served).prompt()
        in_a_turn, oldest, *latest = map(service_of, [served, *projects])
        wait_for(lambda: has_ended(oldest))
        assert not any(map(has_ended, [in_a_turn, *latest]))


def test_it_stays_while_a_long_step_runs(served):
    with served.ws.turn():
        service = service_of(served)
        configure(idle_minutes=0.03)
        time.sleep(4)
        assert not has_ended(service)
    wait_for(lambda: has_ended(service))


def another_installation(folder, version):
    package = shutil.copytree(Path(backtrail.__file__).parent, folder / "backtrail")
    first = package / "__init__.py"
    first.write_text(first.read_text().replace(backtrail.__version__, version))
    return {"PYTHONPATH": str(folder)}


@pytest.mark.parametrize("version", [backtrail.__version__, "0.1.9", "0.10.0"])
def test_two_installations_share_the_service_of_the_later(served, tmp_path, version):
    other = another_installation(tmp_path / "other", version)
    assert version in served.cli("--version", env=other).out
    first = served.json("status")["service"]
    served.cli("save", env=other)
    shared = served.json("status")["service"]
    assert (shared == first) == (version != "0.10.0")
    for env in (other, {}, other):
        served.cli("run", "--", "sh", "-c", "echo x >> file", env=env)
        save = [sys.executable, "-P", "-c", "import backtrail; backtrail.open().save()"]
        subprocess.run(save, cwd=served.root, env=os.environ | env, check=True)
    assert served.json("status")["service"] == shared
    served.cli("rollback", "--yes")
    assert served.read("file") == "x\nx\n"


def test_it_leaves_when_the_store_is_erased(served):
    record(served, {"a": "a"})
    first = service_of(served)
    keeper().erase()
    assert served.ws.log() == []
    wait_for(lambda: has_ended(first))


def test_stop_ends_even_a_hung_service(served):
    turn = record(served, {"a": "a"})
    (hung := service_of(served)).send_signal(signal.SIGSTOP)
    assert client.stop(wire.address(bytes(home()), bytes(served.root)), patience=0)
    wait_for(lambda: has_ended(hung))
    assert served.ws.show(turn, "a") == b"a"
    assert served.json("stop") == {"stopped": 1}
    assert served.json("stop") == {"stopped": 0}
