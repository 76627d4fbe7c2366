"""The nine sea-ice models of Ali et al. (2022) and Sureja (2024)."""
