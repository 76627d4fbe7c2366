"""Scoring each forecast when its observations arrive, and again when they are revised."""

import numpy as np
import pandas as pd
import sqlalchemy as sa
from sqlmodel import col, delete

from iceblink.errors import NotEnoughData
from iceblink.models.contract import QUANTILES
from iceblink.models.scores import crps
from iceblink.service.home import Home
from iceblink.storage import forecasts, points
from iceblink.storage.content import open_grid
from iceblink.storage.failures import ArchiveError
from iceblink.storage.rows import insert_rows, read_rows
from iceblink.storage.store import Store
from iceblink.storage.tables import Issue, Score, Verification

POSITION = ["field", "lat", "lon"]


def observations(home: Home, name: str) -> pd.DataFrame:
    product = home.product(name)
    rows = product.observe(home.present_view(product)).dropna(subset="value")
    rows = rows.astype({"valid": "datetime64[us]"}).drop_duplicates(["target", "valid"])
    return rows.sort_values(["valid", "target"], ignore_index=True)


def verify(home: Home, name: str) -> int:
    """Returns how many issues were scored."""
    store, product = home.store, home.product(name).name
    with store.lock(f"verify-{product}"):
        try:
            observed = observations(home, product)
        except NotEnoughData:
            return 0
        changed = _with_other_observations(store, product, observed)
        failure, scored = None, 0
        for issue_id, start, stop, digest in changed:
            try:
                scored += _score(store, issue_id, observed.iloc[start:stop], digest)
            except ArchiveError:
                raise
            except Exception as error:
                # One lost file must not keep every later forecast from being scored.
                failure = failure or error
    if failure is not None:
        raise failure
    return scored


def _with_other_observations(
    store: Store, product: str, observed: pd.DataFrame
) -> list[tuple[int, int, int, str]]:
    """A running sum of row hashes gives each issue's digest without reading its forecast."""
    wanted = Issue.id, Issue.first_valid, Issue.last_valid, Verification.observations
    query = sa.select(*map(col, wanted)).outerjoin(Verification)
    issues = read_rows(store, query.where(col(Issue.product) == product))
    hashes = pd.util.hash_pandas_object(observed, index=False).to_numpy()
    sums = np.concatenate([np.zeros(1, np.uint64), hashes.cumsum()])
    starts = observed["valid"].searchsorted(pd.to_datetime(issues["first_valid"]))
    stops = observed["valid"].searchsorted(pd.to_datetime(issues["last_valid"]), side="right")
    digests = (sums[stops] - sums[starts]).astype(str)
    changed = digests != issues["observations"].fillna("0").to_numpy(str)
    columns = issues["id"].to_numpy(), starts, stops, digests
    return list(zip(*(column[changed].tolist() for column in columns), strict=True))


def _score(store: Store, issue_id: int, observed: pd.DataFrame, digest: str) -> bool:
    """Returns whether any row had an observation."""
    issue = store.get(Issue, issue_id)
    assert issue is not None
    pairs = _pairs(store, issue, observed.rename(columns={"value": "observed"}))
    # What a forecast had already seen is no test of it.
    seen = pd.to_datetime(pairs.get("last_observed", pd.Series(None, pairs.index)))
    pairs = pairs[pairs["valid"] > seen.fillna(issue.last_observed)]
    quantiles, truth = pairs[list(QUANTILES)].to_numpy(float), pairs["observed"].to_numpy(float)
    with store.writing() as session:
        session.exec(delete(Score).filter_by(issue_id=issue_id))
        insert_rows(session, Score, pairs.assign(issue_id=issue_id, crps=crps(quantiles, truth)))
        session.merge(Verification(issue_id=issue_id, observations=digest))
    return not pairs.empty


def _pairs(store: Store, issue: Issue, observed: pd.DataFrame) -> pd.DataFrame:
    series = forecasts.series_of(store, issue).astype({"target": "str"})
    keys = ["target", "valid", *({"definition"} & set(series) & set(observed))]
    series = series.drop(columns=series.columns.intersection(observed.columns).difference(keys))
    pairs = series.merge(observed, on=keys).assign(place="")
    if issue.grid_file is None or "field" not in observed:
        return pairs
    placed = observed[~observed["target"].isin(series["target"])].dropna(subset=POSITION)
    with open_grid(store.files.path(issue.grid_file)) as grid:
        sampled = points.sample(grid, placed)
    if sampled.empty:
        return pairs
    placed = placed.rename(columns={"target": "place"})
    sampled = sampled.drop(columns=sampled.columns.intersection(placed.columns)).join(placed)
    return pd.concat([pairs, sampled], ignore_index=True) if len(pairs) else sampled
