"""A real master behind a login, on which not every build is of the newest commit."""

import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
from buildbot_lab import PASSWORD, USER, VERSIONS, Lab, Repository
from harness import Botwatch
from watcher import Watcher

BROKEN, FINE = 10, 100
INNOCENT = (None, "preexisting")


@pytest.fixture(params=VERSIONS)
def lab(request: pytest.FixtureRequest, folder: Path, cleanup: ExitStack) -> Lab:
    workers = ["box", "spare"]
    lab = Lab(request.param, "buildbot_busy_master.py", workers, folder, cleanup)
    lab.log_in()
    lab.wait_for_workers()
    return lab


def configure(botwatch: Botwatch, lab: Lab, password: str | None) -> Path:
    lines = ["interval_seconds = 1", "requests_per_second = 50"]
    lines += ["[[buildbot]]", f"url = '{lab.url}'"]
    if password:
        botwatch.write("secret", password)
        lines += [f"username = '{USER}'", "password = { file = 'secret' }"]
    return botwatch.write("botwatch.toml", "\n".join(lines))


@pytest.fixture
def watcher(lab: Lab, botwatch: Botwatch) -> Watcher:
    return Watcher(botwatch.serve("--config", configure(botwatch, lab, PASSWORD)))


def test_builds_of_old_or_patched_code_are_no_recovery(lab, watcher):
    good = lab.land("Add a program (#1)", FINE)
    watcher.expect_build("linux", 1, "landed")
    lab.land("Lower the limit (#2)", BROKEN)
    watcher.expect_build("linux", 2, "landed")

    lab.force("linux", good[:10])
    assert watcher.expect_build("linux", 3, "forced")["revision"] == good
    lab.rebuild("linux", 1)
    assert watcher.expect_build("linux", 4, "forced")["revision"] == good
    lab.try_limit("linux", FINE)
    assert watcher.expect_build("linux", 5, "try")["result"] == "passed"
    lab.try_limit("stage1", FINE)
    assert watcher.expect_build("stage2", 1, "try")["result"] == "passed"
    assert watcher.state("linux") == "failing"

    newest = lab.land("Add a note (#3)")
    watcher.expect_build("linux", 6, "landed")
    lab.force("linux")
    assert watcher.expect_build("linux", 7, "forced")["revision"] == newest
    watcher.expect_label(2, "real")
    watcher.expect_label(3, "preexisting")
    assert watcher.state("linux") == "failing"

    lab.force("quitter")
    assert watcher.expect_build("quitter", 1, "forced")["result"] == "void"


def test_a_pull_request_is_judged_against_its_base(lab, watcher):
    lab.land("Add a program (#1)", FINE)
    watcher.expect_build("linux", 1, "landed")
    lab.propose(7, "Try a lower limit", BROKEN)
    watcher.expect_build("linux", 2, "pull")
    watcher.expect_label(7, "real")
    assert "Try a lower limit" in watcher.dashboard.text("/pr/7")
    assert watcher.state("linux") == "passing"

    lab.land("Lower the limit (#2)", BROKEN)
    watcher.expect_build("linux", 3, "landed")
    lab.propose(8, "Add a note")
    watcher.expect_build("linux", 4, "pull")
    lab.propose(9, "Raise the limit", FINE)
    assert watcher.expect_build("linux", 5, "pull")["result"] == "passed"
    watcher.expect_label(8, "preexisting")
    # One failure of landed code convicts nobody, and the passing pull request is no recovery.
    lab.land("Add a note (#3)")
    watcher.expect_label(2, "real")
    assert watcher.state("linux") == "failing"


def test_a_break_is_found_in_the_second_codebase(lab, watcher):
    library = Repository(lab.home / "library")
    library.commit("Add a library")
    lab.land("Add a program (#1)", FINE, codebase="app")
    watcher.expect_build("pair", 1, "landed")
    lab.land("Add a note (#2)", repository=library, codebase="library")
    watcher.expect_build("pair", 2, "landed")
    lab.land("Lower the limit (#3)", BROKEN, library, codebase="library")
    watcher.expect_build("pair", 3, "landed")
    lab.land("Add a note (#4)", codebase="app")
    watcher.expect_build("pair", 4, "landed")

    watcher.expect_label(3, "real", "acme/library")
    watcher.expect_label(4, "preexisting")
    assert watcher.label(1) in INNOCENT
    assert watcher.label(2, "acme/library") in INNOCENT
    assert watcher.state("pair") == "failing"


def test_two_workers_finish_out_of_order_and_go_away(lab, watcher):
    lab.land("Add a program (#1)", FINE)
    watcher.expect_build("linux", 1, "landed")
    (lab.home / "hold-2").touch()
    lab.land("Lower the limit (#2)", BROKEN)
    lab.wait_for_start("linux", 2)
    lab.land('Revert "Lower the limit (#2)" (#3)', FINE)
    overtaking = watcher.expect_build("linux", 3, "landed")
    (lab.home / "hold-2").unlink()
    assert watcher.expect_build("linux", 2, "landed")["worker"] != overtaking["worker"]
    watcher.expect_label(2, "real")
    assert watcher.label(3) in INNOCENT
    assert watcher.state("linux") == "passing"

    # Only `linux` has a second worker.
    lab.workers["box"].stop(signal.SIGKILL)
    watcher.expect_state("pair", "offline")
    assert watcher.state("linux") == "passing"
    lab.workers["spare"].stop(signal.SIGKILL)
    watcher.expect_state("linux", "offline")
    page = watcher.dashboard.text("/builders/linux")
    assert "Lab Admins" in page and "admins@" not in page

    lab.start("buildbot-worker", "spare")
    watcher.expect_state("linux", "passing")


def test_the_master_needs_the_right_password(lab, botwatch):
    def poll(password):
        return botwatch.attempt("poll", "--config", configure(botwatch, lab, password))

    assert "may need a `username`" in poll(None).stderr
    assert f"cannot log in as {USER}" in poll("guess").stderr
    assert poll(PASSWORD).returncode == 0

    # An idle cycle, after the refused request and the login that each process starts with.
    before = len(lab.requests_by_botwatch())
    assert poll(PASSWORD).returncode == 0
    assert 2 < len(lab.requests_by_botwatch()) - before <= 2 + 5
