"""The model's way from a trainer to the other hosts, through PostgreSQL."""

import io
import zlib

import sqlalchemy as sa

from nbmilter.classifier.model import Model
from nbmilter.store import model_file
from nbmilter.store.schema import models


def upload(connection: sa.Connection, model: Model) -> None:
    content = io.BytesIO()
    model_file.write(content, model)
    packed = zlib.compress(content.getbuffer(), level=1)
    connection.execute(models.delete())
    connection.execute(models.insert().values(run=model.run, id=model.id, content=packed))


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
