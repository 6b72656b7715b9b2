"""What plots and tables are made from."""

from collections.abc import Callable
from typing import NamedTuple

from nextpoint.experiments.draft import Draft
from nextpoint.history.chain import Link
from nextpoint_client.v1.results_pb2 import Posterior


class Sources(NamedTuple):
    """An experiment at one revision."""

    id: str
    revision: int
    draft: Draft
    # So many of the changes after a revision.
    links: Callable[[int, int], list[Link]]
    posterior: Callable[[], Posterior]
