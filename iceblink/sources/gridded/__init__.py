"""What the gridded sources share: opening, axes, units, months and subset requests."""
