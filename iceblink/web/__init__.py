"""Figures, pages and the JSON API."""
