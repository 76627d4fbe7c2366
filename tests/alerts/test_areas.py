import json

import numpy as np
import pytest
import shapely

from iceblink.alerts import geojson, sphere
from iceblink.alerts.areas import Area, Sea, by_target, default_areas, read_areas
from iceblink.alerts.geojson import Feature, read_region
from iceblink.errors import BadInput

LAT, LON = np.arange(65, 90.5, 1.0), np.arange(-180, 180, 1.0)
OCEAN = Sea(LAT, LON, np.ones((len(LAT), len(LON)), bool))


def wrapped(lon):
    return (np.asarray(lon) + 180) % 360 - 180


def box(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def polygon(*rings):
    return {"type": "Polygon", "coordinates": rings}


def named(name, geometry):
    return {"type": "Feature", "properties": {"Name": name}, "geometry": geometry}


@pytest.fixture
def saved(tmp_path):
    def save(content, encoding="utf-8"):
        path = tmp_path / "waters.geojson"
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        path.write_text(text, encoding)
        return path

    return save


def shares(area, sea=OCEAN):
    field = np.zeros(sea.mask.size)
    cells, weights = sea.weights(area)
    field[cells] = weights
    return field.reshape(sea.mask.shape)


@pytest.mark.parametrize("seed", range(12))
def test_turning_a_polygon_across_the_date_line_only_turns_its_weights(seed, saved):
    random = np.random.default_rng(seed)
    angle, size = np.arange(7) * 2 * np.pi / 7, random.uniform(0.3, 1, 7)
    lon, lat = 40 * size * np.cos(angle), 80 + 9.9 * size * np.sin(angle)
    turn, order = int(random.integers(165, 195)), random.choice([1, -1])
    home, away = (
        shares(read_areas(saved(polygon(np.c_[east, lat][::order].tolist())))[0])
        for east in (lon, wrapped(lon + turn) if seed % 2 else lon + turn)
    )
    assert away == pytest.approx(np.roll(home, turn, axis=1), abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_a_ring_round_the_pole_encloses_it(seed, saved):
    random = np.random.default_rng(seed)
    lon = wrapped(np.arange(0, 360, 30) + random.uniform(0, 360))[:: random.choice([1, -1])]
    field = shares(read_areas(saved(polygon(np.c_[lon, random.uniform(80, 84, 12)].tolist())))[0])
    assert (field[LAT >= 85] > 0).all() and not field[LAT < 80].any()


@pytest.mark.parametrize(
    ("ring", "square_degrees"),
    [
        (box(-180, 80, 180, 90), 3600),
        (box(-180, 80, 180, 85), 1800),
        (box(0, 80, 360, 85), 1800),
        ([[-180, 80], [-60, 80], [60, 80], [180, 80], [180, 85], [-180, 85]], 1800),
        ([[170, 70], [180, 70], [-180, 70], [-170, 70], [-170, 75], [170, 75]], 100),
        ([[-100, 70], [0, 70], [100, 70], [100, 90], [-100, 90]], 4000),
        (box(170, 70, -180, 75), 50),
    ],
)
def test_the_ways_people_draw_caps_and_bands(ring, square_degrees, saved):
    assert read_region(saved(polygon(ring))).area == pytest.approx(square_degrees)


def test_a_hole_across_the_date_line_is_left_out(saved):
    region = read_region(saved(polygon(box(170, 70, -170, 80), box(-175, 72, 175, 74))))
    assert region.area == pytest.approx(180) and not region.intersects(shapely.Point(179, 73))


def test_cells_count_by_their_surface_and_land_not_at_all(saved):
    sea = Sea(LAT, LON, OCEAN.mask & (LON < 5))
    field = shares(read_areas(saved(polygon(box(0, 69.5, 10, 80.5))))[0], sea)
    assert field.sum() == pytest.approx(1) and not field[:, LON >= 5].any()
    ratio = field[LAT == 80].sum() / field[LAT == 70].sum()
    assert ratio == pytest.approx(np.cos(np.radians(80)) / np.cos(np.radians(70)))


def test_the_metareas_tile_the_high_arctic():
    shapes = [area.outline.polygons[0] for area in default_areas() if area.kind == "area"]
    cap = shapely.box(-180, 75, 180, 90)
    assert sum((shape & cap).area for shape in shapes) == pytest.approx(cap.area)
    assert cap.covered_by(shapely.union_all(shapes))


def test_a_strait_that_the_mask_calls_land_takes_the_nearest_sea():
    peel = by_target(default_areas())["peel-sound"]
    assert shares(peel, Sea(LAT, LON, OCEAN.mask & (LON > -96)))[LAT == 73, LON == -95] == 1
    assert not shares(peel, Sea(LAT, LON, OCEAN.mask & (LON > -80))).any()


def test_waters_south_of_the_grid_have_no_cells(saved):
    assert not shares(read_areas(saved(polygon(box(0, 50, 10, 64.2))))[0]).any()
    assert not shares(Area("x", Feature(points=(np.array([[64.3, 0]]),)))).any()


@pytest.mark.parametrize("seed", range(10))
def test_a_track_over_the_pole_or_the_date_line_takes_the_short_way(seed):
    random = np.random.default_rng(seed)
    lat, lon = random.uniform(70, 89, 2), random.uniform(-180, 180)
    track = np.c_[lat, [lon, wrapped(lon + 180)]]
    assert sphere.distances_km(track)[-1] == pytest.approx((180 - lat.sum()) * sphere.KM_PER_DEGREE)
    assert sphere.sampled(track, 10)[:, 0].max() > 89.9
    crossing = sphere.sampled(np.c_[lat, random.uniform(170, 180, 2) * [1, -1]], 10)
    assert (np.abs(crossing[:, 1]) >= 170).all()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_are_one_line_and_shapes_of_one_name_are_one_area(encoding, saved):
    features = [
        named("Bjørnøya\nbank", polygon(box(15, 73, 20, 75))),
        named("bjørnøya bank", polygon(box(25, 73, 30, 75))),
        named("=Home run", {"type": "LineString", "coordinates": [[20, 71, 0], [15, 77, 0]]}),
        named(None, {"type": "Point", "coordinates": [10, 79]}),
        named("nowhere", None),
    ]
    areas = read_areas(saved({"type": "FeatureCollection", "features": features}, encoding))
    assert [(area.title, area.target, area.kind) for area in areas] == [
        ("Bjørnøya bank", "bjørnøya-bank", "area"),
        ("=Home run", "home-run", "route"),
        ("waters 4", "waters-4", "strait"),
    ]
    assert len(areas[0].outline.polygons) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[" * 1_000_000, "nested more than 32"),
        (" " * (geojson.LARGEST_FILE_BYTES + 1), "larger than 5 MB"),
        ('{"type": "Polygon",', "not valid JSON"),
        ('{"type": "Point", "coordinates": [NaN, 70]}', "not on Earth"),
        ("[1]", "not GeoJSON"),
        ({"type": "FeatureCollection", "features": []}, "holds 0 shapes"),
        ({"type": "Circle", "coordinates": []}, "no GeoJSON type"),
        ({"type": "Point", "coordinates": [70]}, "two numbers"),
        ({"type": "Point", "coordinates": [70, 140]}, "longitude first"),
        (polygon([[0, 70], [1, 70], [0, 70]]), "encloses nothing"),
        (polygon(box(0, 70, 1, 71)) | {"crs": {"properties": {"name": "EPSG:3413"}}}, "projected"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_bad_files_are_refused_with_the_cause(content, cause, saved):
    with pytest.raises(BadInput, match=f"waters.geojson.*{cause}"):
        read_areas(saved(content))
