"""The science. Nothing here knows Prefect, the database, the network or the clock."""
