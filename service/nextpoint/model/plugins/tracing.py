"""Finds an installed NumPyro function by name, and reads its sites as formulas."""

import inspect
import logging
import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib.metadata import entry_points
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from nextpoint.model.backends import Value
from nextpoint.model.messages import listing, suggestion
from nextpoint.model.parser import Name, Traced
from nextpoint.model.plugins.families import stated
from nextpoint.model.plugins.graph import Graph, Part
from nextpoint_client.errors import InvalidInput, LimitExceeded

GROUP = "nextpoint.models"
_MOST_NUMBERS = 620
# NumPyro's handler stack is shared by all threads.
_tracing = threading.RLock()
_log = logging.getLogger(__name__)


class Installed(NamedTuple):
    # Its name and version.
    package: str
    function: Callable[..., Any]
    arguments: Mapping[str, inspect.Parameter]


class Site(NamedTuple):
    """One number of a NumPyro site."""

    # The key of a spec that it belongs under.
    key: str
    name: str
    # Empty for a deterministic site.
    family: str
    # Which results of the graph are its arguments, and its limits.
    arguments: tuple[int, ...]
    limits: tuple[int, ...]


class TracedModel(NamedTuple):
    # (key, name, text)
    formulas: tuple[tuple[str, str, str], ...]
    # The functions that those texts call.
    calls: Mapping[str, Traced]
    # Every argument of every site, and what they are in words.
    whole: Part
    outline: str


def installed(name: str) -> Installed:
    with _tracing:
        return _installed(name)


def traced(name: str, arguments: Sequence[str]) -> TracedModel:
    """`arguments` are those of the function that the spec supplies."""
    with _tracing:
        return _traced(name, tuple(arguments))


@lru_cache(64)
def _installed(name: str) -> Installed:
    everything = entry_points(group=GROUP)
    found = {f"{e.dist.name} {e.dist.version}": e for e in everything.select(name=name) if e.dist}
    if not found:
        others = f"there are {listing(sorted(everything.names))}" if everything else "there is none"
        hint = suggestion(name, everything.names)
        raise InvalidInput(f"no installed package has a model {name[:60]!r} ({others}){hint}")
    if len(found) > 1:
        raise InvalidInput(f"{listing(sorted(found))} each have a model {name!r}; uninstall one")
    ((package, entry),) = found.items()
    with _blamed_on(f"{name!r} of {package} could not be loaded"):
        function = entry.load()
        signature = inspect.signature(function).parameters
    named = {n: p for n, p in signature.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    return Installed(package, function, named)


@lru_cache(64)
def _traced(name: str, arguments: tuple[str, ...]) -> TracedModel:
    model, shapes, sites = _installed(name), dict[str, tuple[int, ...]](), list[Site]()
    for argument in (each for each in arguments if each not in model.arguments):
        raise InvalidInput(f"{name} takes no {argument[:60]}")

    def run(given: Sequence[Value], draw: Callable[[Any], Value]) -> Mapping[str, Any]:
        def value(site: Any) -> Value:
            return draw(site) if site["type"] == "sample" and not site["is_observed"] else None

        handled = handlers.trace(handlers.substitute(model.function, substitute_fn=value))
        return handled.get_trace(**dict(zip(arguments, given, strict=True)))

    def survey(*given: Value) -> None:
        run(given, lambda site: jnp.zeros(shapes.setdefault(site["name"], _shape(site))))

    def results(*values: Value) -> list[Value]:
        rest, found = iter(values[len(arguments) :]), list[Value]()
        draws = {
            site: jnp.reshape(jnp.array([next(rest) for _ in np.ndindex(shape)]), shape)
            for site, shape in shapes.items()
        }
        for site in run(values[: len(arguments)], lambda site: draws[site["name"]]).values():
            sites.extend(_sites(site, site["name"] in model.arguments, found))
        return found

    with _blamed_on(f"{name!r} of {model.package} could not be traced"):
        jax.eval_shape(survey, *np.zeros(len(arguments)))
        drawn = [own for site, shape in shapes.items() for own in _names(site, shape)]
        graph = Graph(results, [*arguments, *drawn])
        found = _as_formulas(graph, sites)
    with _blamed_on(f"{name!r} of {model.package} needs forward derivatives (jax.jacfwd)"):
        if size := len(found.whole.names):
            jax.eval_shape(partial(found.whole.with_slopes, range(size)), *np.zeros(size))
    return found


@contextmanager
def _blamed_on(what: str) -> Iterator[None]:
    try:
        yield
    except (InvalidInput, LimitExceeded):
        raise
    except Exception as error:
        _log.info("a model in Python failed", exc_info=True)
        cause = str(error).partition("\n")[0][:300]
        raise InvalidInput(f"{what} ({type(error).__name__}: {cause})") from None


def _shape(site: Any) -> tuple[int, ...]:
    return tuple(site["fn"].shape(site["kwargs"].get("sample_shape", ())))


def _names(name: str, shape: tuple[int, ...]) -> list[str]:
    if not name.isidentifier():
        raise InvalidInput(f"the site {name!r} needs a name of letters, digits and underscores")
    if math.prod(shape) > _MOST_NUMBERS:
        raise LimitExceeded(f"the site {name} has {math.prod(shape):,} numbers, too many to name")
    return ["_".join([name, *map(str, index)]) for index in np.ndindex(shape)]


def _sites(site: Any, is_argument: bool, found: list[Value]) -> Iterator[Site]:
    """Adds the numbers that each one needs to `found`."""
    name, shape = site["name"], jnp.shape(site["value"])
    if site["type"] == "deterministic":
        key, family, groups = "define", "", [(site["value"],), ()]
    elif site["type"] == "sample":
        if site["is_observed"] or site["scale"] is not None:
            raise InvalidInput(
                f"the site {name} is a factor, is scaled or has data of its own, so it cannot be "
                "simulated; give readings with `tell`"
            )
        law = stated(name, site["fn"])
        key = "responses" if is_argument else "parameters"
        family, groups = law.family, [law.arguments, law.limits]
    else:
        return
    for own, index in zip(_names(name, shape), np.ndindex(shape), strict=True):
        places = []
        for group in groups:
            places.append(tuple(range(len(found), len(found) + len(group))))
            found.extend(jnp.broadcast_to(value, shape)[index].astype(float) for value in group)
        yield Site(key, own, family, *places)


def _as_formulas(graph: Graph, sites: Sequence[Site]) -> TracedModel:
    owners = {index: site for site in sites for index in site.arguments + site.limits}
    responses = [site.name for site in sites if site.key == "responses"]
    if not responses:
        raise InvalidInput("it has no response: a sample site that is also an argument, as y=None")
    reads = {index: graph.reads([index]) for index in owners}
    for index, site in owners.items():
        for response in sorted(set(reads[index]).intersection(responses)):
            raise InvalidInput(
                f"{site.name} depends on the response {response}; given the parameters, the "
                "responses of one point must be independent"
            )
    # A mean and an sd usually share their work.
    shared = [i for i, site in owners.items() if site.key == "responses" and reads[i]]
    fixed = [index for index in owners if not reads[index]]
    together, calls = Part(graph, shared), {}
    texts = dict(zip(fixed, map(repr, _constants(graph, fixed)), strict=True))
    for index, site in owners.items():
        if reads[index]:
            call = f"{site.name}·{index - site.arguments[0] + 1}"
            own = (together, shared.index(index)) if index in shared else (Part(graph, [index]), 0)
            arguments, steps = (tuple(map(Name, n)) for n in (reads[index], graph.steps_in(index)))
            calls[call] = Traced(call, arguments, *own, steps)
            texts[index] = f"{call}({', '.join(reads[index])})"
    formulas = tuple((site.key, site.name, _text(site, texts)) for site in sites)
    outline = "; ".join(f"{s.name} {s.family or 'deterministic'}" for s in sorted(sites))
    results = [index for site in sorted(sites) for index in site.arguments + site.limits]
    return TracedModel(formulas, calls, Part(graph, results), outline)


def _constants(graph: Graph, results: Sequence[int]) -> list[float]:
    return jax.jit(Part(graph, results).at_one)().tolist() if results else []


def _text(site: Site, texts: Mapping[int, str]) -> str:
    arguments = ", ".join(texts[index] for index in site.arguments)
    text = f"{site.family}({arguments})" if site.family else arguments
    return (
        f"truncated({text}, {', '.join(map(texts.__getitem__, site.limits))})"
        if site.limits
        else text
    )
