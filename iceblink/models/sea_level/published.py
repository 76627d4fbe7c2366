"""The paper's GRU as a model of the service: refitted yearly, and issued for regions only."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Floats, nest, unnest
from iceblink.models.baselines import months_behind
from iceblink.models.contract import Forecast, Job, Weights
from iceblink.models.networks.trainer import Training
from iceblink.models.sea_level import gru
from iceblink.models.sea_level.altimetry import Altimetry
from iceblink.models.sea_level.climate import trend_and_season
from iceblink.models.sea_level.inputs import Plan, regions_of
from iceblink.models.sea_level.issue import Estimate, to_forecast
from iceblink.models.sea_level.records import LEADS, Records
from iceblink.models.sea_level.regions import Regions

TRAINING_SHARE = 0.85
# Leads count from the issue, so the network must also span the usual wait for the gauges.
HORIZON = LEADS + 24


def design(units: int, window: int, epochs: int) -> gru.Design:
    """The paper's learning rate would take a hundred times as many epochs."""
    training = Training(epochs=epochs, batch_size=128, learning_rate=1e-2, patience=8)
    return gru.Design(training, units, window, horizon=HORIZON)


def regional_heights(altimetry: Altimetry, regions: Regions) -> pd.DataFrame:
    """The median over each region's cells."""
    labels = regions.label_of(altimetry.places)
    medians = pd.DataFrame(altimetry.heights.T).groupby(labels).median().T
    return medians.rename(columns=dict(enumerate(regions.names)))


@dataclass(frozen=True)
class Published:
    plan: Plan
    design: gru.Design

    def fit(self, job: Job) -> Weights:
        records = self.plan.records(job)
        counts = records.levels.drop(columns=records.gauges).count()
        names = list(counts.index[counts >= gru.FEWEST_MONTHS])
        if not names:
            raise NotEnoughData(f"the GRU needs a region with {gru.FEWEST_MONTHS} months of data")
        signals, (heights, product) = (
            records.filled[names].to_numpy(),
            self._heights(job, records, names),
        )
        helps = gru.heights_help(signals, heights)
        inputs = gru.windows(signals, np.where(helps, heights, np.nan), self.design.window)
        targets = gru.scaled(signals).values
        early, late = gru.split(records.levels[names].to_numpy(), (TRAINING_SHARE,))
        parts = np.where(early, targets, np.nan), np.where(late, targets, np.nan)
        network, errors = gru.fit(inputs, *parts, self.design, job.seed)
        facts = {"names": np.array(names), "helps": helps, "product": np.array(product)}
        return {**facts, "errors": errors, **nest("network", network)}

    def predict(self, job: Job) -> Forecast:
        records, weights = self.plan.records(job), job.weights("gru")
        names = weights["names"].tolist()
        signals = records.filled.reindex(columns=names).to_numpy()
        heights, product = self._heights(job, records, names, str(weights["product"]))
        if weights["helps"].any() and product != weights["product"]:
            raise NotEnoughData(f"the GRU was fitted on {weights['product']} heights, now missing")
        inputs = gru.windows(
            signals, np.where(weights["helps"], heights, np.nan), self.design.window
        )
        last = (len(signals) - 1 - months_behind(signals)).clip(0)
        latest = inputs[np.arange(len(names)), last][:, None]
        ahead = gru.forecast(latest, unnest("network", weights), self.design)[:, 0]
        estimate = _estimate(signals, ahead, last, weights["errors"])
        alone = ", ".join(np.array(names)[~weights["helps"]])
        notes = (
            [f"From gauges alone, as sea-surface height does not help: {alone}."] if alone else []
        )
        return to_forecast(records, _among_all(estimate, names, records), notes)

    def _heights(
        self, job: Job, records: Records, names: list[str], product: str = ""
    ) -> tuple[Floats, str]:
        """From the `product` that the network learnt, while that is stored, or else the best."""
        learnt = (each for each in job.view.once(self.plan.heights) if each.product == product)
        altimetry, regions = next(learnt, job.view.once(self.plan.altimetry)), regions_of(job)
        if altimetry is None or regions is None:
            return np.full((len(records.levels), len(names)), np.nan), ""
        heights = regional_heights(altimetry, regions).reindex(columns=names)
        return heights.to_numpy(float), altimetry.product


def _estimate(signals: Floats, ahead: Floats, last: np.ndarray, errors: Floats) -> Estimate:
    """Beyond the network's horizon, its last year repeats."""
    scaled, usual = gru.scaled(signals, LEADS), trend_and_season(signals, LEADS)
    steps = np.arange(len(usual))[:, None] - last - 1
    steps = np.where(steps < HORIZON, steps, HORIZON - 12 + (steps - HORIZON) % 12).clip(0)
    mean = scaled.line + scaled.scale * ahead[np.arange(len(ahead)), steps]
    scatter = pd.DataFrame(signals - usual[: len(signals)]).std().to_numpy()
    return Estimate(mean, 0 * mean + errors * scaled.scale, usual, 0 * mean + scatter)


def _among_all(estimate: Estimate, names: list[str], records: Records) -> Estimate:
    widened = {
        part: pd.DataFrame(values, columns=names).reindex(columns=records.levels.columns).to_numpy()
        for part, values in vars(estimate).items()
    }
    return replace(estimate, **widened)
