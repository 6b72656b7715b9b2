"""Follows the pages of a long list."""

from collections.abc import Iterator
from typing import Any

from nextpoint_client.transport import Transport

_PAGE_SIZE = 10_000


def pages(transport: Transport, request: Any) -> Iterator[Any]:
    request.page_size = _PAGE_SIZE
    while True:
        yield (reply := transport.call(request))
        if not reply.next_page_token:
            return
        request.page_token = reply.next_page_token


def whole_reply(transport: Transport, request: Any) -> Any:
    """The reply to any request. Where it comes in pages, they are joined."""
    if not hasattr(request, "page_token"):
        return transport.call(request)
    replies = pages(transport, request)
    whole = next(replies)
    for reply in replies:
        whole.MergeFrom(reply)
    return whole
