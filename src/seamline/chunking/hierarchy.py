"""A file at three levels."""

from seamline.chunking.regions import group_regions as group_regions
