"""The `nbmilter` command. It exits 2 on any failure, because 1 means spam."""

import os


def main() -> None:
    # Nothing here multiplies matrices, and idle BLAS threads slow the start and every fork.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from nbmilter.cli import cli

    cli(prog_name="nbmilter")


if __name__ == "__main__":
    main()
