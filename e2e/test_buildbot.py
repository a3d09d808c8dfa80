"""A real master and worker, which compile a program and run lit on it."""

import json

import feedparser
import pytest
from buildbot_lab import VERSIONS, Lab
from harness import eventually


@pytest.fixture(params=VERSIONS)
def lab(request, folder, cleanup):
    (folder / "hold").touch()
    return Lab(request.param, "buildbot_master.py", ["box"], folder, cleanup)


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
