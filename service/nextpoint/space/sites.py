"""Reads the sites that a spec or a request lists: forbidden, existing, starting and so on."""

from collections.abc import Sequence

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.cells import row_label
from nextpoint.model.messages import about
from nextpoint.space.ruler import check_degrees
from nextpoint.space.space import Space
from nextpoint.space.tables import numbers_of
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Row


def read_sites(space: Space, rows: Sequence[Row], covariates: Sequence[str]) -> Floats:
    """[sites, settings]. A covariate that a row leaves out is its candidate's, or the default."""
    inputs = [axis.name for axis in space.axes]
    sites = numbers_of(rows, [*inputs, *covariates], inputs)
    check_degrees(space.globe, inputs, sites)
    if not covariates:
        return sites
    for position in np.flatnonzero(np.isnan(sites).any(axis=1)).tolist():
        with about(row_label(rows[position], position)):
            sites[position] = with_candidate(space, sites[position], covariates)
    return np.where(np.isnan(sites), space.with_covariates(sites[:, : len(inputs)]), sites)


def with_candidate(space: Space, site: Floats, covariates: Sequence[str]) -> Floats:
    """Fills a site's NaN covariates with what its candidate says. Those with a default may stay."""
    if space.table is None:
        return site
    size, site = len(space.axes), site.copy()
    row = int(space.candidates_at(site[None, :size])[0])
    here = space.twins(row) if row >= 0 else space.table[:0]
    for index in np.flatnonzero(np.isnan(site)).tolist():
        name, values = covariates[index - size], np.unique(here[:, index])
        if len(values) > 1:
            raise InvalidInput(
                f"it needs its own {name}, since several candidates have these inputs"
            )
        if len(values):
            site[index] = values[0]
        if np.isnan(site[index]) and np.isnan(space.covariates[index - size]):
            raise InvalidInput(f"it needs its own {name}, since no candidate has these inputs")
    return site


def forbidden_sites(space: Space, rows: Sequence[Row], clock: int | None) -> Floats:
    """[sites, inputs]. On a grid a site stands for its cell; among candidates it must be one."""
    names = [axis.name for axis in space.axes]
    timed = clock is None or len(names) == 1
    sites = numbers_of(rows, names, [n for i, n in enumerate(names) if timed or i != clock])
    check_degrees(space.globe, names, sites)
    if (np.isnan(sites) != np.isnan(sites[0])).any():
        raise InvalidInput("give the time in every row, or in none")
    if space.table is not None:
        if np.isnan(sites).any():
            return _at_any_time(space, sites, rows)
        if (unknown := space.candidates_at(sites) < 0).any():
            raise _no_candidate(rows, int(unknown.argmax()))
        return space.matched(sites)
    for axis, values in zip(space.axes, sites.T, strict=True):
        if not axis.continuous:
            # Half a cell lies beyond each end.
            slack = np.diff(axis.starts).min(initial=axis.span) / 2
            inside = (values >= axis.starts[0] - slack) & (values <= axis.ends[-1] + slack)
            values[inside] = axis.nearest(values[inside])
    return sites


def _at_any_time(space: Space, sites: Floats, rows: Sequence[Row]) -> Floats:
    assert space.table is not None
    placed = np.flatnonzero(~np.isnan(sites[0]))
    known = {*map(tuple, space.table[:, placed].tolist())}
    for position, site in enumerate(sites[:, placed].tolist()):
        if tuple(site) not in known:
            raise _no_candidate(rows, position)
    return sites


def _no_candidate(rows: Sequence[Row], position: int) -> InvalidInput:
    return InvalidInput(
        f"{row_label(rows[position], position)}: no candidate is there, so it would rule out "
        "nothing; correct it or leave it out"
    )
