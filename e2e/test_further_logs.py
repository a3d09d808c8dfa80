"""Tests that are disabled or renamed, and packages that change, on a real master."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from buildbot_lab import VERSIONS, Lab
from harness import Botwatch, eventually
from watcher import Watcher

TESTS = """import ink, pytest, shop
def test_nothing(): pass
def test_ink(): assert ink.draw() == "line"
{mark}
def {name}(): assert shop.TOTAL == 3
"""


class Shop:
    """A project whose commits are built one by one, and followed by botwatch."""

    def __init__(self, lab: Lab, watcher: Watcher) -> None:
        self.lab, self.watcher = lab, watcher
        self.builder = "solo"
        self.pulls = 0

    def install(self, worker: str, version: str) -> None:
        """Gives a worker the package `ink`, whose version 2.0 is broken."""
        folder = self.lab.home / worker / "site-packages"
        shutil.rmtree(folder, ignore_errors=True)
        record = folder / f"ink-{version}.dist-info"
        record.mkdir(parents=True)
        metadata = f"Metadata-Version: 2.1\nName: ink\nVersion: {version}\n"
        (record / "METADATA").write_text(metadata)
        body = "raise OSError('no pen')" if version == "2.0" else "return 'line'"
        (folder / "ink.py").write_text(f"def draw():\n    {body}\n")

    def build(self, file: str, text: str) -> int:
        """Lands a pull request that writes a file, builds it, and gives its number."""
        self.pulls += 1
        (self.lab.project.path / file).write_text(text)
        message = f"Do some work (#{self.pulls})"
        revision = self.lab.project.commit(message)
        self.lab.announce(revision, message, file)
        self.lab.force(self.builder, revision)
        self.watcher.expect_build(self.builder, self.pulls, "forced")
        return self.pulls

    def build_tests(self, name: str = "test_total", mark: str = "") -> int:
        return self.build("test_shop.py", TESTS.format(name=name, mark=mark))

    def build_other(self) -> int:
        return self.build("other.py", f"NUMBER = {self.pulls}\n")

    def break_total(self) -> int:
        self.build_tests()
        culprit = self.build("shop.py", "TOTAL = 4\n")
        self.build_other()
        self.build_other()
        self.watcher.expect_label(culprit, "real")
        return culprit

    def incident(self, build: int) -> Any:
        return self.watcher.answer(f"incidents/{self.builder}/{build}/failure")


@pytest.fixture(params=VERSIONS)
def shop(
    request: pytest.FixtureRequest, folder: Path, cleanup: ExitStack, botwatch: Botwatch
) -> Shop:
    workers = ["box", "crate"]
    lab = Lab(request.param, "buildbot_upgraded_master.py", workers, folder, cleanup)
    lab.wait_for_workers()
    (lab.project.path / "shop.py").write_text("TOTAL = 3\n")
    settings = f"""
        interval_seconds = 1
        requests_per_second = 50
        [[buildbot]]
        url = "{lab.url}"
    """
    config = botwatch.write("botwatch.toml", settings)
    shop = Shop(lab, Watcher(botwatch.serve("--config", config)))
    for worker in workers:
        shop.install(worker, "1.9")
    return shop


def test_a_skipped_test_is_listed_until_it_runs_again(shop: Shop) -> None:
    culprit = shop.break_total()
    skipper = shop.build_tests(mark="@pytest.mark.skip(reason='later')")
    (listed,) = eventually(
        "it is listed", lambda: shop.watcher.answer("disabled")["tests"]
    )
    assert listed["test"]["text"] == "test_shop.py::test_total"
    incident = listed["incident"]
    assert incident["disabled"]["text"] == f"disabled by #{skipper}, not fixed"
    assert (incident["culprit"]["text"], incident["remedy"]) == (f"#{culprit}", None)

    shop.build("shop.py", "TOTAL = 3\n")
    shop.build_tests()
    eventually("it leaves", lambda: not shop.watcher.answer("disabled")["tests"])


def test_a_renamed_test_continues_its_break(shop: Shop) -> None:
    culprit = shop.break_total()
    renamer = shop.build_tests(name="test_sum")
    shop.watcher.expect_label(renamer, "preexisting")
    (broken,) = shop.watcher.answer("tree")["broken"]
    assert (broken["culprit"]["text"], broken["builds"]) == (f"#{culprit}", 4)


def test_an_upgraded_package_is_shown_and_blamed(shop: Shop) -> None:
    shop.build_tests()
    shop.build_other()
    shop.install("box", "2.0")
    bystander = shop.build_other()
    shop.build_other()
    shop.build_other()
    shop.watcher.expect_label(bystander, "external")
    upgrade = {"name": "ink", "good": "1.9", "bad": "2.0", "origin": "outside"}
    assert shop.incident(bystander)["differences"]["versions"] == [upgrade]


def test_one_upgraded_worker_is_told_from_its_sibling(shop: Shop) -> None:
    shop.builder = "pair"
    shop.build_tests()
    shop.install("crate", "2.0")
    first, _, second = (shop.build_other() for _ in range(3))
    for pull in (first, second):
        shop.watcher.expect_label(pull, "infra")
    assert (
        "on the worker crate" in shop.incident(first)["verdict"]["reasons"][0]["text"]
    )
    differences = shop.incident(first)["differences"]
    assert differences["workers"]["bad"]["text"] == "crate"
    eventually(
        "versions are read", lambda: shop.incident(first)["differences"]["versions"]
    )
