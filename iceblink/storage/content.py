"""Tables and grids as the file store keeps them: Parquet and NetCDF, in order of time."""

from __future__ import annotations

import hashlib
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

if TYPE_CHECKING:
    import xarray as xr

Data: TypeAlias = "pd.DataFrame | xr.Dataset"


@dataclass(frozen=True)
class Content:
    data: Data

    @classmethod
    def ordered(cls, data: Data) -> Content:
        if isinstance(data, pd.DataFrame):
            rows = data.sort_values("time", kind="stable") if "time" in data else data
            return cls(rows.reset_index(drop=True))
        return cls((data.sortby("time") if "time" in data.dims else data).load())

    @classmethod
    def read(cls, path: Path) -> Content:
        if path.suffix == ".parquet":
            return cls(pd.read_parquet(path))
        with open_grid(path) as grid:
            return cls(grid.load().drop_encoding())

    @property
    def suffix(self) -> str:
        return ".parquet" if isinstance(self.data, pd.DataFrame) else ".nc"

    def write(self, path: Path) -> None:
        if isinstance(self.data, pd.DataFrame):
            self.data.to_parquet(path, compression="zstd", index=False)
        else:
            write_grid(self.data, path)

    @cached_property
    def times(self) -> pd.DatetimeIndex | None:
        axes = self.data.columns if isinstance(self.data, pd.DataFrame) else self.data.dims
        return pd.DatetimeIndex(self.data["time"].to_numpy()).dropna() if "time" in axes else None

    @property
    def size_bytes(self) -> int:
        data = self.data
        return int(data.memory_usage().sum() if isinstance(data, pd.DataFrame) else data.nbytes)

    def between(self, since: pd.Timestamp | None, until: pd.Timestamp) -> Data:
        if self.times is None:
            return self.data
        start = 0 if since is None else self.times.searchsorted(since)
        span = slice(start, self._count(until))
        if isinstance(self.data, pd.DataFrame):
            return self.data.iloc[span]
        return self.data.isel(time=span)

    def digest(self, until: pd.Timestamp | None = None) -> str:
        """A hash of the values up to `until`, whatever follows them and however they are packed."""
        layout, steps = self._hashes
        return hashlib.sha256(layout + steps[: self._count(until)].tobytes()).hexdigest()

    def _count(self, until: pd.Timestamp | None) -> int | None:
        if until is None or self.times is None:
            return None
        return int(self.times.searchsorted(until, side="right"))

    @cached_property
    def _hashes(self) -> tuple[bytes, npt.NDArray[Any]]:
        if isinstance(self.data, pd.DataFrame):
            steps = pd.util.hash_pandas_object(self.data, index=False).to_numpy()
            return repr(list(self.data.columns)).encode(), steps
        layout, columns = [], []
        for name, variable in sorted(self.data.variables.items(), key=lambda item: str(item[0])):
            if "time" in variable.dims:
                layout.append((name, 0))
                values = variable.transpose("time", ...).to_numpy()
                columns.append([_checksum(values[at : at + 1]) for at in range(len(values))])
            else:
                layout.append((name, _checksum(variable.to_numpy())))
        return repr(layout).encode(), np.array(columns, dtype=np.uint32).T


def _checksum(values: npt.NDArray[Any]) -> int:
    return zlib.crc32((values.astype(str) if values.dtype.hasobject else values).tobytes())


def open_grid(path: Path) -> xr.Dataset:
    import xarray as xr

    return xr.open_dataset(path, engine="netcdf4", decode_timedelta=None)


def write_grid(grid: xr.Dataset, path: Path, tile: dict[str, int] | None = None) -> None:
    """`tile` limits chunks along some dimensions, so that reading a point stays cheap."""
    encoding: dict[Any, dict[str, Any]] = {}
    for name, variable in grid.data_vars.items():
        if variable.dtype.kind in "biuf" and variable.size > 1:
            encoding[name] = {"zlib": True, "complevel": 1, "shuffle": True}
            if tile:
                chunks = [min(n, tile.get(str(axis), n)) for axis, n in variable.sizes.items()]
                encoding[name]["chunksizes"] = chunks
    grid.drop_encoding().to_netcdf(path, engine="netcdf4", encoding=encoding)
