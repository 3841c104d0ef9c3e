from nbmilter.cli._options import examples, with_settings
from nbmilter.config.settings import Settings


@examples("nbmilter migrate")
@with_settings
def command(settings: Settings) -> None:
    """Bring the ledger to this release's format, and fit the model again.

    SQLite needs no asking. A shared database does, because hosts on an older release can no
    longer use it afterwards.
    """
    from nbmilter.learning.recording import recording
    from nbmilter.store import database, schema

    with recording(settings, "migrate", migrate=True):
        pass
    print(f"The ledger {database.describe(settings)} has format {schema.FORMAT}")
