"""A year's growth of the archive, from the bytes that a home's newest live issue takes.

Give it homes on SQLite and a folder, each after `iceblink run`. It takes the newest part of every
downloadable series to change before each issue, which overstates those revised once a year.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import pandas as pd
from sqlmodel import func, select

from iceblink.service.home import Home
from iceblink.storage import forecasts, vintages
from iceblink.storage.tables import LIVE, Fit, Prediction

YEAR = pd.Timestamp("2025-01-01"), pd.Timestamp("2025-12-31 23:59")


def size(home, keys):
    return sum(home.store.files.path(key).stat().st_size for key in set(keys) if key)


def bytes_a_row(home):
    pages = "SELECT sum(pgsize) FROM dbstat WHERE name LIKE '%prediction%'"
    with home.store.engine.connect() as connection:
        used = connection.exec_driver_sql(pages).scalar()
    return used / home.store.first(select(func.count()).select_from(Prediction))


def scored_rows(home, product, issue):
    """Each row of a series is scored in the end; a grid, at each observation of a recent span."""
    rows = len(forecasts.series_of(home.store, issue))
    observed = product.observe(home.present_view(product))
    if issue.grid_file is None or "field" not in observed:
        return rows
    placed = observed.dropna(subset="field")
    return (
        rows + (placed["valid"] >= placed["valid"].max() - (issue.last_valid - issue.issued)).sum()
    )


def newest_inputs(home, product):
    series = defaultdict(list)
    pulled = [name for name in product.sources if home.source(name)[0].remotes]
    for (source, name, _), history in vintages.histories(home.store, pulled).items():
        if history[-1].last_time is not None:
            series[source, name].append(history[-1])
    return size(
        home,
        (
            vintage.file
            for parts in series.values()
            for vintage in parts
            if max(part.last_time for part in parts) - vintage.last_time < pd.Timedelta(days=1)
        ),
    )


def yearly_fits(home, product, issue, dates):
    models = {model.name: model for model in product.models()}
    return sum(
        size(home, [home.store.get(Fit, fit).file]) * len(set(map(models[name].refit, dates)))
        for name, fit in issue.fits.items()
        if not models[name].pinned
    )


def growth(home, product, newest):
    dates = product.calendar.between(*YEAR)
    every = forecasts.issues_of(home.store, product.name, newest.issued)
    issues = {issue.model: issue for issue in every if issue.kind == LIVE}.values()
    rows = sum(len(forecasts.series_of(home.store, issue)) for issue in issues)
    rows += sum(scored_rows(home, product, issue) for issue in issues)
    inputs = newest_inputs(home, product)
    parts = {
        "rows and scores": rows * bytes_a_row(home) * len(dates),
        "grids": size(home, (issue.grid_file for issue in issues)) * len(dates),
        "fits": yearly_fits(home, product, newest, dates),
        "inputs": inputs * len(dates),
    }
    waiting = inputs * home.settings.keep_days if product.calendar.pull_cron else 0
    parts |= {"a year": sum(parts.values()), "until pruned, at most": waiting}
    return {name: total / 1e6 for name, total in parts.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("homes", nargs="+", type=Path)
    megabytes = {
        name: growth(home, home.product(name), newest)
        for home in map(Home.open, parser.parse_args().homes)
        for name in home.enabled
        if (newest := forecasts.newest_live(home.store, name))
    }
    print(pd.DataFrame(megabytes).T.round(1).to_string())


if __name__ == "__main__":
    main()
