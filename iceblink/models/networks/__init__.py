"""Ensembles of small networks, trained together as one batch."""
