"""The first format of the archive."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TYPES: dict[str, Any] = {
    "text": sa.String,
    "int": sa.Integer,
    "real": sa.Double,
    "bool": sa.Boolean,
    "time": sa.DateTime,
    "json": sa.JSON,
}
DISTRIBUTION = """*issue_id:int>issue *target:text *valid:time lead:int unit:text mean:real
    q05:real q10:real q25:real q50:real q75:real q90:real q95:real extras:text?"""

# name:type, with * for the primary key, >table for a reference, and ? where it may be null.
TABLES = {
    "identity": "*id:int simulated:bool",
    "vintage": """*id:int source:text series:text part:text digest:text file:text origin:text
        available:time first_time:time? last_time:time? delay_seconds:int""",
    "download": "*key:text conditions:json file_hash:text",
    "refusal": "*source:text *file:text origin:text reason:text refused:time",
    "pull": "*source:text pulled:time problems:json stale_after_seconds:int?",
    "fit": """*id:int product:text model:text version:text refit:time inputs:text seed:int
        code_version:text vintages:json file:text""",
    "promotion": """*candidate_id:int>fit *incumbent_id:int>fit candidate_loss:real?
        incumbent_loss:real? promoted:bool""",
    "issue": """*id:int product:text model:text issued:time revision:int kind:text run_time:time
        first_valid:time last_valid:time last_observed:time degraded:bool notes:json details:json
        model_version:text code_version:text seed:int inputs:text options:json vintages:json
        fits:json grid_file:text?""",
    "prediction": DISTRIBUTION,
    "score": f"{DISTRIBUTION} *place:text observed:real crps:real",
    "verification": "*issue_id:int>issue observations:text",
    "gap": "*product:text *model:text *issued:time reason:text hopeless_with:text",
    "message": """*id:int reference:text topic:text destination:text subject:text body:text
        picture_file:text? created:time expires:time state:text attempts:int last_attempt:time?
        error:text?""",
    "alert": """*product:text *destination:text *rule:text *target:text change:text
        probability:real text:text degraded:bool message_id:int>message""",
}
UNIQUE = {
    "fit": ("product", "model", "version", "refit", "inputs"),
    "issue": ("product", "model", "issued", "revision"),
}
NEVER_CHANGE = ("issue", "prediction")
REFUSAL = "an issued forecast never changes"

FORECASTS = """
CREATE VIEW forecasts AS
SELECT i.product, p.target, i.model, i.issued, p.valid, p.lead, p.unit, p.mean, p.q05, p.q10,
       p.q25, p.q50, p.q75, p.q90, p.q95, i.kind, i.revision, i.degraded,
       (SELECT simulated FROM identity) AS simulated, p.extras, p.issue_id
FROM issue i JOIN prediction p ON p.issue_id = i.id
WHERE NOT EXISTS (
    SELECT 1 FROM issue j JOIN prediction q ON q.issue_id = j.id
    WHERE j.product = i.product AND j.model = i.model AND j.issued = i.issued
      AND q.target = p.target AND q.valid = p.valid
      AND (j.kind = 'live' AND i.kind <> 'live' OR j.kind = i.kind AND j.revision > i.revision))
"""
SCORES = """
CREATE VIEW scores AS
SELECT i.product, s.target, s.place, i.model, i.issued, s.valid, s.lead, s.unit, s.mean, s.q05,
       s.q10, s.q25, s.q50, s.q75, s.q90, s.q95, s.observed, s.crps, i.kind,
       (SELECT simulated FROM identity) AS simulated, s.extras, s.issue_id
FROM issue i JOIN score s ON s.issue_id = i.id
WHERE NOT EXISTS (
    SELECT 1 FROM issue j JOIN score t ON t.issue_id = j.id
    WHERE j.product = i.product AND j.model = i.model AND j.issued = i.issued AND j.kind = i.kind
      AND j.revision > i.revision AND t.target = s.target AND t.valid = s.valid
      AND t.place = s.place)
"""


def upgrade() -> None:
    for table, columns in TABLES.items():
        unique = [sa.UniqueConstraint(*UNIQUE[table])] if table in UNIQUE else []
        op.create_table(table, *map(_column, columns.split()), *unique)
    op.create_index("vintage_by_part", "vintage", ["source", "series", "part", "available"])
    op.create_index("issue_by_span", "issue", ["product", "model", "last_valid", "first_valid"])
    op.create_index("issue_by_date", "issue", ["product", "issued"])
    op.create_index("ix_message_state", "message", ["state"])
    for statement in (*_triggers(op.get_bind().dialect.name), FORECASTS, SCORES):
        op.execute(statement)


def _column(declaration: str) -> sa.Column[Any]:
    name, kind = declaration.strip("*?").split(":")
    kind, _, parent = kind.partition(">")
    references = [sa.ForeignKey(f"{parent}.id")] if parent else []
    key, nullable = declaration.startswith("*"), declaration.endswith("?")
    return sa.Column(name, TYPES[kind], *references, primary_key=key, nullable=nullable)


def _triggers(dialect: str) -> list[str]:
    statements = []
    action = f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
    if dialect == "postgresql":
        action = "EXECUTE FUNCTION refuse_change()"
        statements.append(
            "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$"
        )
    return statements + [
        f"CREATE TRIGGER {table}_{verb} BEFORE {verb} ON {table} FOR EACH ROW {action}"
        for table in NEVER_CHANGE
        for verb in ("update", "delete")
    ]
