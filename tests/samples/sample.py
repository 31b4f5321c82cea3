"""Stock keeping for a mill."""

import os
from typing import overload

import sys

LIMIT = 40
GRAINS = ["rye", "oats"]

type Weight = int


# Scales drift, so round down.
@overload
def weigh(bags: int) -> int:
    """The net weight of `bags`."""
    return bags * 25  # kilograms


class Silo:
    """A store for one grain."""

    # Nothing may be added past this.
    capacity = 900

    class Door:
        def open(self):
            pass

    # Takes from the bottom.
    async def take(self, amount):
        return amount


if os.name == "nt":
    # Drives have letters.
    def root():
        return "C:"
else:

    def root():
        return "/"


if __name__ == "__main__":
    sys.exit(weigh(2))
