"""The steps of a forecast cycle, free of Prefect."""
