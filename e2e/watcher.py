"""Asks a running botwatch about a lab."""

import json
from typing import Any

from harness import Dashboard, eventually


class Watcher:
    """What a botwatch that follows the lab says."""

    def __init__(self, dashboard: Dashboard) -> None:
        self.dashboard = dashboard

    def answer(self, path: str) -> Any:
        status, text = self.dashboard.get(f"/api/v1/{path}")
        return json.loads(text) if status == 200 else {}

    def expect_build(self, builder: str, number: int, purpose: str) -> Any:
        """Waits until the build is stored."""
        path = f"builders/{builder}/builds/{number}"
        build = eventually(f"{path} is stored", lambda: self.answer(path))
        assert build["purpose"] == purpose
        return build

    def label(self, number: int, repo: str = "acme/project") -> str | None:
        verdict = self.answer(f"{repo}/pull/{number}").get("verdict")
        return verdict and verdict["label"]

    def expect_label(self, number: int, label: str, repo: str = "acme/project") -> None:
        eventually(f"#{number} is {label}", lambda: self.label(number, repo) == label)

    def state(self, builder: str) -> str | None:
        return self.answer(f"builders/{builder}").get("builder", {}).get("state")

    def expect_state(self, builder: str, state: str) -> None:
        eventually(f"{builder} is {state}", lambda: self.state(builder) == state)
