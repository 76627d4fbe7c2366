"""From the provider's files to the archive, nothing after the cut-off may leave a trace."""

import pandas as pd
import pytest

from iceblink import Archive
from iceblink.service import ingest, issuing
from iceblink.simulation import nsidc as simulated
from iceblink.simulation.nsidc import NORTHERN, SOUTHERN

ISSUED = pd.Timestamp("2018-06-01")


@pytest.mark.long
def test_changing_every_value_after_the_cutoff_leaves_the_issue_identical(make_home, tmp_path):
    def forecasts(changed_from):
        extents = simulated.regional_extents().loc[:"2019-12"].copy()
        extents.loc[changed_from:] *= 0.95
        contents = [
            *simulated.hemisphere_files(extents[list(NORTHERN)], "N", "4.0"),
            *simulated.hemisphere_files(extents[list(SOUTHERN)], "S", "4.0"),
        ]
        paths = [tmp_path / f"file{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        home = make_home(enabled=["sea-ice"], products={"sea-ice": {"published": "small"}})
        assert ingest.load_files(home, "nsidc", paths).problems == []
        assert (
            issuing.issue(home, issuing.Order("sea-ice", ISSUED, "hindcast", ("all",))).failed == {}
        )
        return Archive(home.settings.home).query("sea-ice", model="all")

    untouched = forecasts("2030-01-01")
    assert untouched.model.nunique() >= 12
    pd.testing.assert_frame_equal(forecasts(ISSUED), untouched, check_exact=True)
    assert not forecasts("2018-05-31")["mean"].equals(untouched["mean"])
