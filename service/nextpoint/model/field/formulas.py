"""Reads the text under `field`: numbers, priors, and expressions in the settings."""

import math
from collections.abc import Sequence

import numpy as np

from nextpoint.model.backends import NUMPY
from nextpoint.model.build import FormulaReader, check_definitions, check_name, declared_names
from nextpoint.model.expressions import Scope
from nextpoint.model.families import FAMILIES
from nextpoint.model.field.priors import LARGEST, SMALLEST, ScalePrior
from nextpoint.model.laws import Distribution, Law
from nextpoint.model.messages import about
from nextpoint.model.parser import Call, Node, nodes_of, parse
from nextpoint.model.structure import Structure
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Spec


class Formulas:
    def __init__(self, spec: Spec, covariates: Sequence[str]) -> None:
        inputs = tuple(entry.name for entry in spec.inputs)
        kinds = dict.fromkeys(covariates, "covariates") | declared_names(spec)
        if not (response := spec.field.response):
            raise InvalidInput("field.response: name what is measured")
        check_name("field.response", response, kinds)
        self._reader = FormulaReader(kinds | {response: "responses"})
        definitions = tuple((f.name, self.node(f"define.{f.name}", f.text)) for f in spec.define)
        # The loop reads only the response's name from its law.
        likelihoods = ((response, Law("normal", ())),)
        self.structure = Structure(inputs, tuple(covariates), (), definitions, likelihoods)
        check_definitions(self.structure, kinds)

    @property
    def constants(self) -> list[float]:
        return self._reader.constants

    def node(self, key: str, text: str) -> Node:
        node = self._reader.value(key, text)
        if any(isinstance(part, Call) and part.function == "previous" for part in nodes_of(node)):
            raise InvalidInput(f"{key}: a field cannot use previous()")
        return node

    def varies(self, key: str, text: str) -> bool:
        """Whether the text is an expression that changes from point to point."""
        return not _is_prior(key, text) and bool(self._settings_in([self.node(key, text)]))

    def number(self, key: str, text: str) -> float:
        node = self.node(key, text)
        value = float(self._scope(key, [node])(node))
        if not abs(value) <= LARGEST:
            raise InvalidInput(f"{key}: must be a finite number, below {LARGEST:g}")
        return value

    def distribution(self, key: str, text: str) -> Distribution:
        law = self._reader.law(key, text)
        prior = law.evaluate(self._scope(key, law.arguments + law.limits))
        for requirement, holds in prior.requirements():
            if not holds:
                raise InvalidInput(f"{key}: {requirement}")
        return prior

    def scale(self, key: str, text: str, zero_allowed: bool = False) -> float | ScalePrior | None:
        """A prior that reaches below zero is cut off there."""
        if not text:
            return None
        if not _is_prior(key, text):
            value = self.number(key, text)
            if value < SMALLEST and not (zero_allowed and value >= 0):
                wanted = "zero or more" if zero_allowed else "more than zero"
                raise InvalidInput(f"{key}: must be {wanted}, not {value:g}")
            return value
        prior = self.distribution(key, text)
        if prior.family.discrete:
            raise InvalidInput(f"{key}: its prior must be continuous")
        if (low := prior.support()[0]) is None or low < 0:
            prior = prior._replace(low=0.0)
        if not (prior.valid() and prior.log_kept_mass() > -math.inf):
            raise InvalidInput(f"{key}: its prior leaves no probability for a positive number")
        if not SMALLEST < ScalePrior(prior).median < LARGEST:
            raise InvalidInput(
                f"{key}: its prior's median must be from {SMALLEST:g} to {LARGEST:g}"
            )
        return ScalePrior(prior)

    def _settings_in(self, nodes: Sequence[Node]) -> set[str]:
        return self.structure.reach(nodes) - set(self.structure.defined)

    def _scope(self, key: str, nodes: Sequence[Node]) -> Scope:
        if used := self._settings_in(nodes):
            raise InvalidInput(
                f"{key}: it cannot depend on {min(used)}, which changes from point to point"
            )
        return Scope(NUMPY, self.structure.defined, np.array(self.constants), {})


def _is_prior(key: str, text: str) -> bool:
    with about(key):
        node = parse(text)
    return isinstance(node, Call) and (node.function in FAMILIES or node.function == "truncated")
