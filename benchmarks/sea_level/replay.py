"""Issue from the 2019 and 2022 PSMSL extractions as they stood, and score on that of 2023."""

import pandas as pd

from benchmarks.sea_level import common

EXTRACTIONS = ("2019-08-12", "2022-01-03")
MODELS = ("trend-season", "damped-persistence", "pooled", "operational")


def main() -> None:
    data = common.parser(__doc__).parse_args().data
    truth = common.reported(common.extraction(data))
    for date in EXTRACTIONS:
        path, available = common.extraction(data, date), pd.Timestamp(date)
        issued = available + pd.offsets.MonthBegin()
        with common.home_with(data, date) as home:
            rows = common.forecasts(home, issued, MODELS)
        known = common.reported(path)
        rows = common.with_truth(
            rows, truth[truth.columns.intersection(known.columns[known.count() >= 96])], known
        )
        ahead = rows.assign(band=(rows["lead"] > 0).map({False: "bridged", True: "ahead"}))
        print(f"\nIssued {issued:%Y-%m} from the extraction of {date}")
        print(common.scores(ahead).to_string(), flush=True)


if __name__ == "__main__":
    main()
