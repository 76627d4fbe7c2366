"""The nine models as they are issued: 156 monthly issues of 2011-2023, refitted each year.

python -m benchmarks.papers_sea_ice.issued [DATA]
"""

import time

import pandas as pd

from benchmarks.sea_ice import data
from benchmarks.sea_ice.memory import Runner
from benchmarks.sea_ice.scoring import REFERENCE, skill
from iceblink.models.sea_ice import catalogue as own
from iceblink.models.sea_ice.observations import from_tables
from iceblink.models.sea_ice.published.catalogue import MODELS

ISSUES = list(pd.date_range("2011-01", "2023-12", freq="MS"))


def main() -> None:
    nsidc = data.nsidc(data.parser(__doc__).parse_args().data)
    runner, seconds = Runner({"nsidc": nsidc}, [*own.MODELS, *MODELS]), {}
    for model in MODELS:
        start = time.process_time()
        runner.weights(model.name, ISSUES[-1])
        seconds[model.name] = time.process_time() - start
    forecasts = runner.hindcast([REFERENCE, *seconds], ISSUES)
    table = skill(forecasts, from_tables(nsidc, pd.Timestamp("2025-01")).monthly)
    print(table.assign(**{"last fit, s": pd.Series(seconds)}).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
