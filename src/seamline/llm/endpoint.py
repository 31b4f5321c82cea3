"""Where a model is served, and the key that goes with it."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from seamline.errors import OptionError


@dataclass(frozen=True, slots=True, repr=False)
class Endpoint:
    """A server and one of its models. It holds no key, so it is safe to pickle and to print.

    `timeout` is in seconds for one attempt, and `retries` counts the attempts after the first.
    """

    url: str
    model: str
    timeout: float = 300.0
    concurrency: int = 4
    retries: int = 4

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not self.url.isprintable() or " " in self.url:
            raise OptionError("the endpoint must be a URL such as http://localhost:8080/v1")
        if "@" in parts.netloc:
            raise OptionError("take the credentials out of the endpoint, and set SEAMLINE_API_KEY")
        if not self.model:
            raise OptionError("the endpoint needs the name of a model")
        if not 0 < self.timeout <= 86400:
            raise OptionError(f"the time-out must be over 0 seconds, up to a day: {self.timeout}")
        if self.concurrency < 1 or self.retries < 0:
            raise OptionError("concurrency must be 1 or more, and retries 0 or more")

    def __repr__(self) -> str:
        return f"Endpoint({self.base!r}, {self.model!r})"

    @property
    def base(self) -> str:
        """The URL that the protocol's paths follow, less its query, where keys sometimes go."""
        parts = urlsplit(self.url)
        path = parts.path.rstrip("/") or "/v1"
        path = path.removesuffix("/chat/completions").removesuffix("/embeddings")
        return f"{parts.scheme}://{parts.netloc}{path}"

    def address(self, path: str) -> str:
        query = urlsplit(self.url).query
        return f"{self.base}/{path.lstrip('/')}" + (f"?{query}" if query else "")


def api_key(endpoint: Endpoint) -> str:
    """SEAMLINE_API_KEY. OpenAI's own variable is used for OpenAI alone, never a third party."""
    parts = urlsplit(endpoint.url)
    names = ["SEAMLINE_API_KEY"]
    if (parts.scheme, parts.hostname) == ("https", "api.openai.com"):
        names.append("OPENAI_API_KEY")
    for name in names:
        if key := os.environ.get(name, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise OptionError(f"{name} holds a character that no key has: set it again")
            return key
    return ""
