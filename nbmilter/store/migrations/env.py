"""Alembic runs this file to apply revisions."""

from alembic import context

context.configure(context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
