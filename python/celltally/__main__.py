"""The `celltally` program: the command line, in a process that is its own."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn

# Libraries read these as they load. What the user has set stays.
_SETTINGS = {
    # An idle BLAS thread would spin for 2^28 cycles, on a core that the engine needs.
    "OPENBLAS_THREAD_TIMEOUT": "20",
    # Arrow's own allocator maps and clears far more than the gene names take.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def run() -> NoReturn:
    """Run the command in `sys.argv`, and end the process."""
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    # The libraries live as long as the process, so the collector need never search them.
    gc.disable()
    status = None

    @atexit.register  # the first to register is the last to run
    def leave() -> None:
        """Spare Python the freeing of every object, one by one."""
        if status is not None:
            with suppress(OSError, ValueError, AttributeError):  # Python then reports it as usual
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(status)

    from celltally.cli import main

    status = main(loaded=_resume_collections)
    sys.exit(status)


def _resume_collections() -> None:
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    run()
