"""`python -m hlofuse` is the `hlofuse` command."""

import sys

from ._command_line import main

if __name__ == "__main__":
    sys.exit(main())
