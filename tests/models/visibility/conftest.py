import numpy as np
import pandas as pd
import pytest

from iceblink.simulation.atmosphere import observed


@pytest.fixture(scope="session")
def make_reports():
    def make(start="2020-01-01", days=365, places=((71.0, -8.5), (74.5, 19.0))):
        times = pd.date_range(start, periods=4 * days, freq="6h")
        tables = [
            pd.DataFrame(observed(times, lat, lon)).assign(time=times, lat=lat, lon=lon)
            for lat, lon in places
        ]
        rows = pd.concat(tables, ignore_index=True).assign(visibility_capped=False)
        return rows.assign(station=rows["lat"].astype(str), surface_temperature_c=np.nan)

    return make
