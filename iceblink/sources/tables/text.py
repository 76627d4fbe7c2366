"""From a saved file to text, within a size limit."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineWorkbook

from iceblink.errors import BadInput

MAX_BYTES, MAX_SHEET_CELLS = 256 * 2**20, 20_000_000
_LAST_CELL = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]{1,3}\d{1,9})"')
_GZIP, _ZIP, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def sheets(data: bytes) -> Iterator[str]:
    """The text of a file, or of each sheet of a workbook, with `\\n` line ends."""
    if data.startswith(_GZIP):
        data = _gunzip(data)
    check_size(len(data))
    if data.startswith((_ZIP, _OLD_EXCEL)):
        yield from _workbook_sheets(data)
    else:
        yield decode(data)


def check_size(size: int) -> None:
    """Refuse a table that would not fit in memory."""
    if size > MAX_BYTES:
        raise BadInput(f"it holds more than {MAX_BYTES // 2**20} MB; split it into smaller files")


def _gunzip(data: bytes) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"the gzip file is damaged or cut short ({error})") from error


def decode(data: bytes) -> str:
    """Text with `\\n` line ends: by its byte-order mark, else UTF-8, else Windows-1252."""
    from bs4.dammit import UnicodeDammit  # slow to import, and `status` reads no table

    # A fixed order, because statistical detection misreads tables with one "ø" among numbers.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    text = (decoded or "").lstrip("\ufeff").replace("\0", "")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def open_workbook(data: bytes) -> CalamineWorkbook:
    if data.startswith(_ZIP):
        _check_sheets(zipfile.ZipFile(io.BytesIO(data)))
    return CalamineWorkbook.from_filelike(io.BytesIO(data))


def _check_sheets(container: zipfile.ZipFile) -> None:
    """One stray cell far from the table would make the reader allocate all that lies between."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    check_size(sum(part.file_size for part in container.infolist()))
    for name in (name for name in container.namelist() if name.startswith("xl/worksheets/")):
        with container.open(name) as sheet:
            corner = _LAST_CELL.search(sheet.read(4096))
        cell = corner[1].decode() if corner else "A1"
        row, column = xl_cell_to_rowcol(cell)
        if (row + 1) * (column + 1) > MAX_SHEET_CELLS:
            raise BadInput(f"a sheet reaches to cell {cell}; delete what lies beyond the table")


def _workbook_sheets(data: bytes) -> Iterator[str]:
    try:
        workbook = open_workbook(data)
        for name in workbook.sheet_names:
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(map(_as_shown, row) for row in rows)
            yield text.getvalue()
    except (zipfile.BadZipFile, zlib.error, RuntimeError, CalamineError) as error:
        raise BadInput(f"this is neither a text file nor a readable workbook ({error})") from error


def _as_shown(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
