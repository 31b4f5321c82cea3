"""The check, made once at an extra's border, that its packages are installed."""

from importlib.util import find_spec

from seamline.errors import OptionError


def require(extra: str, purpose: str, *modules: str) -> None:
    """Raise an error that names the install command unless all top-level `modules` are there."""
    if not all(find_spec(module) for module in modules):
        raise OptionError(
            f"{purpose} needs the '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of Seamline'
        )
