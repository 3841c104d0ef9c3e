"""The `nbmilter` command. It exits 2 on any failure, because 1 means spam."""

import atexit
import gc
import os


def main() -> None:
    # Nothing here multiplies matrices, and idle BLAS threads slow the start and every fork.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Little here makes cycles, and looking for them is a tenth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from nbmilter.cli import cli

    cli(prog_name="nbmilter")


if __name__ == "__main__":
    main()
