"""`python -m seamline`."""

import sys

from seamline.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
