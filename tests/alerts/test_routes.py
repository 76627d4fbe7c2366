import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iceblink.alerts.routes import read_route
from iceblink.errors import BadInput
from iceblink.sources.tables.angles import degrees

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


@pytest.mark.parametrize(
    "text",
    [
        "Lat,N/S,Lon,E/W\n70.5,N,178.25,E\n69.75,N,172.5,W\n",
        "Lat,,Lon,\n70 30,North,178 15,East\n69 45,North,172 30,West\n",
        "lat_deg,lat_min,lon_deg,lon_min\n70,30,178,15\n69,45,-172,30\n",
        "lat;min;sec;hem;lon;min;sec;hem\n70;30;0;N;178;15;0,0;E\n69;45;0;N;-172;30;0;w\n",
        "lat,lon,wind\n70.5,178.25,W\n69.75,-172.5,E\n",
    ],
)
def test_minutes_and_hemispheres_may_have_columns_of_their_own(text, tmp_path):
    assert read(tmp_path, text) == pytest.approx(WAYPOINTS)


@given(
    st.integers(0, 179),
    st.integers(0, 599),
    st.sampled_from("EW"),
    st.sampled_from(["{0} {1} {2}", "{2}{0:03}°{1}'", "{0}-{1}{2}", "{0}º {1}\u2032 {2}"]),
    st.sampled_from(".,"),
)
def test_a_written_angle_is_read_back(whole, tenths, side, form, mark):
    text = form.format(whole, f"{tenths / 10:04.1f}".replace(".", mark), side)
    expected = (whole + tenths / 600) * (1 if side == "E" else -1)
    assert degrees(text, "EW") == pytest.approx(expected) and degrees(text, "NS") is None


@given(
    st.sampled_from([json.dumps(LINE), GPX.format(POINTS.format("wpt")), "lat,lon\n70,1\n71,2\n"]),
    st.integers(0, 160),
    st.text('"[]{}<>,;&\n-.e9W é', max_size=3),
)
@settings(max_examples=150)
def test_a_damaged_route_is_on_earth_or_refused(tmp_path_factory, text, at, insert):
    at %= len(text)
    with suppress(BadInput):
        found = read(tmp_path_factory.getbasetemp(), text[:at] + insert + text[at + 1 :])
        assert len(found) >= 2 and (np.abs(found) <= [90, 360]).all()
