"""Figures, each with the numbers that it shows. The shape of the data chooses the form."""
