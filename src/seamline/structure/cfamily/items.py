"""What nesting hands to grouping."""

from dataclasses import dataclass, field

from seamline.records import Unit

# Categories of items that belong to their container and become no unit.
FRAME = "frame"
LABEL = "label"


@dataclass(slots=True)
class Item:
    """One declaration, directive, comment or piece of frame, on the lines `first` to `last`."""

    category: str
    start: int
    end: int
    first: int
    last: int
    name: str = ""
    has_body: bool = False
    children: list[Unit] = field(default_factory=list)
