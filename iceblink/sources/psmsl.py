"""PSMSL's monthly tide-gauge means on the Revised Local Reference datum.

History is revised and withdrawn between extractions, so each one is a whole vintage.
"""

from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated
from zipfile import ZipFile, ZipInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pydantic import Field

from iceblink.errors import BadInput
from iceblink.section import Section
from iceblink.sources.source import Batch, Data, Remote, Request, Source
from iceblink.sources.zips import bare_name, files_in, open_zip

MISSING = -99999
MOST_MEMBERS = 50_000
MOST_WITHDRAWN = 0.1
# The datum lies about 7 m below mean sea level; all real records lie between 2.6 and 10.5 m.
PLAUSIBLE_MM = (0, 20_000)
PLAUSIBLE_YEARS = (1700, 2200)
LIST_COLUMNS = ("station", "lat", "lon", "name", "coastline", "code", "flagged")
DATA_COLUMNS = {
    "station": pa.int32(),
    "year": pa.float64(),
    "level_mm": pa.int32(),
    "missing_days": pa.int8(),
    "flag": pa.int16(),
}


class Options(Section):
    url: str = "https://psmsl.org/data/obtaining/rlr.monthly.data/rlr_monthly.zip"
    max_expanded_megabytes: Annotated[float, Field(gt=0)] = 200
    months_late: Annotated[int, Field(ge=0, le=48)] = 15
    """The unreported months that an issue is given if it is older than every stored extraction."""


def read_extraction(path: Path, options: Options) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The stations and their monthly values. A station that cannot be read gets a `problem`."""
    limit = options.max_expanded_megabytes, "sources.psmsl.max_expanded_megabytes"
    with open_zip(path, MOST_MEMBERS, *limit) as archive:
        members = {bare_name(member).lower(): member for member in files_in(archive)}
        if "filelist.txt" not in members:
            raise BadInput(f"{path.name} has no filelist.txt, so it is not a PSMSL extraction")
        stations = _read_stations(_content(archive, members["filelist.txt"]))
        stations["extracted"] = _extraction_date(archive, members)
        names = {station: f"{station}.rlrdata" for station in stations["station"]}
        files = {
            s: _content(archive, members[name]) for s, name in names.items() if name in members
        }
    values, problems = _read_values(files)
    if values.empty:
        raise BadInput(f"{path.name} has no readable .rlrdata file; is it the monthly RLR set?")
    problems |= dict.fromkeys(names.keys() - files.keys(), "its data file is missing")
    stations["problem"] = [problems.get(station, "") for station in stations["station"]]
    stations.loc[stations["lat"].isna(), "problem"] = "its position is unreadable"
    return stations, values


def _content(archive: ZipFile, member: ZipInfo) -> bytes:
    """Stop at the stated size, which may be a lie."""
    with archive.open(member) as file:
        return file.read(member.file_size)


def _extraction_date(archive: ZipFile, members: Mapping[str, ZipInfo]) -> str:
    """As PSMSL spells it; its terms ask for this date in a citation."""
    stamp = members.get("extracted_from_database")
    return _content(archive, stamp)[:40].decode("utf-8-sig", "replace").strip() if stamp else ""


def _read_stations(content: bytes) -> pd.DataFrame:
    lines = content.decode("utf-8-sig", "replace").splitlines()
    rows = [[cell.strip() for cell in line.split(";")] for line in lines if line.strip()]
    for row in rows:
        if len(row) != len(LIST_COLUMNS) or not (row[0].isdecimal() and len(row[0]) < 10):
            raise BadInput(f"filelist.txt: expected {'; '.join(LIST_COLUMNS)}, not {row!s:.120}")
    table = pd.DataFrame(rows, columns=LIST_COLUMNS)
    lat, lon = (pd.to_numeric(table[name], errors="coerce") for name in ("lat", "lon"))
    placed = lat.between(-90, 90) & lon.between(-180, 360)
    return table.assign(
        station=table["station"].astype("int32"),
        lat=lat.where(placed),
        lon=lon.mask(lon > 180, lon - 360).where(placed),
        flagged=table["flagged"].isin(["Y", "y"]),
    ).drop_duplicates("station", ignore_index=True)


def _read_values(files: Mapping[int, bytes]) -> tuple[pd.DataFrame, dict[int, str]]:
    texts = {station: content.removeprefix(BOM_UTF8).strip() for station, content in files.items()}
    problems = {s: "its data file is damaged: not text" for s in texts if not texts[s].isascii()}
    readable = [(s, text) for s, text in texts.items() if text and s not in problems]
    parsed = [pa.schema(DATA_COLUMNS).empty_table(), *_parse(readable, problems)]
    rows = pa.concat_tables(parsed).to_pandas()
    rows = rows[rows["level_mm"] != MISSING]
    problems |= _implausible(rows)
    if problems:
        rows = rows[~rows["station"].isin(problems)]
    return _as_values(rows), problems


def _parse(texts: list[tuple[int, bytes]], problems: dict[int, str]) -> Iterator[pa.Table]:
    """All files in one pass, which is what makes this fast. Halving isolates a damaged one."""
    if not texts:
        return
    try:
        yield _parse_together(texts)
    except pa.ArrowInvalid as error:
        if len(texts) == 1:
            problems[texts[0][0]] = f"its data file is damaged: {error!s:.120}"
            return
        yield from _parse(texts[: len(texts) // 2], problems)
        yield from _parse(texts[len(texts) // 2 :], problems)


def _parse_together(texts: list[tuple[int, bytes]]) -> pa.Table:
    labelled = [(b"\n" + text).replace(b"\n", b"\n%d;" % station) for station, text in texts]
    return pyarrow.csv.read_csv(
        pa.BufferReader(b"".join(labelled)),
        pyarrow.csv.ReadOptions(column_names=list(DATA_COLUMNS), use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=";", quote_char=False, invalid_row_handler=_if_blank),
        pyarrow.csv.ConvertOptions(column_types=DATA_COLUMNS, null_values=[]),
    )


def _if_blank(row: pyarrow.csv.InvalidRow) -> str:
    return "error" if row.text.partition(";")[2].strip() else "skip"


def _implausible(rows: pd.DataFrame) -> dict[int, str]:
    months, same_station = rows["year"] * 12, rows["station"].diff() == 0
    faults = {
        "a level that is not on the RLR datum": ~rows["level_mm"].between(*PLAUSIBLE_MM),
        "an unknown flag": ~rows["flag"].isin([0, 1, 10, 11]),
        "a date that is not the middle of a month": ~rows["year"].between(*PLAUSIBLE_YEARS)
        | ((months - np.floor(months) - 0.5).abs() > 0.1),
        "months that repeat or run backwards": same_station & (months.diff() < 0.5),
    }
    return {
        station: f"its data file has {fault}"
        for fault, found in faults.items()
        for station in rows["station"][found].unique().tolist()
    }


def _as_values(rows: pd.DataFrame) -> pd.DataFrame:
    months = np.floor((rows["year"].to_numpy() - 1970) * 12).astype(np.int64)
    first, last = months.min(initial=0), months.max(initial=0)
    calendar = np.arange(first, last + 1).astype("datetime64[M]").astype("datetime64[us]")
    kept = {name: rows[name].to_numpy() for name in ("station", "level_mm", "missing_days")}
    flag = rows["flag"].to_numpy()
    flags = {"attention": flag % 10 == 1, "mean_tide_level": flag >= 10}
    return pd.DataFrame({"time": calendar[months - first], **kept, **flags})


def _read(path: Path, request: Request[Options]) -> list[Batch]:
    stations, values = read_extraction(path, request.options)
    delay = pd.Timedelta(days=round(30.44 * (request.options.months_late + 0.5)))
    return [Batch("stations", stations, delay), Batch("monthly", values, delay)]


def _check(batch: Batch, earlier: Data) -> None:
    """Real extractions withdraw under 1% in five years; far more means a broken archive."""
    if len(batch.data) < (1 - MOST_WITHDRAWN) * len(earlier):
        raise BadInput(
            f"the extraction's {batch.series} table has {len(batch.data)} rows where the one "
            f"before had {len(earlier)}; more than {MOST_WITHDRAWN:.0%} cannot have been withdrawn"
        )


def _probe(request: Request[Options]) -> str:
    if request.downloader.get(request.options.url, 0, 4) != b"PK\x03\x04":
        raise BadInput("sources.psmsl.url does not lead to a ZIP archive")
    return "the extraction is there"


SOURCE = Source(
    name="psmsl",
    credit="Permanent Service for Mean Sea Level, Tide Gauge Data; Holgate et al. 2013",
    options=Options,
    read=_read,
    remotes=lambda request: [Remote(request.options.url)],
    check=_check,
    stale_after=pd.Timedelta(days=450),
    probe=_probe,
)
