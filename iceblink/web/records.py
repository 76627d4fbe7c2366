"""How a model has done lately, which is the reason to trust it or not."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from iceblink.models.contract import LEVELS, QUANTILES
from iceblink.models.scores import CRPS_WEIGHTS
from iceblink.models.visibility.metrics import reliability
from iceblink.service import skill
from iceblink.service.home import Home
from iceblink.service.memory import remembered
from iceblink.storage import queries
from iceblink.storage.queries import ALL, Query
from iceblink.web.editions import CHANCES, GRAVEST

RECENT_ISSUES, MOST_SCORES = 120, 100_000
# A capped report ("10 km or more") spoils the CRPS, but not the score of the gravest event.
MEASURES = {
    f"brier_skill_{CHANCES[GRAVEST]:g}km": f"Brier score for under {CHANCES[GRAVEST]:g} km",
    "crps_skill": "CRPS",
}


@dataclass(frozen=True, eq=False)
class Record:
    query: Query
    first: pd.Timestamp
    last: pd.Timestamp
    overall: pd.DataFrame
    """The model's own rows: one for each kind of issue and unit, with `issues, since, until`."""
    by_lead: pd.DataFrame
    """With the baselines' rows."""
    reliability: pd.DataFrame
    """`kind, forecast, observed, count`: of the gravest event, or else of the quantiles."""
    measure: str
    targets: list[str]

    @property
    def of_events(self) -> bool:
        return self.measure != "crps_skill"


def record(home: Home, query: Query) -> Record:
    return _record(home, Query(query.product, query.target, query.model, ALL))


@remembered(64)
def _record(home: Home, query: Query) -> Record:
    product = home.product(query.product)
    rows = skill.scored_rows(home, _recent(home, query), extras=product.metrics is not None)
    own = rows[rows["model"] == query.model]
    # Months that had passed at the issue are easier, and would flatter the outlook.
    ahead = own[own["valid"] >= own["issued"]]
    ahead = ahead if len(ahead) else own
    spans = ahead.groupby("kind")["issued"].agg(issues="nunique", since="min", until="max")
    overall = skill.summarise(product, ahead, ()).join(spans, on="kind")
    measure = next(name for name in MEASURES if name in overall)
    judge = _of_quantiles if measure == "crps_skill" else _of_the_event
    targets = sorted(own["target"].unique())
    return Record(
        query=query if query.target is None else replace(query, target=targets[0]),
        first=own["issued"].min(),
        last=own["issued"].max(),
        overall=overall,
        by_lead=skill.summarise(product, rows, ["lead"]),
        reliability=pd.concat(
            judge(part).assign(kind=kind) for kind, part in ahead.groupby("kind")
        ),
        measure=measure,
        targets=targets,
    )


def _recent(home: Home, query: Query) -> Query:
    """As many of the latest scored issues as a page can sum up in a few seconds."""
    dates = queries.dates(home.store, query.product, query.model, scored=True)[-RECENT_ISSUES:]
    while dates:
        query = replace(query, issued=(dates[0], dates[-1]))
        if len(dates) == 1 or not queries.has_more_scores(home.store, query, MOST_SCORES):
            break
        dates = dates[len(dates) // 2 :]
    return query


def _of_quantiles(rows: pd.DataFrame) -> pd.DataFrame:
    """A value that equals some quantiles, as in a sea with no ice, is spread over their levels."""
    quantiles, observed = rows[list(QUANTILES)].to_numpy(), rows[["observed"]].to_numpy()
    edges = np.append(0, CRPS_WEIGHTS.cumsum())
    low, high = (
        edges[under.sum(1), None] for under in (quantiles < observed, quantiles <= observed)
    )
    below = ((LEVELS - low) / np.maximum(high - low, 1e-9)).clip(0, 1)
    return pd.DataFrame({"forecast": LEVELS, "observed": below.mean(0), "count": len(rows)})


def _of_the_event(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.dropna(subset=GRAVEST)
    return reliability(rows[GRAVEST].to_numpy(), rows["observed"].to_numpy() < CHANCES[GRAVEST])
