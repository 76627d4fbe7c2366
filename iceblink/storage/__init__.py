"""The archive: tables, files, vintages and queries."""
