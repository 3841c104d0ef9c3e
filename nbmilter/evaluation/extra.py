"""What to say when the `evaluate` extra is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from nbmilter.errors import Error


class MissingExtra(Error):
    pass


@contextmanager
def needs_extra(purpose: str) -> Iterator[None]:
    """Wraps the import of scikit-learn, matplotlib or Jinja2."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{error.name} is needed for {purpose}: install nbmilter with its [evaluate] extra"
        ) from error
