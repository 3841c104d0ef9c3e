"""Where the public data sets are, and how the tests and the benchmarks open them."""

import os
import tarfile
from pathlib import Path

DATA = Path(os.environ.get("NBMILTER_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def unpack(name, folder):
    """Unpack `name.tar.xz`, and return the folder that it holds."""
    with tarfile.open(DATA / f"{name}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return Path(folder, name)


def read_index(index):
    """(label, path) in order of arrival."""
    lines = map(str.split, index.read_text().splitlines())
    return [(label, index.parent / path) for label, path in lines]
