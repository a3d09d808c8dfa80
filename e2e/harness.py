"""Runs botwatch and its peers as processes on loopback."""

import json
import os
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

BINARY = os.environ["BOTWATCH"]
TOOLS = Path(os.environ["E2E_TOOLS"])
AXE_SCRIPT = TOOLS / "node_modules/axe-core/axe.min.js"

# Long enough for a busy machine. Only a failing test waits it out.
PATIENCE_SECONDS = 120

T = TypeVar("T")


def eventually(what: str, look: Callable[[], T]) -> T:
    """The first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)
    return found


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def fetch(url: str, data: bytes | None = None) -> tuple[int, str]:
    """A reply's status and text. With `data` it is a POST."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(url, data, timeout=PATIENCE_SECONDS) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as reply:
        return reply.code, reply.read().decode()


class Process:
    """A background process, whose output goes to a file."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        env: dict[str, str] | None = None,
    ) -> None:
        self.log_path = log
        with log.open("w") as file:
            self.child = subprocess.Popen(
                command,
                cwd=log.parent,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def wait_until(self, what: str, look: Callable[[], T]) -> T:
        def look_while_alive() -> T:
            assert self.child.poll() is None, f"it exited:\n{self.log()}"
            return look()

        return eventually(what, look_while_alive)

    def wait_for_port(self, port: int) -> None:
        def is_open() -> bool:
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        self.wait_until(f"port {port} is open", is_open)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.child.send_signal(how)
        try:
            self.child.wait(PATIENCE_SECONDS)
        finally:
            self.child.kill()


class Dashboard:
    """A running `botwatch serve` or `botwatch demo`."""

    def __init__(self, process: Process) -> None:
        def address() -> str:
            line, newline, _ = process.log().partition("Serving on ")[2].partition("\n")
            return line.rstrip("/") if newline else ""

        self.process = process
        self.url = process.wait_until("botwatch listens", address)

    def get(self, path: str) -> tuple[int, str]:
        return fetch(self.url + path)

    def text(self, path: str) -> str:
        """The body of a page that must be there."""
        status, text = self.get(path)
        assert status == 200, f"{path} gave {status}: {text}"
        return text

    def json(self, path: str) -> Any:
        return json.loads(self.text(path))


class Botwatch:
    """The binary, with a folder to run in and a private Postgres cluster of its own."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder = folder
        self.cleanup = cleanup
        self.env = {
            "PATH": os.environ["PATH"],
            "BOTWATCH_DATA_DIR": str(folder / "data"),
        }
        self.started = 0
        cleanup.callback(self.attempt, "db", "stop")

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        return path

    def attempt(self, *args: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [BINARY, *args],
            cwd=self.folder,
            env=self.env,
            text=True,
            capture_output=True,
            timeout=PATIENCE_SECONDS,
        )

    def run(self, *args: str | Path) -> str:
        """The output of a command that must succeed."""
        done = self.attempt(*args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def status(self) -> Any:
        return json.loads(self.run("status", "--json"))

    def start(self, *args: str | Path) -> Process:
        self.started += 1
        log = self.folder / f"botwatch-{self.started}.log"
        process = Process([BINARY, *args], log, self.env)
        self.cleanup.callback(process.stop)
        return process

    def serve(self, *args: str | Path) -> Dashboard:
        return Dashboard(self.start("serve", "--listen", "127.0.0.1:0", *args))

    def demo(self) -> Dashboard:
        return Dashboard(self.start("demo", "--listen", "127.0.0.1:0"))
