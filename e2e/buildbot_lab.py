"""Runs a real Buildbot master with its workers, and does to it what people do."""

import base64
import json
import os
import shutil
import signal
import subprocess
import urllib.parse
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness import PATIENCE_SECONDS, TOOLS, Process, eventually, fetch, free_port

HERE = Path(__file__).parent
VERSIONS = ["buildbot3", "buildbot4"]
AUTHOR = "dev1 <dev1@example.org>"
USER, PASSWORD = "dev1", "open sesame"


class Repository:
    """A copy of e2e/project. Its program fails two tests if its limit is below 40."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # What changes give as its address. Builds clone it from its path.
        self.url = f"https://github.com/acme/{path.name}"
        shutil.copytree(HERE / "project", path)
        self.git("init", "--initial-branch=main")

    def git(self, *args: str) -> str:
        command = ["git", "-c", "user.name=dev1", "-c", "user.email=dev1@example.org"]
        return subprocess.check_output(
            [*command, *args],
            cwd=self.path,
            text=True,
            env={"PATH": os.environ["PATH"]},
        ).strip()

    def edit(self, limit: int | None) -> str:
        """Sets the limit, or else adds to the notes. Returns the file's name."""
        if limit is None:
            with (self.path / "notes.txt").open("a") as notes:
                notes.write("More.\n")
            return "notes.txt"
        source = (HERE / "project/halve.c").read_text()
        (self.path / "halve.c").write_text(source.replace("100", str(limit)))
        return "halve.c"

    def commit(self, message: str) -> str:
        self.git("add", ".")
        self.git("commit", "--message", message)
        return self.git("rev-parse", "HEAD")


class Lab:
    def __init__(
        self,
        version: str,
        config: str,
        workers: list[str],
        home: Path,
        cleanup: ExitStack,
    ) -> None:
        self.home = home
        self.cleanup = cleanup
        self.project = Repository(home / "project")
        web_port, self.worker_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{web_port}"
        self.env = {
            "PATH": f"{TOOLS / version / 'bin'}:{os.environ['PATH']}",
            "HOME": str(home),
            "LAB_HOME": str(home),
            "LAB_WEB_PORT": str(web_port),
            "LAB_WORKER_PORT": str(self.worker_port),
            "LAB_USER": USER,
            "LAB_PASSWORD": PASSWORD,
        }
        self.browser = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )

        self.run("buildbot", "create-master", "master")
        shutil.copy(HERE / config, home / "master/master.cfg")
        self.master = self.start("buildbot", "master")
        self.master.wait_for_port(web_port)
        self.master.wait_for_port(self.worker_port)
        self.workers = {name: self.start_worker(name) for name in workers}

    def run(self, *command: str) -> None:
        done = subprocess.run(
            command,
            cwd=self.home,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self, program: str, folder: str) -> Process:
        command = [program, "start", "--nodaemon", folder]
        process = Process(command, self.home / f"{folder}.log", self.env)
        # Asked nicely, a master waits for its builds.
        self.cleanup.callback(process.stop, signal.SIGKILL)
        return process

    def create_worker(self, name: str) -> None:
        master = f"127.0.0.1:{self.worker_port}"
        self.run("buildbot-worker", "create-worker", name, master, name, "unused")
        (self.home / name / "info/admin").write_text("Lab Admins <admins@example.org>")

    def start_worker(self, name: str) -> Process:
        self.create_worker(name)
        return self.start("buildbot-worker", name)

    def log_in(self) -> None:
        secret = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {secret}"}
        login = urllib.request.Request(f"{self.url}/auth/login", headers=headers)
        self.browser.open(login, timeout=PATIENCE_SECONDS).close()

    def send(self, path: str, body: Any = None, **headers: str) -> bytes:
        """With a body it is a POST of JSON."""
        data = None if body is None else json.dumps(body).encode()
        headers["Content-Type"] = "application/json"
        request = urllib.request.Request(f"{self.url}/{path}", data, headers)
        with self.browser.open(request, timeout=PATIENCE_SECONDS) as reply:
            return reply.read()

    def control(self, path: str, method: str, **params: str) -> None:
        call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.send(f"api/v2/{path}", call)

    def builds(self, builder: str) -> list[Any]:
        path = f"api/v2/builders/{builder}/builds?order=number"
        return json.loads(self.send(path))["builds"]

    def wait_for_workers(self) -> None:
        def are_connected() -> bool:
            workers = json.loads(self.send("api/v2/workers"))["workers"]
            return sum(bool(w["connected_to"]) for w in workers) == len(self.workers)

        eventually("the workers connect", are_connected)

    def wait_for_start(self, builder: str, number: int) -> None:
        eventually(f"{builder} starts", lambda: len(self.builds(builder)) >= number)

    def land(
        self,
        message: str,
        limit: int | None = None,
        repository: Repository | None = None,
        codebase: str = "",
    ) -> str:
        """Commits an edit, tells the master, and returns the commit's hash."""
        repository = repository or self.project
        file = repository.edit(limit)
        revision = repository.commit(message)
        self.announce(revision, message, file, repository, codebase)
        return revision

    def announce(
        self,
        revision: str,
        message: str,
        file: str,
        repository: Repository | None = None,
        codebase: str = "",
    ) -> None:
        """Tells the master of a commit that changes one file."""
        change = {
            "revision": revision,
            "branch": "main",
            "author": AUTHOR,
            "comments": message,
            "files": json.dumps([file]),
            "repository": (repository or self.project).url,
            "codebase": codebase,
        }
        form = urllib.parse.urlencode(change).encode()
        assert fetch(f"{self.url}/change_hook/base", form)[0] == 200

    def propose(self, number: int, title: str, limit: int | None = None) -> None:
        """Opens a pull request, as GitHub would tell of it."""
        git = self.project.git
        git("checkout", "--quiet", "--detach")
        self.project.edit(limit)
        head = self.project.commit(title)
        git("checkout", "--quiet", "--detach", "main")
        git("merge", "--no-ff", "--message", "Merge", head)
        git("update-ref", f"refs/pull/{number}/merge", "HEAD")
        git("checkout", "--quiet", "main")
        repository = {"full_name": "acme/project", "html_url": self.project.url}
        event = {
            "action": "opened",
            "number": number,
            "sender": {"login": "dev2"},
            "repository": repository,
            "pull_request": {
                "title": title,
                "body": None,
                "commits": 1,
                "created_at": "2020-01-01T00:00:00Z",
                "head": {"sha": head},
                "base": {"ref": "main", "repo": repository},
                "_links": {"html": {"href": f"{self.project.url}/pull/{number}"}},
            },
        }
        self.send("change_hook/github", event, **{"X-GitHub-Event": "pull_request"})

    def try_limit(self, builder: str, limit: int) -> None:
        """Sends a patch on the newest commit with `buildbot try`."""
        self.project.edit(limit)
        (self.home / "patch").write_text(self.project.git("diff") + "\n")
        self.project.git("checkout", "--quiet", ".")
        self.run(
            *("buildbot", "try", "--connect=pb", "--diff=patch", "--patchlevel=1"),
            f"--master=127.0.0.1:{self.worker_port}",
            f"--username={USER}",
            f"--passwd={PASSWORD}",
            f"--builder={builder}",
            f"--baserev={self.project.git('rev-parse', 'HEAD')}",
            f"--repository={self.project.url}",
            "--branch=main",
        )

    def force(self, builder: str, revision: str = "") -> None:
        builders = json.loads(self.send(f"api/v2/builders/{builder}"))["builders"]
        self.control(
            "forceschedulers/blue",
            "force",
            builderid=str(builders[0]["builderid"]),
            branch="main",
            revision=revision,
        )

    def rebuild(self, builder: str, number: int) -> None:
        build = self.builds(builder)[number - 1]
        self.control(f"builds/{build['buildid']}", "rebuild")

    def requests_by_botwatch(self) -> list[str]:
        lines = (self.home / "master/http.log").read_text().splitlines()
        return [line for line in lines if '"botwatch/' in line]
