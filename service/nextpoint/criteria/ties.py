"""Finds the responses whose information has rank one, though their factors have several columns.

An assay's sd is often a known function of its mean. All that it says is then about the mean.
"""

from functools import lru_cache

from nextpoint.model.laws import Law
from nextpoint.model.parser import Call, Name, Node
from nextpoint.model.structure import Structure


@lru_cache(maxsize=64)
def tied_responses(structure: Structure) -> frozenset[int]:
    laws = [law for _, law in structure.likelihoods]
    return frozenset(index for index, law in enumerate(laws) if _is_tied(structure, law))


def _is_tied(structure: Structure, law: Law) -> bool:
    """Whether the parameters reach all its arguments through one number."""
    varying = [node for node in law.arguments + law.limits if structure.varies(node)]
    gates = varying[:1]
    while len(gates) == 1 and not _only_through(structure, varying[1:], gates[0]):
        gates = [node for node in _parts(structure, gates[0]) or () if structure.varies(node)]
    return len(gates) == 1


def _only_through(structure: Structure, nodes: list[Node], gate: Node) -> bool:
    waiting, seen = list(nodes), {gate}
    while waiting:
        if (node := waiting.pop()) not in seen and structure.varies(node):
            if (parts := _parts(structure, node)) is None:
                return False
            waiting.extend(parts)
            seen.add(node)
    return True


def _parts(structure: Structure, node: Node) -> tuple[Node, ...] | None:
    """What it is a function of. None for a parameter or a state."""
    if isinstance(node, Name) and node.name in structure.defined:
        return (structure.defined[node.name],)
    return node.arguments if isinstance(node, Call) else None
