"""Fixtures for all end-to-end tests. Start them with e2e/run."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import Botwatch, Dashboard


def scratch_folder(cleanup: ExitStack) -> Path:
    """Unlike pytest's own, it can be entered by servers that give up root."""
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="e2e-")))
    folder.chmod(0o755)
    return folder


@pytest.fixture
def cleanup() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def folder(cleanup: ExitStack) -> Path:
    return scratch_folder(cleanup)


@pytest.fixture
def botwatch(cleanup: ExitStack) -> Botwatch:
    """The binary, on an empty database."""
    return Botwatch(scratch_folder(cleanup), cleanup)


@pytest.fixture(scope="session")
def demo() -> Iterator[Dashboard]:
    """`botwatch demo`, shared by the tests that only look."""
    with ExitStack() as cleanup:
        yield Botwatch(scratch_folder(cleanup), cleanup).demo()
