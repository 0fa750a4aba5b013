"""Starts every command: hands it to a running service, or else loads the CLI and runs it here.

A warm command is mostly Python starting up, so this imports built-in modules only. It decides
nothing: a service that is not the right one declines.
"""

import marshal
import sys
import time

from backtrail.platform.sockets import Channel, connect
from backtrail.service import wire

if sys.platform == "win32":
    from backtrail.platform.windows import startup as system
    from backtrail.platform.windows.startup import set_alarm
else:
    import _signal  # type: ignore[import-not-found]
    import posix as system

    def set_alarm(seconds: int, action: "Callable[[], object]") -> None:
        _signal.signal(_signal.SIGALRM, lambda *_: action())
        _signal.alarm(seconds)


TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_ENCODING = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()
_PASSED_ON = b"HOME USERPROFILE NO_COLOR FORCE_COLOR TERM LC_ALL LC_MESSAGES LANG LANGUAGE".split()
_child: list[bytes] = []
_SILENCE_SECONDS = 5
"""A service at work on a hook says so every second."""
_HOOK_SECONDS = 40
_UNPROTECTED = b"Backtrail: this turn is unprotected. Run `backtrail doctor`."
_WARNING = b'{"systemMessage": "%s"}'


def perform(kind: bytes, payload: bytes) -> bytes | None:
    """Do on this terminal what a command asks, and return the answer if it expects one."""
    if kind in (wire.STDOUT, wire.STDERR):
        rest = memoryview(payload)
        while rest:
            rest = rest[system.write(1 if kind == wire.STDOUT else 2, rest) :]
    elif kind == wire.READ_LINE:
        return sys.stdin.buffer.readline()
    elif kind == wire.READ_ALL:
        return sys.stdin.buffer.read(int(payload))
    elif kind == wire.RUN_CHILD:
        _child.append(payload)
    return None


def forward(
    kind: bytes, body: bytes, folder: bytes, home: bytes, timeout: float | None = None
) -> bytes | None:
    """Offer a request to the nearest service above `folder`. None if none took it.

    Raises EOFError if the service died on it, and TimeoutError, with its folder, if it fell silent.
    """
    may_follow = True
    while folder:
        try:
            channel = connect(wire.address(home, folder), timeout)
        except OSError:
            return None
        if channel:
            try:
                ending, payload = _converse(channel, kind, body)
            except TimeoutError:
                raise TimeoutError(folder) from None
            if ending == wire.DONE:
                return payload
            folder, may_follow = payload if may_follow else b"", False
        else:
            folder = folder.rpartition(b"/")[0]
    return None


def _converse(channel: Channel, kind: bytes, body: bytes) -> tuple[bytes, bytes]:
    try:
        try:
            channel.send(kind, wire.request(body))
            kind, payload = channel.receive()
        except ConnectionError:
            # A broken pipe or a reset means that the request was never read.
            return wire.DECLINED, b""
        while kind not in (wire.DONE, wire.DECLINED):
            answer = perform(kind, payload)
            try:
                if answer is not None:
                    channel.send(wire.REPLY, answer)
                kind, payload = channel.receive()
            except ConnectionError:
                raise EOFError from None
        return kind, payload
    finally:
        channel.close()


def _failure(host: str) -> bytes:
    """A host that reads another shape has its own `WARNING` in its package."""
    try:
        shape: bytes = __import__(f"backtrail.hosts.{host}", fromlist=["WARNING"]).WARNING
    except (ImportError, AttributeError):
        shape = _WARNING
    return shape % _UNPROTECTED


def _end_hook(host: str, answer: bytes | None = None) -> None:
    try:
        perform(wire.STDOUT, _failure(host) if answer is None else answer)
    finally:
        system._exit(0)


def relay_hook(host: str, home: str, pid: str = "", folder: str = "") -> None:
    """Pass a host's event to the service and its answer back. It exits with 0, and in time."""
    answer = None
    try:
        sent = time.time()
        set_alarm(_SILENCE_SECONDS, lambda: _end_hook(host))
        payload = sys.stdin.buffer.read(wire.MAX_HOOK_BYTES)
        set_alarm(_HOOK_SECONDS, lambda: _end_hook(host))
        if sys.platform == "win32":
            pid = pid or str(system.getpid())
        answer = _answer_hook(host, home, pid, folder, sent, payload)
    finally:
        _end_hook(host, answer)


def _answer_hook(host: str, home: str, pid: str, folder: str, sent: float, payload: bytes) -> bytes:
    hung = ""
    if wire.service_allowed(system.environ):
        request = marshal.dumps((host, payload, sent, pid, folder, dict(system.environ)))
        try:
            start = wire.with_slashes(folder.encode(*_ENCODING)) or system.getcwdb()
            state = home.encode(*_ENCODING)
            done = forward(wire.HOOK, request, start, state, timeout=_SILENCE_SECONDS)
            if done is None:
                # The workspace of a session that began in the home folder.
                start = state + b"/no-project"
                done = forward(wire.HOOK, request, start, state, timeout=_SILENCE_SECONDS)
            if done is not None:
                return done
        except TimeoutError as silence:
            hung = silence.args[0].decode(*_ENCODING)
        except (OSError, EOFError):
            pass
    import subprocess

    # A process of its own, because this one cannot see the installed packages.
    command = [sys.executable, "-P", "-m", "backtrail", "hook", host, "--home", home]
    details = [f"--pid={pid}", f"--folder={folder}", f"--sent={sent}"]
    return subprocess.check_output(
        [*command, *details, f"--hung={hung}"], input=payload, stderr=subprocess.DEVNULL
    )


def _describe_terminal() -> dict[str, object]:
    terminals = [system.isatty(descriptor) for descriptor in range(3)]
    # On Windows only the output has a size.
    sized = next((descriptor for descriptor in (1, 2) if terminals[descriptor]), 0)
    has_size = terminals[sized] and (sized or sys.platform != "win32")
    try:
        cwd = system.getcwdb()
    except OSError:
        cwd = b""
    return {
        "cwd": cwd,
        "pid": system.getpid(),
        "terminals": terminals,
        "columns": system.get_terminal_size(sized).columns if has_size else 0,
        "environment": {
            name: system.environ[name] for name in _PASSED_ON if name in system.environ
        },
    }


def _dispatch(arguments: list[str]) -> int:
    environment, terminal = system.environ, _describe_terminal()
    if "run" in arguments:
        terminal["environment"] = dict(environment)
    if len(arguments) == 2 and arguments[0] == "hook" and arguments[1][:1] != "-":
        relay_hook(arguments[1], wire.state_home(environment).decode(*_ENCODING))
    # A hung service must not hold up a host.
    is_local = arguments[:1] in (["hook"], ["mcp"]) or b"_BACKTRAIL_COMPLETE" in environment
    if wire.service_allowed(environment) and not is_local:
        folder = terminal["cwd"]
        assert isinstance(folder, bytes)
        if arguments[:1] == ["-C"] and len(arguments) > 1:
            given = wire.with_slashes(arguments[1].encode(*_ENCODING))
            folder = given if given[:1] == b"/" or given[1:3] == b":/" else folder + b"/" + given
        request = marshal.dumps((arguments, terminal))
        try:
            done = forward(wire.COMMAND, request, folder, wire.state_home(environment))
        except EOFError:
            from backtrail.ui.cli.main import report_stopped_service

            return report_stopped_service(terminal, perform)
        if done is not None:
            return int(done)
    from backtrail.ui.cli.main import run_here

    return run_here(arguments, terminal, perform)


def main() -> None:
    if sys.platform != "win32" and hasattr(sys.modules["__main__"], "re"):
        from backtrail.platform.script import drop_slow_import

        drop_slow_import()
    try:
        code = _dispatch(sys.argv[1:])
        if _child:
            from backtrail.platform.children import exit_code, exit_like, run_child

            command, folder, afterwards = marshal.loads(_child.pop())
            status, tail = run_child(command, folder)
            if afterwards:
                output = tail.decode(errors="replace")
                _dispatch([*afterwards, f"--status={exit_code(status)}", f"--output={output}"])
            code = exit_like(status)
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:
        code = 141
    # Tearing the interpreter down takes longer than a snapshot.
    system._exit(code)
