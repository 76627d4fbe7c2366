"""The DBN as a pgmpy network, for inspection, export and as the oracle of the batched pass."""

from typing import Any, TypeAlias

from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, DynamicBayesianNetwork
from pgmpy.readwrite import XMLBIFWriter

from iceblink.models.arrays import Array
from iceblink.models.visibility.dbn import Dbn
from iceblink.models.visibility.features import FACTORS

LEVEL = "visibility_level"
Node: TypeAlias = tuple[str, int]


def _tables(dbn: Dbn, month: int, slices: int) -> list[tuple[Node, list[Node], Array]]:
    """Each node, with its parents and its table."""
    first: tuple[Node, list[Node], Array] = (LEVEL, 0), [], dbn.start[month][:, None]
    later = [((LEVEL, at), [(LEVEL, at - 1)], dbn.transitions[month].T) for at in range(1, slices)]
    children = [
        ((factor, at), [(LEVEL, at)], table)
        for at in range(slices)
        for factor, table in zip(FACTORS, dbn.emissions, strict=False)
    ]
    return [first, *later, *children]


def _built(network: Any, tables: list[tuple[Any, list[Any], Array]]) -> Any:
    network.add_edges_from((parent, node) for node, parents, _ in tables for parent in parents)
    for node, parents, table in tables:
        sizes = [table.shape[1]] * len(parents)
        network.add_cpds(TabularCPD(node, len(table), table, parents or None, sizes or None))
    network.check_model()
    return network


def declare_graph(dbn: Dbn, month: int) -> Any:
    """The month's network (from 0) as a `DynamicBayesianNetwork`."""
    return _built(DynamicBayesianNetwork(), _tables(dbn, month, 2))


def unrolled_graph(dbn: Dbn, month: int, slices: int) -> Any:
    """The same as a plain Bayesian network, whose nodes are named `<variable>_<slice>`."""
    tables = [
        (f"{name}_{at}", [f"{parent}_{when}" for parent, when in parents], table)
        for (name, at), parents, table in _tables(dbn, month, slices)
    ]
    return _built(DiscreteBayesianNetwork(), tables)


def as_xmlbif(dbn: Dbn, month: int) -> str:
    """Two slices, which define all the others."""
    return str(XMLBIFWriter(unrolled_graph(dbn, month, 2)))
