"""Bounds a model as a whole, since compiling it cannot be interrupted."""

from nextpoint.model.parser import nodes_of, parse
from nextpoint_client.errors import Error, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Spec

MAX_TERMS = 5000


def check_size(spec: Spec) -> None:
    formulas = (*spec.parameters, *spec.individual, *spec.define, *spec.responses)
    texts = [formula.text for formula in formulas]
    texts += [text for state in spec.odes for text in (state.rate, state.initial)]
    # A term has one character or more.
    if sum(map(len, texts)) <= MAX_TERMS:
        return
    terms = 0
    for text in texts:
        # Whoever reads it next refuses a bad one, and names its key.
        try:
            terms += sum(1 for _ in nodes_of(parse(text or "0")))
        except Error:
            return
        if terms > MAX_TERMS:
            raise LimitExceeded(
                f"a model's formulas may have {MAX_TERMS:,} numbers, names and operations in all"
            )
