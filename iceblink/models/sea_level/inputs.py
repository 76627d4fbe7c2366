"""What the sea-level models read from a view."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd
import xarray as xr

from iceblink.errors import NotEnoughData
from iceblink.models.box import Box
from iceblink.models.contract import Forecast, Job, Model, View, Weights
from iceblink.models.fields import Field, all_fields
from iceblink.models.sea_level.altimetry import Altimetry, read_altimetry
from iceblink.models.sea_level.coast import Coast
from iceblink.models.sea_level.records import (
    HISTORY_MONTHS,
    Gauges,
    Records,
    build_records,
    observed_signals,
    read_gauges,
)
from iceblink.models.sea_level.regions import (
    Clustering,
    Regions,
    find_regions,
    without_uncertain_cells,
)

REGIONS = "regions"
HEIGHT_ROLES = ("sla", "ssh")
NO_GAUGES = "there are no tide-gauge data; run `iceblink ingest psmsl`"
REFERENCE_END, REFERENCE_MONTHS = pd.Timestamp("2009-12-01"), 120
AS_RECENT = pd.Timedelta(days=70)


@dataclass(frozen=True, eq=False)
class Plan:
    """The settings that say which coast is forecast, and how it is divided."""

    coast: Coast
    box: Box
    clustering: Clustering = field(default_factory=Clustering)
    role: str = "sst"
    suffix: str = ""
    reference_period: bool = True

    @property
    def regions_version(self) -> str:
        return f"{zlib.crc32(self.coast.wkb):08x}{self.suffix}"

    def gauges(self, view: View) -> Gauges:
        stations, values = view.table("psmsl", "stations"), view.table("psmsl", "monthly")
        if stations is None or values is None:
            raise NotEnoughData(NO_GAUGES)
        return read_gauges(stations, values, self.coast, view.issued)

    def heights(self, view: View) -> list[Altimetry]:
        months = view.once(self.gauges).cleaned.index[-HISTORY_MONTHS:]
        return [
            altimetry
            for role in HEIGHT_ROLES
            for each in self._monthly(view, role)
            if (altimetry := read_altimetry(each.values, self.coast, months, each.product))
        ]

    def altimetry(self, view: View) -> Altimetry | None:
        """Of the height products that reach nearest to the issue, the longest. None is spliced."""
        months, found = (
            view.once(self.gauges).cleaned.index[-HISTORY_MONTHS:],
            view.once(self.heights),
        )
        if not found:
            return None
        newest = months[max(each.last_row for each in found)]
        recent = [each for each in found if newest - months[each.last_row] < AS_RECENT]
        return max(recent, key=lambda each: each.months.sum())

    def records(self, job: Job) -> Records:
        regions_of(job)  # Has them made, if they can be and are not yet.
        return job.view.once(self._records)

    def _records(self, view: View) -> Records:
        gauges = view.once(self.gauges)
        return build_records(gauges, _members(self.stored_regions(view), gauges))

    def fit_regions(self, job: Job) -> Weights:
        """A fixed period and seed give the same regions whichever issue is made first.

        Regions from any other period carry its last year in their names.
        """
        values, stations = self._field_to_cluster(job.view), job.view.table("psmsl", "stations")
        if stations is None:
            raise NotEnoughData(NO_GAUGES)
        months = values.indexes["time"]
        end = max(REFERENCE_END, months[0] + pd.DateOffset(months=REFERENCE_MONTHS - 1))
        if self.reference_period and months[-1] >= end:
            values, suffix = values.sel(time=slice(end)), self.suffix
        else:
            suffix = f"{self.suffix}-{months[-1].year}"
        ports = stations.dropna(subset="lat")
        return find_regions(values, self.coast, ports, self.clustering, 0, suffix).to_weights()

    def _field_to_cluster(self, view: View) -> xr.DataArray:
        fields = self._monthly(view, self.role)
        if not fields:
            raise NotEnoughData(f"regions need a monthly {self.role} field that covers the coast")
        best = max(fields, key=lambda each: min(each.values.sizes["time"], REFERENCE_MONTHS))
        for error in all_fields(view, f"{self.role}_error", self.box):
            if error.source == best.source:
                return without_uncertain_cells(best.values, error.values)
        return best.values

    def observe(self, view: View) -> pd.DataFrame:
        """Gauges as PSMSL reports them, and regional signals from observed months alone."""
        gauges = view.once(self.gauges)
        signals = observed_signals(gauges, _members(self.stored_regions(view), gauges))
        table = gauges.reported.join(signals).rename_axis(index="valid", columns="target")
        return self._defined(table.melt(ignore_index=False).dropna().reset_index(), view)

    def with_definitions(self, model: Model) -> Model:
        """A hindcast from another field may draw other regions under the same names."""
        if (predict := model.predict) is None:
            return model

        def predict_and_define(job: Job) -> Forecast:
            forecast = predict(job)
            return replace(forecast, series=self._defined(forecast.series, job.view))

        return replace(model, predict=predict_and_define)

    def _defined(self, rows: pd.DataFrame, view: View) -> pd.DataFrame:
        regions = self.stored_regions(view)
        outline = "" if regions is None else f"map-{zlib.crc32(regions.labels.tobytes()):08x}"
        is_region = rows["target"].isin([] if regions is None else regions.names)
        return rows.assign(definition=is_region.map({True: outline, False: "gauge"}))

    def stored_regions(self, view: View) -> Regions | None:
        stored = view.pinned(REGIONS, self.regions_version)
        return None if stored is None else Regions.from_weights(stored)

    def _monthly(self, view: View, role: str) -> list[Field]:
        return [each for each in all_fields(view, role, self.box) if each.kind == "monthly"]


def regions_of(job: Job) -> Regions | None:
    """None until there is a field to make them from."""
    try:
        return Regions.from_weights(job.weights(REGIONS))
    except NotEnoughData:
        return None


def _members(regions: Regions | None, gauges: Gauges) -> Mapping[str, list[str]]:
    return {} if regions is None else regions.gauges(gauges.sites)
