"""`seamline eval`."""

from seamline.cli.groups import PackageGroup

command = PackageGroup("eval", __name__, help="Measure Seamline against labelled data.")
