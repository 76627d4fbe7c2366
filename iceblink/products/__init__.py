"""One declaration per product."""
