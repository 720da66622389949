"""`python -m aucplug` is the `aucplug` command."""

import sys

from aucplug.cli import main

if __name__ == "__main__":
    sys.exit(main())
