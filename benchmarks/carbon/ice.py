"""Does the sea-ice forecast help? Real regional extents, from persistence and with its news."""

import numpy as np
import pandas as pd

from benchmarks.carbon.homes import home_with, parser, rmse
from benchmarks.sea_ice.data import FILES
from iceblink.models.carbon.features import as_month_numbers
from iceblink.models.carbon.ice_outlook import COMPONENT, extent_news, regional_forecasts
from iceblink.models.sea_ice.observations import observe
from iceblink.service.issuing import Order, workshop_for


def main() -> None:
    data, errors = parser(__doc__).parse_args().data, []
    with home_with(nsidc=[path for it in FILES for path in (data / "nsidc").glob(it)]) as home:
        truth = observe(home.present_view(home.product("carbon"))).monthly
        for issued in pd.date_range("2016-01", "2020-12", freq="2MS"):
            job = workshop_for(home, Order("carbon", issued, "hindcast")).job(COMPONENT)
            months = as_month_numbers(issued) + np.arange(12)
            for sea, (extent, forecast) in regional_forecasts(job).items():
                miss = extent.expected(months).ravel() - truth[sea][issued:][:12].to_numpy()
                moved = miss + extent_news(extent, forecast, months)
                leads = np.repeat(["1-3", "4-12"], [3, 9])
                errors.append(
                    pd.DataFrame({"sea": sea, "leads": leads, "persistence": miss, "moved": moved})
                )
    print("RMSE of extent, million km2")
    print(pd.concat(errors).groupby(["sea", "leads"]).agg(rmse).round(3).to_string())


if __name__ == "__main__":
    main()
