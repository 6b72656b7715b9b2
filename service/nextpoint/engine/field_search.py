"""The search that a field's spec names, less what a field leaves no room for."""

from nextpoint.engine.search_choice import search_of
from nextpoint.search.sites import SEARCHES
from nextpoint.search.task import Search
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Design


def field_search(design: Design, space: Space, tabulated: bool) -> Search:
    """`tabulated` is whether the spec gives a covariance matrix in place of a kernel."""
    search, settings = search_of(design, space, SEARCHES), design.search_settings
    no_places = "and the sites of a covariance matrix have no places"
    if tabulated and search.needs_coordinates:
        raise InvalidInput(f"design.search: {design.search} moves points freely, {no_places}")
    if tabulated and design.search == "ace":
        raise InvalidInput(f"design.search: ace fits a curve along each coordinate, {no_places}")
    if tabulated and settings.schedule:
        raise InvalidInput(f"design.search_settings.schedule: it spaces points out, {no_places}")
    for key in ("draws", "test_draws"):
        if settings.HasField(key):
            raise InvalidInput(f"design.search_settings.{key}: a field's utility needs no draws")
    return search
