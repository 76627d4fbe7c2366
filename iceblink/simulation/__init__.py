"""Simulated providers in their native formats, for the demo and the tests."""
