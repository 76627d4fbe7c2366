import json

import numpy as np
import pytest

from iceblink.alerts.routes import read_route
from iceblink.errors import BadInput

WAYPOINTS = np.array([[70.5, 178.25], [69.75, -172.5]])
POINTS = '<{0} lat="70.5" lon="178.25"><name>Å</name></{0}><{0} lat="69.75" lon="-172.5"/>'
GPX = '<?xml version="1.0"?><gpx xmlns="http://www.topografix.com/GPX/1/1">{}</gpx>'
LINE = {"type": "LineString", "coordinates": WAYPOINTS[:, ::-1].tolist()}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "voyage").write_text(text, encoding)
    return read_route(tmp_path / "voyage")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        GPX.format(f'<wpt lat="1" lon="1"/><rte>{POINTS.format("rtept")}</rte>'),
        GPX.format(f"<trk><trkseg>{POINTS.format('trkpt')}</trkseg></trk>"),
        GPX.format(POINTS.format("wpt")),
        json.dumps({"type": "Feature", "properties": None, "geometry": LINE}),
        json.dumps(LINE | {"type": "MultiPoint"}),
        "lat,lon\n70.5,178.25\n69.75,-172.5\n",
        "Voyage 12\n\nName;Longitude;Latitude\nA;178,25;70,5\n;;\nB;-172,5;69,75\n",
        "lat,lon\n(deg N),(deg E)\n70.5,178.25\n69.75,-172.5\n",
        "Lat,Long\n70 30.0 N,178 15.0 E\n69-45N,172-30W\n",
        "lat\tlon\n70°30'00\"N\tE178°15'\n69.75° N\t172.5 w\n",
    ],
)
def test_every_form_gives_the_same_waypoints(text, encoding, tmp_path):
    assert read(tmp_path, text, encoding) == pytest.approx(WAYPOINTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lat,lon\n70,10\n", "has 1 waypoints"),
        ("lat,lon\n70,10\n71,\n", "line 3: '' is no longitude"),
        ("lat,lon\n70,10\n71 E,10\n", "line 3: '71 E' is no latitude"),
        ("lat,lon\n70,10\n70 75.0 N,10\n", "no latitude"),
        ("lat,lon\n70,10\n140,70\n", "swapped"),
        (GPX.format("<rte>"), "not valid GPX"),
        (GPX.format(f"<rte>{POINTS.format('rtept')}</rte>" * 2), "several routes"),
        ("<a>" * 100_000, "nested more than"),
        ('<!DOCTYPE gpx [<!ENTITY a "b">]><gpx>&a;</gpx>', "entities"),
        (json.dumps([LINE, LINE]), "do not join"),
    ],
    ids=lambda value: value[:25],
)
def test_bad_routes_are_refused_with_the_cause(text, cause, tmp_path):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, text)
