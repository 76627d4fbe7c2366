"""IMMA, the fixed-width format of ICOADS, decoded a block at a time as arrays of bytes."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from iceblink.errors import BadInput

BLOCK_BYTES = 4 * 2**20
LONGEST_LINE_BYTES = 2**20
MOST_BYTES = 16 * 2**30

# A field of the core: where it starts and ends, and its divisor.
CORE = {
    "YR": (0, 4, 1),
    "MO": (4, 6, 1),
    "DY": (6, 8, 1),
    "HR": (8, 12, 100),
    "LAT": (12, 17, 100),
    "LON": (17, 23, 100),
    "W": (50, 53, 10),
    "VV": (54, 56, 1),
    "SLP": (59, 64, 10),
    "AT": (69, 73, 10),
    "WBT": (74, 78, 10),
    "DPT": (79, 83, 10),
    "SST": (85, 89, 10),
}
# A checked element: its NCDC flag in attachment 1, and its MQCS flag in attachment 5.
FLAGS = {
    "LAT": (46, 52),
    "W": (47, 37),
    "VV": (48, 34),
    "SLP": (51, 40),
    "AT": (52, 38),
    "WBT": (53, 51),
    "DPT": (54, 39),
    "SST": (55, 42),
}
_CORE_BYTES, _FIRST_BYTES, _WIDTH = 108, 65, 226
_CALL_SIGN, _PLATFORM = slice(34, 43), slice(16, 18)
_BLANK, _MINUS, _ZERO, _NEWLINE = b" -0\n"

Bytes = NDArray[np.uint8]


def read_records(path: Path, south: float | None = None) -> Iterator[pd.DataFrame]:
    """The `CORE` fields, `ID`, `PT` and flags of each block's records, from `south` northwards.

    Blank is NaN. The flags, `<field>_NCDC` and `<field>_MQCS`, are character codes.
    """
    recognised = False
    for block in _blocks(path):
        padded = np.frombuffer(block + b" " * _WIDTH, np.uint8)
        ends = np.flatnonzero(padded == _NEWLINE)
        starts = np.append(0, ends[:-1] + 1)
        lengths = ends - starts
        heads = _lines(padded, starts, lengths, CORE["LAT"][1])
        lat, month = _field(heads, "LAT"), _field(heads, "MO")
        valid = (np.abs(lat) <= 90) & (month >= 1) & (month <= 12) & (lengths >= CORE["LON"][1])
        recognised |= bool(valid.mean() > 0.5)
        wanted = valid if south is None else valid & (lat >= south)
        yield _decode(_lines(padded, starts[wanted], lengths[wanted], _WIDTH))
    if not recognised:
        raise BadInput(f"{path.name} is not in the IMMA format")


def _blocks(path: Path) -> Iterator[bytes]:
    """Whole lines, a few megabytes at a time."""
    with path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        try:
            while block := stream.read(BLOCK_BYTES):
                rest = stream.readline(LONGEST_LINE_BYTES)
                if len(rest) == LONGEST_LINE_BYTES:
                    raise BadInput(f"{path.name} has a line of over 1 MB, so it is not IMMA")
                if stream.tell() > MOST_BYTES:
                    raise BadInput(f"{path.name} expands to over {MOST_BYTES // 2**30} GB")
                yield (block + rest).removesuffix(b"\n") + b"\n"
        except (OSError, EOFError, zlib.error) as error:
            raise BadInput(f"{path.name} is damaged or cut short ({error})") from error


def _lines(padded: Bytes, starts: NDArray[Any], lengths: NDArray[Any], width: int) -> Bytes:
    """The start of each line as a row, blank where the line has ended."""
    rows: Bytes = sliding_window_view(padded, width)[starts]
    short = np.flatnonzero(lengths <= width)
    beyond = (np.arange(width) >= lengths[short, None]) | (rows[short] == ord("\r"))
    rows[short] = np.where(beyond, _BLANK, rows[short])
    return rows


def _decode(lines: Bytes) -> pd.DataFrame:
    rest = lines[:, _CORE_BYTES:]
    first = _attachment(rest[:, :_FIRST_BYTES], b" 165")
    # Attachments come in order of their number, and IMMA1 has none between 1 and 5.
    following = np.where(first[:, 1:2] == _BLANK, rest[:, :-_FIRST_BYTES], rest[:, _FIRST_BYTES:])
    fifth = _attachment(following, b" 594")
    columns: dict[str, Any] = {name: _field(lines, name) for name in CORE}
    columns["ID"] = np.strings.strip(lines[:, _CALL_SIGN].astype(np.uint32).view("U9")[:, 0])
    columns["PT"] = _integers(first[:, _PLATFORM])
    for name, (ncdc, mqcs) in FLAGS.items():
        columns |= {f"{name}_NCDC": first[:, ncdc], f"{name}_MQCS": fifth[:, mqcs]}
    return pd.DataFrame(columns)


def _attachment(rows: Bytes, tag: bytes) -> Bytes:
    present = (rows[:, : len(tag)] == np.frombuffer(tag, np.uint8)).all(axis=1)
    return np.where(present[:, None], rows, np.uint8(_BLANK))


def _field(lines: Bytes, name: str) -> NDArray[np.float64]:
    start, stop, divisor = CORE[name]
    return _integers(lines[:, start:stop]) / divisor


def _integers(cells: Bytes) -> NDArray[np.float64]:
    """Right-aligned integers; NaN where a cell is blank or holds anything else."""
    value = np.zeros(len(cells), np.int32)
    started, negative, broken = np.zeros((3, len(cells)), bool)
    for character in np.ascontiguousarray(cells.T):
        digit = character - np.uint8(_ZERO)
        is_digit, is_minus = digit < 10, character == _MINUS
        broken |= ~is_digit & (started | ~(is_minus | (character == _BLANK)))
        value = value * 10 + digit * is_digit
        negative |= is_minus
        started |= is_digit | is_minus
    return np.where(is_digit & ~broken, np.where(negative, -value, value), np.nan)
