from collections.abc import Callable

import pytest


@pytest.fixture
def report(request: pytest.FixtureRequest, capsys: pytest.CaptureFixture) -> Callable[[str], None]:
    """Prints a measured figure. A full study's figures show even when it passes."""

    def print_uncaptured(line: str) -> None:
        with capsys.disabled():
            print(f"\n{line}", end=" ")

    return print_uncaptured if request.node.get_closest_marker("study") else print
