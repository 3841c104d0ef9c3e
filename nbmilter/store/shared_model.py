"""The model's way from a trainer to the other hosts, through PostgreSQL."""

import io
import zlib

import sqlalchemy as sa

from nbmilter.classifier.model import Model
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.store import database, model_file
from nbmilter.store.ledger import Ledger
from nbmilter.store.schema import models

_ASKED = ("rebuild", "restore")  # the runs by which the administrator accepts a ledger as it is


def upload(connection: sa.Connection, model: Model) -> None:
    content = io.BytesIO()
    model_file.write(content, model)
    packed = zlib.compress(content.getbuffer(), level=1)
    connection.execute(models.delete())
    connection.execute(models.insert().values(run=model.run, id=model.id, content=packed))


def require_no_loss(ledger: Ledger, local: Model, model: Model, settings: Settings) -> None:
    """The `model` of a ledger that was lost must not replace a better one, unless that is asked."""
    if all(model.lessons[label] >= held for label, held in local.lessons.items()):
        return
    runs = ledger.runs()
    began_since = len(runs) == 1 or any(r.id == 1 and r.at >= int(local.published) for r in runs)
    if began_since and not any(r.model == local.id or r.kind in _ASKED for r in runs):
        raise Error(
            f"the ledger {database.describe(settings)} is empty or has started again, and the "
            "model in use knows more; `nbmilter restore` a backup, or run `nbmilter rebuild` "
            "to make do with what the ledger holds"
        )


def offered_id(connection: sa.Connection) -> str | None:
    offered: str | None = connection.scalar(sa.select(models.c.id))
    return offered


def download(connection: sa.Connection) -> Model:
    """The model on offer, checksum verified."""
    origin = "in the database"
    try:
        content = zlib.decompress(connection.scalar(sa.select(models.c.content)) or b"")
    except zlib.error:
        raise model_file.DamagedModelError(origin) from None
    return model_file.decode(bytearray(content), origin)
