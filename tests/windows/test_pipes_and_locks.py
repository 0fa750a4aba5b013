import _winapi
import json
import os
import subprocess
import sys
import threading
from contextlib import closing

import psutil
import pytest
import win32api
import win32security

from backtrail import os_path
from backtrail.platform import sockets
from backtrail.platform.daemons import ListeningSocket
from backtrail.platform.locks import FileLock
from backtrail.platform.windows.named_pipes import PipeEnd, read_address


@pytest.fixture
def address(tmp_path):
    return os_path.to_bytes(tmp_path / "service.sock")


def test_large_frames_pass_between_many_clients_at_once(address):
    listener, payload, answers = ListeningSocket(address), os.urandom(3 << 20), []

    def ask():
        with closing(sockets.connect(address, 60)) as channel:
            channel.send(b"Q", payload)
            answers.append(channel.receive())

    clients = [threading.Thread(target=ask) for _ in range(6)]
    for client in clients:
        client.start()
    for _ in clients:
        with closing(listener.accept(60)) as channel:
            channel.send(b"A", channel.receive()[1])
    for client in clients:
        client.join()
    assert answers == [(b"A", payload)] * 6


def test_a_silent_service_times_out_and_one_that_left_refuses(address):
    listener = ListeningSocket(address)
    with pytest.raises(TimeoutError):
        sockets.connect(address, 0.05).send(b"Q")
    listener.withdraw()
    assert sockets.connect(address) is None


def test_only_the_owner_is_on_the_pipes_access_list(address):
    ListeningSocket(address)
    channel, wanted = sockets.connect(address), win32security.DACL_SECURITY_INFORMATION
    found = win32security.GetKernelObjectSecurity(channel.socket._handle, wanted)
    entries = found.GetSecurityDescriptorDacl()
    token = win32security.OpenProcessToken(win32api.GetCurrentProcess(), win32security.TOKEN_QUERY)
    user = win32security.GetTokenInformation(token, win32security.TokenUser)[0]
    assert [entries.GetAce(n)[2] for n in range(entries.GetAceCount())] == [user]


def test_a_pipe_in_a_dead_services_name_is_told_nothing(served, tmp_path):
    served.cli("save")
    (address,) = (tmp_path / "state/run").glob("*.sock")
    name, _ = read_address(bytes(address))
    service = psutil.Process(int(address.with_suffix(".pid").read_text()))
    service.kill()
    service.wait()
    mode = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED
    handle, heard = _winapi.CreateNamedPipe(name, mode, 0, 1, 4096, 4096, 0, 0), []

    def answer():
        _winapi.ConnectNamedPipe(handle, True).GetOverlappedResult(True)
        with closing(PipeEnd(handle)) as end:
            end.sendall(b"0" * 32)
            heard.append(end.recv(100))

    (other := threading.Thread(target=answer, daemon=True)).start()
    assert served.json("log")
    other.join()
    assert heard == [b""]


def test_a_lock_excludes_can_be_shared_and_ends_with_its_holder(tmp_path):
    path = tmp_path / "lock"
    script = (
        "import sys; from backtrail.platform.locks import FileLock\n"
        "lock = FileLock(sys.argv[1]); lock.try_acquire(); lock.write_pid(); print(flush=True)\n"
        "input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as child:
        child.stdout.readline()
        lock = FileLock(path)
        assert not lock.try_acquire()
        psutil.Process(lock.read_pid()).kill()
    second, third = FileLock(path), FileLock(path)
    with lock.held(shared=True), second.held(shared=True):
        assert not third.try_acquire()
    assert lock.try_acquire() and lock.try_acquire()


def test_a_commands_output_and_exit_code_pass_through(served):
    script = "import ctypes, os; os.write(1, b'a\\nb\\xff'); ctypes.windll.kernel32.ExitProcess(-2)"
    done = served.cli("run", "--", sys.executable, "-c", script, code=0xFFFFFFFE)
    assert done.stdout == b"a\nb\xff"
    served.write({"tool.cmd": "@echo ran\r\n"})
    assert served.cli("run", "--", "tool").out == "ran\r\n"
    assert "Cannot run" in served.cli("run", "--", "no-such-program", code=127).err


def test_a_batch_file_gets_its_arguments_as_they_were_typed(local):
    words = ["react@^18", "left-pad@>=1", "a&b", "two words", "", "C:\\my files\\", 'say "a|b"']
    show = "import json, sys; print(json.dumps(sys.argv[1:]))"
    local.write({"tool.cmd": f'@"{sys.executable}" -c "{show}" %*\r\n'})
    assert json.loads(local.cli("run", "--", "tool", *words).out) == words
    assert list(local.tree()) == ["tool.cmd"]


def test_a_command_in_a_job_ends_when_its_runner_is_killed(tmp_path):
    command = "import os, time; print(os.getpid(), flush=True); time.sleep(100)"
    script = (
        "import os, sys; from backtrail.platform.process_groups import run_group\n"
        "print(os.getpid(), flush=True)\n"
        "names = {os.fsencode(name): os.fsencode(value) for name, value in os.environ.items()}\n"
        "run_group(list(map(os.fsencode, sys.argv[1:])), b'.', names, sys.stdout, None, int)"
    )
    runner = [sys.executable, "-c", script, sys._base_executable, "-c", command]
    with subprocess.Popen(runner, stdout=subprocess.PIPE, cwd=tmp_path) as child:
        outer, inner = (psutil.Process(int(child.stdout.readline())) for _ in range(2))
        outer.kill()
        assert psutil.wait_procs([inner], 30) == ([inner], [])
