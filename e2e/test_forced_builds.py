"""botwatch settles failures on a real master by asking for builds, while nobody acts."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from buildbot_lab import PASSWORD, USER, VERSIONS, Lab
from harness import Botwatch, eventually
from watcher import Watcher

BROKEN = 50
BUILD_NOW = "\n\nBuild now."
# What the worker's script does to make the project's tests fail.
SPOIL = "echo 'exit 1' > halve"


@pytest.fixture(params=VERSIONS)
def lab(request: pytest.FixtureRequest, folder: Path, cleanup: ExitStack) -> Lab:
    lab = Lab(request.param, "buildbot_forcing_master.py", ["box"], folder, cleanup)
    lab.wait_for_workers()
    lab.land("Add a program (#100)" + BUILD_NOW, 100)
    eventually("it is built", lambda: any(b["complete"] for b in lab.builds("linux")))
    return lab


def watch(
    botwatch: Botwatch, lab: Lab, scheduler: str = "blue", login: bool = True
) -> Watcher:
    lines = ["interval_seconds = 1", "requests_per_second = 50", "[[buildbot]]"]
    lines += [f"url = '{lab.url}'", f"force_scheduler = '{scheduler}'"]
    if login:
        botwatch.write("secret", PASSWORD)
        lines += [f"username = '{USER}'", "password = { file = 'secret' }"]
    config = botwatch.write("botwatch.toml", "\n".join(lines))
    return Watcher(botwatch.serve("--config", config))


def land_batch(lab: Lab, size: int, culprit: int | None = None) -> None:
    """Lands #1 and on, which look alike, and has them built together."""
    for number in range(1, size + 1):
        limit = BROKEN + number if culprit and number >= culprit else 100 + number
        end = BUILD_NOW if number == size else ""
        lab.land(f"Adjust the limit (#{number}){end}", limit)


def incident(watcher: Watcher) -> Any:
    """Until the failure has been judged, its incident's address leads to the build."""
    found = watcher.answer("incidents/linux/2/any")
    return "incident" in found and found


def settled(watcher: Watcher, lab: Lab) -> tuple[Any, int]:
    """Waits until no build is wanted. Gives the incident, and how many were forced."""

    def is_settled() -> Any:
        found = incident(watcher)
        return found and not (found["outlook"] or {}).get("build") and found

    found = eventually("the incident is settled", is_settled)
    return found, len(lab.builds("linux")) - 2


def forced_by_botwatch(lab: Lab) -> int:
    return sum('"POST ' in line for line in lab.requests_by_botwatch())


def test_the_culprit_among_16_is_named_within_7_builds(lab, botwatch):
    watcher = watch(botwatch, lab)
    land_batch(lab, 16, culprit=11)
    found, forced = settled(watcher, lab)
    assert found["incident"]["culprit"]["text"] == "#11"
    assert forced <= 7
    assert [watcher.label(number) for number in (11, 12, 16)] == [
        "real",
        "preexisting",
        "preexisting",
    ]
    asked = [it for it in found["timeline"] if it["text"].startswith("botwatch asks")]
    assert len(asked) == forced
    reason = lab.send("api/v2/builders/linux/builds/3?property=reason").decode()
    assert f"{watcher.dashboard.url}/incidents/linux/2/" in reason


def test_a_first_flake_is_cleared_within_2_builds(lab, botwatch):
    watcher = watch(botwatch, lab)
    meddle = lab.home / "meddle"
    meddle.write_text(f"{SPOIL}; rm {meddle}")
    land_batch(lab, 1)
    found, forced = settled(watcher, lab)
    assert (found["verdict"]["label"], watcher.label(1)) == ("flaky", "flaky")
    assert forced <= 2


def test_a_change_on_the_worker_is_external_within_3_builds(lab, botwatch):
    watcher = watch(botwatch, lab)
    (lab.home / "meddle").write_text(SPOIL)
    land_batch(lab, 1)
    found, forced = settled(watcher, lab)
    assert (found["verdict"]["label"], watcher.label(1)) == ("external", "external")
    assert forced <= 3


def test_a_break_that_shows_half_of_the_time_gets_no_innocent_commit_named(
    lab, botwatch
):
    watcher = watch(botwatch, lab)
    # Of each four runs of the broken program, the last two pass.
    (lab.home / "meddle").write_text(
        f"""if ! ./halve 80; then
            echo >> {lab.home}/runs
            if [ $((($(wc -l < {lab.home}/runs) - 1) % 4)) -ge 2 ]; then exit 0; fi
        fi"""
    )
    land_batch(lab, 8, culprit=3)
    found, _ = settled(watcher, lab)
    assert (found["incident"]["culprit"] or {"text": "#3"})["text"] == "#3"
    assert all(watcher.label(n) != "real" for n in range(1, 9) if n != 3)


def test_a_refusal_and_a_form_without_a_commit_are_shown(lab, botwatch):
    land_batch(lab, 2, culprit=1)
    watcher = watch(botwatch, lab, scheduler="newest")
    eventually(
        "the form is found wanting",
        lambda: "no field `revision`" in watcher.dashboard.text("/status"),
    )
    watcher.dashboard.process.stop()

    watcher = watch(botwatch, lab, login=False)
    eventually(
        "the refusal is shown",
        lambda: "allow to force builds" in watcher.dashboard.text("/status"),
    )
    eventually("it is logged", lambda: forced_by_botwatch(lab))
    assert (forced_by_botwatch(lab), len(lab.builds("linux"))) == (1, 2)
