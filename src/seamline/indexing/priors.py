"""What a path alone says of whether people are looking for that file."""

import math
import re
from functools import lru_cache

_TEST = re.compile(
    r"(?i:(?:^|[/_.-])(?:(?:unit)?tests?|specs?|testdata|testing|conftest|benchmarks?)[/_.-])"
    r"|[a-z0-9](?:Tests?|Spec)[./]"
)
_ASIDE = re.compile(
    r"(?:^|/)(?:examples?|samples?|demos?|docs?|vendor|deps|third_?party|contrib|compat|legacy)/",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def priors(path: str) -> tuple[bool, bool, float]:
    """Whether it is a test, whether it stands aside from the project's own code, and its depth."""
    return bool(_TEST.search(path)), bool(_ASIDE.search(path)), math.log1p(path.count("/"))
