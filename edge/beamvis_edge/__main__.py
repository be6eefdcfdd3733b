"""Starts the `beamvis-edge` command."""

import os
import signal


def main() -> None:
    # As `lifetime.defer_hangups` does, but before the imports, which take a second on a board.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    # The trackers' matrices are so small that further threads only spin, on the cores that cameras need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from beamvis_edge import cli

    cli.main(prog_name="beamvis-edge")


if __name__ == "__main__":
    main()
