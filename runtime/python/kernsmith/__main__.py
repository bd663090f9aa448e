"""The kernsmith command, as pip installs it."""

import os
import signal
import sys

from ._program import PROGRAM


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    os.execv(PROGRAM, ["kernsmith", *sys.argv[1:]])


if __name__ == "__main__":
    main()
