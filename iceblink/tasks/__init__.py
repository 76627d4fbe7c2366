"""Prefect tasks, each written once for all products."""
