"""The DBN as a pgmpy network, for inspection, export and as the oracle of the batched pass."""

from pathlib import Path
from typing import Any

from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, DynamicBayesianNetwork
from pgmpy.readwrite import XMLBIFWriter

from iceblink.models.arrays import Array
from iceblink.models.visibility.dbn import Dbn
from iceblink.models.visibility.features import FACTORS

LEVEL = "visibility_level"


def _tables(dbn: Dbn, month: int) -> list[tuple[tuple[str, int], list[tuple[str, int]], Array]]:
    """Each node of two slices, with its parents and its table."""
    hidden = [
        ((LEVEL, 0), [], dbn.start[month][:, None]),
        ((LEVEL, 1), [(LEVEL, 0)], dbn.transitions[month].T),
    ]
    return hidden + [
        ((factor, time), [(LEVEL, time)], table)
        for time in (0, 1)
        for factor, table in zip(FACTORS, dbn.emissions, strict=True)
    ]


def _built(network: Any, tables: list[tuple[Any, list[Any], Array]]) -> Any:
    network.add_edges_from((parent, node) for node, parents, _ in tables for parent in parents)
    for node, parents, table in tables:
        sizes = [table.shape[1]] * len(parents)
        network.add_cpds(TabularCPD(node, len(table), table, parents or None, sizes or None))
    network.check_model()
    return network


def declare_graph(dbn: Dbn, month: int) -> Any:
    """The month's network (from 0) as a `DynamicBayesianNetwork`."""
    return _built(DynamicBayesianNetwork(), _tables(dbn, month))


def export_graph(dbn: Dbn, month: int, path: Path) -> None:
    """Write two slices as XMLBIF, which Weka, GeNIe and pgmpy read."""
    tables = [
        (f"{name}_{time}", [f"{parent}_{when}" for parent, when in parents], table)
        for (name, time), parents, table in _tables(dbn, month)
    ]
    path.write_text(str(XMLBIFWriter(_built(DiscreteBayesianNetwork(), tables))), "utf-8")
