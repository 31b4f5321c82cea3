"""The settings to compare."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from seamline.chunking.cutter import Cutter
from seamline.chunking.options import make_cutter
from seamline.chunking.serving import own_options
from seamline.errors import OptionError

STRATEGIES = ("auto", "units", "fixed")
SIZES = (128, 256, 512, 1024)
MOST_SETTINGS = 100
_IGNORE_UNITS = ("fixed", "prose", "semantic", "code_bytes")


@dataclass(frozen=True)
class Setting:
    """`series` names what it shares with the settings that differ from it in size alone."""

    cutter: Cutter
    series: str = ""

    @property
    def fields(self) -> dict[str, Any]:
        cutter = self.cutter
        return {
            "strategy": cutter.strategy,
            "size": cutter.size,
            "overlap": cutter.overlap,
            "engine": cutter.engine.name,
        }

    @property
    def name(self) -> str:
        cutter = self.cutter
        engine = "" if cutter.engine.name == "syntax" else f" {cutter.engine.name}"
        overlap = f"+{cutter.overlap}" if cutter.overlap else ""
        return f"{cutter.strategy} {cutter.size}{overlap}{engine}"

    @property
    def flags(self) -> str:
        usual = {"overlap": 0, "engine": "syntax"}
        chosen = {name: value for name, value in self.fields.items() if usual.get(name) != value}
        return " ".join(f"--{name} {value}" for name, value in chosen.items())


def make_grid(
    strategy: Iterable[str] = (),
    size: Iterable[str] = (),
    overlap: Iterable[str] = (),
    engine: Iterable[str] = (),
    **shared: Any,
) -> list[Setting]:
    """Every mix of the lists, whose items may hold commas. `shared` are `Chunker`'s options."""
    strategies, engines = _listed(strategy) or STRATEGIES, _listed(engine) or ("syntax",)
    sizes = [_size(word) for word in _listed(size)] or SIZES
    overlaps = _listed(overlap) or ("0",)
    if len(strategies) * len(engines) * len(overlaps) * len(sizes) > MOST_SETTINGS:
        raise OptionError(f"the grid has over {MOST_SETTINGS} settings; give fewer values")
    is_filtered = shared.get("category") or shared.get("exclude_category")
    grid: dict[str, Setting] = {}
    for way, reader, repeat, limit in product(strategies, engines, overlaps, sizes):
        options = own_options(shared | {"engine": reader}, [{"engine": name} for name in engines])
        cutter = make_cutter(strategy=way, size=limit, overlap=repeat, **options)
        if reader == engines[0] or way not in _IGNORE_UNITS or is_filtered:
            notes = [reader] * (reader != "syntax") + [f"overlap {repeat}"] * (repeat != "0")
            setting = Setting(cutter, ", ".join([way, *notes]))
            grid.setdefault(setting.name, setting)
    return list(grid.values())


def place_of_default(grid: Sequence[Setting]) -> int | None:
    default, names = Setting(make_cutter()).name, [setting.name for setting in grid]
    return names.index(default) if default in names else None


def _listed(given: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(word for item in given for word in item.replace(",", " ").split()))


def _size(word: str) -> int:
    if not (word.isdecimal() and len(word) < 12):
        raise OptionError(f"size {word!r} is no whole number; write sizes as in --size 256,512")
    return int(word)
