from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pgmpy.inference import DBNInference, VariableElimination
from pgmpy.readwrite import XMLBIFReader

from iceblink.models.visibility import chains, dbn, graph
from iceblink.models.visibility.features import FACTORS

RANDOM_START = np.random.default_rng(0)
TRUTH = dbn.Dbn(
    RANDOM_START.dirichlet(np.full(10, 5), 12),
    RANDOM_START.dirichlet(np.ones(10), (12, 10)),
    RANDOM_START.dirichlet(np.ones(10), (6, 10)).transpose(0, 2, 1),
)


def drawn(count, month=0, labelled=0.5):
    random = np.random.default_rng(month)

    def draw(chances):
        return (chances.cumsum(-1)[..., :-1] < random.random((*chances.shape[:-1], 1))).sum(-1)

    states = [draw(np.tile(TRUTH.start[month], (count, 1)))]
    for _ in range(31):
        states.append(draw(TRUTH.transitions[month][states[-1]]))
    bins = draw(TRUTH.emissions.transpose(2, 0, 1)[np.array(states)]).astype(np.uint8)
    possible = np.eye(10, dtype=bool)[states] | (random.random((32, count, 1)) > labelled)
    return dbn.Chains(bins, possible, np.full(count, month))


def test_the_batched_pass_equals_pgmpy():
    # With all six children, pgmpy's dynamic engine builds tables of ten million entries.
    small, bins = replace(TRUTH, emissions=TRUTH.emissions[:4]), drawn(600).bins[:2, :, :4]
    bins[1, 1, 2] = dbn.MISSING
    seen = {
        (FACTORS[f], day): int(b) for (day, f), b in np.ndenumerate(bins[:, 1]) if b != dbn.MISSING
    }
    node = graph.LEVEL, 2
    expected = DBNInference(graph.declare_graph(small, 4)).forward_inference([node], seen)[node]
    assert dbn.predict_days(small, 4, bins, 3)[1, 1] == pytest.approx(expected.values, abs=1e-9)


def test_smoothing_over_21_days_equals_pgmpy():
    bins = drawn(1).bins[:21]
    seen = {f"{FACTORS[f]}_{day}": int(b) for (day, f), b in np.ndenumerate(bins[:, 0])}
    engine = VariableElimination(graph.unrolled_graph(TRUTH, 0, 21))
    beliefs = dbn.smooth(TRUTH.start[0], TRUTH.transitions[0], dbn.likelihoods(TRUTH, bins))[0]
    expected = engine.query([f"{graph.LEVEL}_10"], seen).values
    assert beliefs[10, 0] == pytest.approx(expected, abs=1e-9)


def test_the_export_reads_back():
    network = XMLBIFReader(string=graph.as_xmlbif(TRUTH, 3)).get_model()
    assert len(network.nodes) == 14
    assert network.get_cpds(f"{graph.LEVEL}_1").get_values() == pytest.approx(
        TRUTH.transitions[3].T
    )


def test_em_finds_each_seasons_transitions_from_partly_labelled_chains():
    data = dbn.Chains.joined([drawn(600, 0), drawn(600, 6)])
    fitted, history = dbn.fit_dbn(data, chains.paper_prior(24), tolerance=1e-6)
    assert (np.diff(history) > -1).all() and history[-1] > history[0]
    assert np.abs(fitted.transitions[[0, 6]] - TRUTH.transitions[[0, 6]]).mean() < 0.01
    assert np.abs(fitted.emissions - TRUTH.emissions).mean() < 0.005


def test_without_reports_the_transitions_are_table_5(make_reports):
    fitted = dbn.fit_dbn(chains.report_chains(make_reports(days=1)[:0], 24), chains.paper_prior(24))
    assert fitted[0].transitions[5] == pytest.approx(dbn.PAPER_TRANSITIONS, abs=0.01)


def test_a_child_that_was_never_observed_is_no_evidence(make_reports):
    fitted = dbn.fit_dbn(chains.report_chains(make_reports(days=60), 6), chains.paper_prior(6))[0]
    assert np.ptp(fitted.emissions[1], axis=-1).max() < 1e-12 < np.ptp(fitted.emissions[0, -1])


def test_new_chains_move_their_own_month_only():
    stale = replace(TRUTH, transitions=np.full((12, 10, 10), 0.1))
    fresh = dbn.updated(stale, 6, drawn(300, 6, labelled=1), memory=50)
    assert np.abs(fresh.transitions[6] - TRUTH.transitions[6]).mean() < 0.012
    assert (fresh.transitions[5] == 0.1).all()


def test_a_day_without_a_report_stays_a_gap(make_reports):
    rows = make_reports(days=3, places=[(71, 0)])
    rows = rows[rows["time"].dt.day != 2].assign(time=lambda r: r["time"] - pd.Timedelta("7min"))
    made = chains.report_chains(rows, 24)
    assert list(made.possible[:4, 0].sum(-1)) == [1, 10, 1, 10]
