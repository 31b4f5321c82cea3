"""A server's URL, taken apart so that its password goes nowhere but to the server."""

import ipaddress
from dataclasses import dataclass, field
from urllib.parse import unquote

from seamline.errors import OptionError

_SECRET_PARAMETERS = ("password", "sslpassword", "oauth_client_secret")
# A secret this short would be given away by blanking it out of ordinary words.
_SHORTEST_BLANKED = 4


@dataclass(frozen=True)
class Address:
    """`public` is the URL less its password and its query. `path` has no leading slash."""

    scheme: str
    user: str
    hosts: str
    path: str
    password: str = field(repr=False)
    parameters: dict[str, str] = field(repr=False)

    @classmethod
    def of(cls, url: str) -> "Address":
        scheme, _, rest = url.partition("://")
        before_query, _, query = rest.partition("?")
        authority, _, path = before_query.partition("/")
        login, _, hosts = authority.rpartition("@")
        user, _, password = login.partition(":")
        pairs = [pair.partition("=") for pair in query.split("&") if pair]
        # A password with a bare / or ? in it would pass for a host, a path or a parameter.
        has_stray_at = "@" in path or any("@" in name for name, _, _ in pairs)
        if has_stray_at or not all(map(_has_fair_port, hosts.split(","))) or not url.isprintable():
            raise OptionError(
                f"the {scheme} URL is malformed: write USER:PASSWORD@HOST:PORT/NAME, "
                "with any of / ? @ in the password as %2F %3F %40"
            )
        parameters = {unquote(name): unquote(value) for name, _, value in pairs}
        return cls(scheme.lower(), unquote(user), hosts, path, unquote(password), parameters)

    @property
    def public(self) -> str:
        user = f"{self.user}@" if self.user else ""
        return f"{self.scheme}://{user}{self.hosts}/{self.path}"

    def told(self, message: object) -> str:
        """A driver's or a server's words, as one short line with no secret in it."""
        text = str(message)
        for secret in (self.password, *map(self.parameters.get, _SECRET_PARAMETERS)):
            if secret and len(secret) >= _SHORTEST_BLANKED:
                text = text.replace(secret, "***")
        return " ".join(text.split())[:400].rstrip(".")


def is_local(host: str) -> bool:
    """Whether traffic to `host` stays on this machine. It may be a socket's folder."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("", "localhost") or host.startswith(("/", "@"))


def trusted_authorities() -> str:
    """The file of the system's certificate authorities, or else of certifi's."""
    import ssl

    import certifi

    return ssl.get_default_verify_paths().cafile or certifi.where()


def _has_fair_port(host: str) -> bool:
    port = host.rpartition("]")[2].partition(":")[2]
    return not port or (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536)
