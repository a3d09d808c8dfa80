"""Runs docs/your-lab.md as it is written, on ports that are free."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from buildbot_lab import VERSIONS
from harness import BINARY, TOOLS, free_port

PAGE = Path(__file__).parent.parent / "docs/your-lab.md"


def stop_lab(folder):
    for pid_file in folder.glob("*/twistd.pid"):
        os.kill(int(pid_file.read_text()), signal.SIGKILL)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_walkthrough_prints_what_it_says(version, botwatch, cleanup):
    page = PAGE.read_text()
    for port in ["8010", "8080", "9989"]:
        page = page.replace(f":{port}", f":{free_port()}")
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    # e2e/run has installed what the first block does.
    _, *commands = [text for kind, text in blocks if kind == "sh"]
    paths = [Path(BINARY).parent, TOOLS / version / "bin", os.environ["PATH"]]
    cleanup.callback(stop_lab, botwatch.folder)

    with (botwatch.folder / "output").open("w") as output:
        done = subprocess.run(
            ["timeout", "300", "bash", "-ec", "".join(commands)],
            cwd=botwatch.folder,
            env={"PATH": ":".join(map(str, paths)), "HOME": str(botwatch.folder)},
            stdout=output,
            stderr=output,
        )
    printed = (botwatch.folder / "output").read_text()
    assert done.returncode == 0, printed
    expected = "".join(text for kind, text in blocks if kind == "text")
    for line in expected.splitlines():
        assert re.search(".*".join(map(re.escape, line.split("…"))), printed), printed
