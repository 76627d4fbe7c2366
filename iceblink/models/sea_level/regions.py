"""Regions whose waters vary together, by k-means on a monthly field."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from scipy.optimize import linear_sum_assignment

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Floats
from iceblink.models.contract import Weights
from iceblink.models.sea_level.altimetry import FARTHEST_KM
from iceblink.models.sea_level.climate import cell_anomalies, complete_cells
from iceblink.models.sea_level.coast import Coast, cells_within, centre, distances_km
from iceblink.models.sea_level.places import name_regions

MOST_CELLS = 5000
FEWEST_MONTHS = 48
# Enough components to hold nearly all that neighbouring cells share, at a tenth of the cost.
COMPONENTS = 40
UNCERTAIN_OVER_MEDIAN = 1.5


@dataclass(frozen=True)
class Clustering:
    count: int = 22
    replicates: int = 15
    repetitions: int = 20


@dataclass(frozen=True)
class Regions:
    names: list[str]
    cells: Floats
    """(lat, lon)."""
    labels: np.ndarray
    """Each cell's place in `names`."""

    def label_of(self, places: Floats) -> np.ndarray:
        """That of the nearest cell, or -1 if it is far."""
        distances = distances_km(places, self.cells)
        nearest = self.labels[distances.argmin(axis=1)]
        return np.where(distances.min(axis=1) < FARTHEST_KM, nearest, -1)

    def gauges(self, sites: pd.DataFrame) -> Mapping[str, list[str]]:
        labels = self.label_of(sites[["lat", "lon"]].to_numpy(float))
        return {name: list(sites.index[labels == label]) for label, name in enumerate(self.names)}

    def outlines(self) -> dict[str, Coast]:
        """Each region as the union of its cells."""
        steps = [np.diff(np.unique(axis)).min(initial=2.5) for axis in self.cells.T]
        # A little overlap, so that rounding leaves no slivers between cells.
        low, high = (self.cells + side * np.array(steps) for side in (-0.501, 0.501))
        boxes = shapely.box(low[:, 1], low[:, 0], high[:, 1], high[:, 0])
        return {
            name: shapely.union_all(boxes[self.labels == label]).simplify(0)
            for label, name in enumerate(self.names)
        }

    def to_weights(self) -> Weights:
        return {"names": np.array(self.names), "cells": self.cells, "labels": self.labels}

    @classmethod
    def from_weights(cls, weights: Weights) -> "Regions":
        return cls(weights["names"].tolist(), weights["cells"], weights["labels"])


def find_regions(
    field: xr.DataArray,
    coast: Coast,
    gauges: pd.DataFrame,
    clustering: Clustering,
    seed: int,
    suffix: str = "",
) -> Regions:
    months = pd.date_range(field.indexes["time"][0], field.indexes["time"][-1], freq="MS")
    values, cells = cells_within(field, coast, MOST_CELLS)
    values, kept = complete_cells(pd.DataFrame(values, field.indexes["time"]).reindex(months))
    if np.isfinite(values).any(axis=1).sum() < FEWEST_MONTHS:
        raise NotEnoughData(f"regions need {FEWEST_MONTHS} months of a field on the coast")
    anomalies = cell_anomalies(values)
    varying = anomalies.std(axis=0) > 1e-9 * (1 + np.nanmax(np.abs(values)))
    if varying.sum() < 2 * clustering.count:
        raise NotEnoughData(
            f"the field has {varying.sum()} usable cells on the coast, too few for "
            f"{clustering.count} regions; lower products.sea-level.regions"
        )
    labels, cells = cluster(anomalies[:, varying], clustering, seed), cells[kept][varying]
    centres = np.array([centre(cells[labels == label]) for label in range(labels.max() + 1)])
    return Regions([f"region-{n}{suffix}" for n in name_regions(centres, gauges)], cells, labels)


def without_uncertain_cells(field: xr.DataArray, error: xr.DataArray) -> xr.DataArray:
    """Land and shallows distort a satellite's view, which the product's own error shows."""
    usual = error.mean([name for name in error.dims if name not in ("lat", "lon")])
    usual = usual.reindex(lat=field["lat"], lon=field["lon"], method="nearest")
    return field.where(~(usual > UNCERTAIN_OVER_MEDIAN * usual.median()))


def cluster(anomalies: Floats, clustering: Clustering, seed: int) -> np.ndarray:
    """Label each column by the median centroid, over all repetitions, that it correlates with best.

    Between series of zero mean and unit length, the squared distance is twice the correlation
    distance, so ordinary k-means serves.
    """
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    series = _unit_rows(anomalies.T - anomalies.mean(axis=0)[:, None])
    reduction = PCA(min(COMPONENTS, *series.shape), random_state=seed).fit(series)
    reduced = reduction.transform(series).astype(np.float32)
    fits = [
        KMeans(clustering.count, n_init=clustering.replicates, random_state=state).fit(reduced)
        for state in np.random.default_rng(seed).integers(2**31, size=clustering.repetitions)
    ]
    best = min(fits, key=lambda fit: fit.inertia_).cluster_centers_
    medians = np.median([_matched(fit.cluster_centers_, best) for fit in fits], axis=0)
    correlations = series @ _unit_rows(reduction.inverse_transform(medians)).T
    return np.unique(correlations.argmax(axis=1), return_inverse=True)[1]


def _matched(centroids: Floats, reference: Floats) -> Floats:
    """Each repetition numbers its clusters anyhow, so pair them up before taking a median."""
    costs = ((reference[:, None] - centroids) ** 2).sum(axis=-1)
    return np.asarray(centroids[linear_sum_assignment(costs)[1]])


def _unit_rows(rows: Floats) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
