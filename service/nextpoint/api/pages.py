"""Cuts long lists into pages."""

import re
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from google.protobuf.message import Message

from nextpoint.experiments.caller import CALLER
from nextpoint.experiments.keeper import Keeper
from nextpoint.history.chain import Link
from nextpoint.store.store import Listed, StoredExperiment
from nextpoint_client.errors import Conflict, InvalidInput
from nextpoint_client.v1.service_pb2 import ListExperimentsRequest

USUAL_PAGE, LARGEST_PAGE = 1000, 10_000
# Below the 4 MiB that gRPC's clients take by default.
_PAGE_BYTES = 3 << 20
_NUMBER = r"([0-9]{1,9})"

Entry = TypeVar("Entry", bound=Message)
Item = TypeVar("Item")


class Paged(Protocol):
    @property
    def page_size(self) -> int: ...
    @property
    def page_token(self) -> str: ...


class PagedInExperiment(Paged, Protocol):
    @property
    def experiment_id(self) -> str: ...


class Page:
    """Of a list that a history gives. Later pages are of the revision that the first one saw."""

    def __init__(self, keeper: Keeper, request: PagedInExperiment) -> None:
        stored, state = keeper.current(request.experiment_id)
        self.history, self._revision, self._start = state.history, state.revision, 0
        if token := _read(request, f"{_NUMBER}:{_NUMBER}"):
            self._revision, self._start = map(int, token)
            self.history = keeper.history_at(stored.id, self._revision)
            if self._revision < keeper.stored(stored.id).purged:
                raise Conflict("there has been a purge since the first page; start again")
        self._size = _size(request)
        # One more than fits tells whether there is another page.
        self.part = slice(self._start, self._start + self._size + 1)

    def cut(self, entries: Sequence[Entry]) -> tuple[Sequence[Entry], str]:
        """From the entries of `part`: those of this page, and the token of the next."""
        count = total = 0
        for entry in entries[: self._size]:
            if (total := total + entry.ByteSize()) > _PAGE_BYTES and count:
                break
            count += 1
        return entries[:count], f"{self._revision}:{self._start + count}" * (count < len(entries))


def of_experiments(keeper: Keeper, request: ListExperimentsRequest) -> tuple[list[Listed], str]:
    token, size = _read(request, r"([0-9]{1,12}\.[0-9]{1,20}):([0-9a-f]{1,32})"), _size(request)
    after = (float(token[0]), token[1]) if token else None
    found = keeper.store.listing(
        CALLER.get().project, size + 1, after, request.include_archived, request.newest_first
    )
    if len(found) <= size:
        return found, ""
    return found[:size], f"{found[size - 1].created!r}:{found[size - 1].id}"


def of_changes(
    keeper: Keeper,
    stored: StoredExperiment,
    request: Paged,
    items_of: Callable[[Link], list[Item]],
    bytes_in: Callable[[Item], int],
) -> tuple[list[Item], str]:
    """A change is never cut in two."""
    token, size = _read(request, f"{_NUMBER}:{_NUMBER}"), _size(request)
    purged, after = map(int, token or (stored.purged, 0))
    links = keeper.store.links(stored.id, after, size + 1)
    if purged != keeper.stored(stored.id).purged:
        raise Conflict("there has been a purge since the first page; start again")
    page: list[Item] = []
    total = 0
    for count, link in enumerate(links):
        items = items_of(link)
        total += sum(map(bytes_in, items))
        if count == size or (count and total > _PAGE_BYTES):
            return page, f"{purged}:{link.revision - 1}"
        page += items
    return page, ""


def _size(request: Paged) -> int:
    return min(request.page_size or USUAL_PAGE, LARGEST_PAGE)


def _read(request: Paged, pattern: str) -> tuple[str, ...]:
    if not request.page_token:
        return ()
    if not (match := re.fullmatch(pattern, request.page_token)):
        raise InvalidInput("page_token: give the next_page_token of the page before")
    return match.groups()
