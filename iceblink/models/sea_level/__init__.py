"""Coastal sea level: regions, gauge signals and the models that forecast them."""
