"""Surface-ocean CO2 and its exchange with the air."""
