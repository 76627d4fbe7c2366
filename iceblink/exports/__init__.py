"""Query results as a table, CSV, JSON or CF NetCDF."""

from iceblink.exports.netcdf import dataset, to_netcdf
from iceblink.exports.text import issue_rows, to_csv, to_json, to_table

__all__ = ["dataset", "issue_rows", "to_csv", "to_json", "to_netcdf", "to_table"]
