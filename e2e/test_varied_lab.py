"""A real master whose steps, builders and workers are set up in unusual ways."""

import signal
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from buildbot_lab import VERSIONS, Lab
from harness import Botwatch, eventually
from watcher import Watcher

BROKEN, FINE = 10, 100


@pytest.fixture(params=VERSIONS)
def lab(request: pytest.FixtureRequest, folder: Path, cleanup: ExitStack) -> Lab:
    lab = Lab(request.param, "buildbot_varied_master.py", ["box"], folder, cleanup)
    lab.wait_for_workers()
    return lab


@pytest.fixture
def watcher(lab: Lab, botwatch: Botwatch) -> Watcher:
    settings = f"""
        interval_seconds = 1
        requests_per_second = 50
        [[buildbot]]
        url = "{lab.url}"
        branch_property = "product_branch"
        revision_property = "product_revision"
    """
    config = botwatch.write("botwatch.toml", settings)
    return Watcher(botwatch.serve("--config", config))


def build(lab: Lab, watcher: Watcher, builder: str, revision: str = "") -> Any:
    """Forces a build, and gives what botwatch says of it."""
    number = len(lab.builds(builder)) + 1
    lab.force(builder, revision)
    return watcher.expect_build(builder, number, "forced")


def test_only_a_builds_own_failures_count(lab: Lab, watcher: Watcher) -> None:
    good = lab.land("Add a program (#1)", FINE)
    assert build(lab, watcher, "tolerant", good)["result"] == "passed"
    bad = lab.land("Lower the limit (#2)", BROKEN)
    failures = build(lab, watcher, "tolerant", bad)["failures"]
    tests = sorted(failure["test"]["name"] for failure in failures)
    assert tests == ["Demo :: large.test", "Demo :: medium.test"]

    for builder, reason in [("parent", "triggered"), ("gate", "base")]:
        assert build(lab, watcher, builder, bad)["failures"] == []
        (listed,) = watcher.answer(f"builders/{builder}?show=all")["builds"]
        assert (listed["result"], listed["no_result"]) == ("void", reason)

    # One configured builder ran both of the parent's builds.
    watcher.expect_state("strict", "failing")
    watcher.expect_state("lax", "passing")

    scripted = build(lab, watcher, "scripted")
    assert (scripted["branch"], scripted["revision"]) == ("next", "c0ffee1")


def test_a_force_push_drops_commits(lab: Lab, watcher: Watcher) -> None:
    merge = "Merge pull request #{} from dev1/work\n\nWork on it".format
    base = lab.land("Add a program (#1)", FINE)
    build(lab, watcher, "plain", base)
    lab.land(merge(2), BROKEN)
    lab.land(merge(3))

    # Commits that reach the master within two seconds are taken for one push.
    time.sleep(4)
    lab.project.git("reset", "--hard", base)
    rebased = lab.land(merge(2), BROKEN)
    changes = build(lab, watcher, "plain", rebased)["changes"]
    assert [each["change"]["text"] for each in changes] == ["#2"]
    build(lab, watcher, "plain", lab.land(merge(4)))
    watcher.expect_label(2, "real")
    assert watcher.label(3) is None


def test_a_dropped_builder_is_retired(lab: Lab, watcher: Watcher) -> None:
    good = lab.land("Add a program (#1)", FINE)
    build(lab, watcher, "parent", good)
    build(lab, watcher, "plain", good)
    build(lab, watcher, "plain", lab.land("Lower the limit (#2)", BROKEN))
    eventually("the break is open", lambda: watcher.answer("tree")["broken"])

    (lab.home / "drop-plain").touch()
    lab.master.child.send_signal(signal.SIGHUP)
    watcher.expect_state("plain", "retired")
    assert watcher.answer("tree")["broken"] == []
    # No configuration has a virtual builder either.
    assert watcher.state("lax") == "passing"


def test_workers_are_paused_lost_or_idle(lab: Lab, watcher: Watcher) -> None:
    def expect_worker(name: str, **fields: object) -> None:
        eventually(
            f"{name} has {fields}",
            lambda: fields.items() <= watcher.answer(f"workers/{name}").items(),
        )

    expect_worker("cloud", state="disconnected")
    lab.create_worker("cloud")
    assert build(lab, watcher, "elastic")["result"] == "passed"

    lab.control("workers/box", "pause", reason="a new disk")
    expect_worker("box", state="paused", pause_reason="a new disk")
    lab.control("workers/box", "unpause")
    expect_worker("box", state="connected")

    (lab.home / "hold").touch()
    lab.force("held")
    eventually("its step runs", lambda: b'"hold"' in lab.send("api/v2/builds/2/steps"))
    lab.workers["box"].stop(signal.SIGKILL)
    # The master asks for the build again, and that request waits.
    expect_worker("box", state="gone", awaited=True)
    assert "It was lost in 1 of 1 build." in watcher.answer("workers/box")["summary"]
    assert "Worker box is offline" in watcher.dashboard.text("/workers/box/feed.xml")
    assert watcher.state("held") == "offline"

    expect_worker("cloud", state="disconnected")
    assert watcher.state("elastic") == "passing"


def test_a_merged_pull_request_answers_for_its_commits(
    lab: Lab, watcher: Watcher
) -> None:
    build(lab, watcher, "plain", lab.land("Add a program (#1)", FINE))
    time.sleep(4)
    lab.land("Lower the limit", BROKEN)
    merge = lab.land("Merge pull request #2 from dev1/work\n\nWork on it")
    build(lab, watcher, "plain", merge)
    assert len(watcher.answer("pr/2")["commits"]) == 2
    build(lab, watcher, "plain", lab.land("Add a note (#3)"))
    watcher.expect_label(2, "real")
