"""What the sea-level models read from a view."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.box import Box
from iceblink.models.contract import Job, View, Weights
from iceblink.models.fields import Field, all_fields
from iceblink.models.sea_level.altimetry import Altimetry, read_altimetry
from iceblink.models.sea_level.coast import Coast
from iceblink.models.sea_level.records import (
    HISTORY_MONTHS,
    Gauges,
    Records,
    build_records,
    read_gauges,
    regional_signals,
)
from iceblink.models.sea_level.regions import (
    Clustering,
    Regions,
    find_regions,
    without_uncertain_cells,
)

REGIONS = "regions"
HEIGHT_ROLES = ("sla", "ssh")
AS_RECENT = pd.Timedelta(days=70)


@dataclass(frozen=True, eq=False)
class Plan:
    """The settings that say which coast is forecast, and how it is divided."""

    coast: Coast
    box: Box
    clustering: Clustering = field(default_factory=Clustering)
    role: str = "sst"
    suffix: str = ""

    def gauges(self, view: View) -> Gauges:
        stations, values = view.table("psmsl", "stations"), view.table("psmsl", "monthly")
        if stations is None or values is None:
            raise NotEnoughData("there are no tide-gauge data; run `iceblink ingest psmsl`")
        return read_gauges(stations, values, self.coast, view.issued)

    def altimetry(self, view: View) -> Altimetry | None:
        """Of the height products that reach nearest to the issue, the longest. None is spliced."""
        months = view.once(self.gauges).cleaned.index[-HISTORY_MONTHS:]
        found = [
            altimetry
            for role in HEIGHT_ROLES
            for each in self._monthly(view, role)
            if (altimetry := read_altimetry(each.values, self.coast, months, each.product))
        ]
        if not found:
            return None
        newest = months[max(each.last_row for each in found)]
        recent = [each for each in found if newest - months[each.last_row] < AS_RECENT]
        return max(recent, key=lambda each: each.months.sum())

    def records(self, job: Job) -> Records:
        gauges = job.view.once(self.gauges)
        return build_records(gauges, _members(regions_of(job), gauges))

    def fit_regions(self, job: Job) -> Weights:
        sites = job.view.once(self.gauges).sites
        fields = self._monthly(job.view, self.role)
        if not fields:
            raise NotEnoughData(f"regions need a monthly {self.role} field that covers the coast")
        longest = max(fields, key=lambda each: each.values.sizes["time"] >= 120)
        values = longest.values
        for error in all_fields(job.view, f"{self.role}_error", self.box):
            if error.product == longest.product:
                values = without_uncertain_cells(values, error.values)
        regions = find_regions(values, self.coast, sites, self.clustering, job.seed, self.suffix)
        return regions.to_weights()

    def observe(self, view: View) -> pd.DataFrame:
        """Gauges as PSMSL reports them, and regional signals from observed months alone."""
        gauges, stored = view.once(self.gauges), view.pinned(REGIONS)
        regions = None if stored is None else Regions.from_weights(stored)
        signals, _ = regional_signals(gauges, _members(regions, gauges))
        table = gauges.reported.join(signals).rename_axis(index="valid", columns="target")
        return table.melt(ignore_index=False).dropna().reset_index()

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
