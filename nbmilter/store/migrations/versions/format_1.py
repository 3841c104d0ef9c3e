"""The root of the revisions. A new ledger is made straight from `schema`, so nothing leads here."""

revision = "1"
down_revision = None
