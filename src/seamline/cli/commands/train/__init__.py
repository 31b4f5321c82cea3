"""`seamline train`."""

from seamline.cli.groups import PackageGroup

command = PackageGroup("train", __name__, help="Train a neural chunker or an embedder.")
