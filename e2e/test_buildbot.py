"""A real master and worker, which compile a program and run lit on it."""

import json
import os
import shutil
import signal
import subprocess
import urllib.parse
from pathlib import Path

import feedparser
import pytest
from harness import TOOLS, Process, eventually, fetch, free_port

HERE = Path(__file__).parent


class Lab:
    def __init__(self, venv, home, cleanup):
        self.home = home
        (home / "hold").touch()
        self.project = home / "project"
        shutil.copytree(HERE / "project", self.project)
        self.git("init", "--initial-branch=main")

        web_port, worker_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{web_port}"
        env = {
            "PATH": f"{TOOLS / venv / 'bin'}:{os.environ['PATH']}",
            "LAB_HOME": str(home),
            "LAB_WEB_PORT": str(web_port),
            "LAB_WORKER_PORT": str(worker_port),
        }
        for command in (
            "buildbot create-master master",
            f"buildbot-worker create-worker worker 127.0.0.1:{worker_port} box unused",
        ):
            subprocess.run(
                command.split(), cwd=home, env=env, check=True, capture_output=True
            )
        shutil.copy(HERE / "buildbot_master.py", home / "master/master.cfg")
        for program, name in (("buildbot", "master"), ("buildbot-worker", "worker")):
            start = [program, "start", "--nodaemon", name]
            process = Process(start, home / f"{name}.log", env)
            # Asked nicely, a master waits for its builds.
            cleanup.callback(process.stop, signal.SIGKILL)
            process.wait_for_port(web_port)
            process.wait_for_port(worker_port)

    def git(self, *args):
        command = ["git", "-c", "user.name=dev1", "-c", "user.email=dev1@example.org"]
        return subprocess.check_output(
            [*command, *args],
            cwd=self.project,
            text=True,
            env={"PATH": os.environ["PATH"]},
        ).strip()

    def land(self, message, limit):
        """Commits the program with this limit, and tells the master."""
        source = (HERE / "project/halve.c").read_text()
        (self.project / "halve.c").write_text(source.replace("100", str(limit)))
        self.git("add", ".")
        self.git("commit", "--message", message)
        change = {
            "revision": self.git("rev-parse", "HEAD"),
            "branch": "main",
            "author": "dev1 <dev1@example.org>",
            "comments": message,
            "files": json.dumps(["halve.c"]),
            "repository": str(self.project),
        }
        form = urllib.parse.urlencode(change).encode()
        assert fetch(f"{self.url}/change_hook/base", form)[0] == 200

    def requests_by_botwatch(self):
        lines = (self.home / "master/http.log").read_text().splitlines()
        return [line for line in lines if '"botwatch/' in line]


@pytest.fixture(params=["buildbot3", "buildbot4"])
def lab(request, folder, cleanup):
    return Lab(request.param, folder, cleanup)


def test_a_break_and_its_fix_show_on_the_page_and_in_the_feed(lab, botwatch):
    settings = f'requests_per_second = 50\n[[buildbot]]\nurl = "{lab.url}"'
    config = botwatch.write("botwatch.toml", f"interval_seconds = 1\n{settings}")
    dashboard = botwatch.serve("--config", config)

    def counts():
        status = botwatch.status()
        return status["builds"], status["failed_builds"]

    def feed_titles():
        feed = feedparser.parse(dashboard.text("/builders/linux/feed.xml"))
        assert not feed.bozo
        return [entry.title for entry in feed.entries]

    def verdict(number):
        status, text = dashboard.get(f"/api/v1/pr/{number}")
        return status == 200 and (json.loads(text)["verdict"] or {}).get("label")

    lab.land("Add a program (#1)", limit=100)
    eventually("the first build passes", lambda: counts() == (1, 0))

    lab.land("Lower the limit (#2)", limit=10)
    eventually("the break is seen", lambda: counts() == (2, 1))
    eventually("the break is in the feed", feed_titles)
    (build,) = dashboard.json("/api/v1/pr/2")["builds"]
    assert (build["builder"], build["number"]) == ("linux", 2)
    tests = sorted(failure["test"]["name"] for failure in build["failures"])
    assert tests == ["Demo :: large.test", "Demo :: medium.test"]
    for failure in build["failures"]:
        assert "the number is too large" in failure["crash"]["message"]
    page = dashboard.text("/builders/linux")
    assert "the number is too large" in page or "large.test" in page
    assert "x86-gadget" in page

    lab.land('Revert "Lower the limit (#2)" (#3)', limit=100)
    eventually("the fix is seen", lambda: counts() == (3, 1))
    eventually(
        "the recovery is in the feed", lambda: "recover" in feed_titles()[0].lower()
    )
    assert "passing" in dashboard.text("/builders/linux/badge.svg")
    eventually("the change is blamed", lambda: verdict(2) == "real")

    # An idle cycle, while the slow builder's first build still runs.
    dashboard.process.stop()
    before = len(lab.requests_by_botwatch())
    botwatch.run("poll", "--config", config)
    assert 0 < len(lab.requests_by_botwatch()) - before <= 5

    # That build ends long after later ones. The two commits behind it make one more.
    (lab.home / "hold").unlink()
    botwatch.serve("--config", config)
    eventually("the slow builds are seen", lambda: counts() == (5, 1))
