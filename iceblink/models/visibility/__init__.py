"""Visibility at sea: diagnosis from weather, the dynamic Bayesian network and calibration."""
