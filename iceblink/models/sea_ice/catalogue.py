"""The baselines, our own models and their blend."""

from iceblink.models import baselines
from iceblink.models.sea_ice import boosting, members, operational, regression

MODELS = (
    members.baseline("trend-season", baselines.trend_season),
    members.baseline("damped-persistence", baselines.damped_persistence),
    members.seasonal_process("seasonal-gp"),
    regression.MODEL,
    boosting.MODEL,
    operational.MODEL,
)
