"""Recognise files that are private keys or credentials, since chunks go to remote models."""

import re

_NAMES = frozenset(
    """.env .envrc .netrc _netrc .pgpass pgpass.conf .my.cnf .mylogin.cnf .htpasswd .htdigest
    .npmrc .pypirc .git-credentials .dockercfg .s3cfg .boto .vault-token .terraformrc kubeconfig
    credentials .credentials credentials.json .credentials.json credentials.toml credentials.yml
    credentials.yaml credentials.ini credentials.csv credentials.tfrc.json secrets.json secrets.yml
    secrets.yaml secrets.toml .secrets application_default_credentials.json secring.gpg
    id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk""".split()  # noqa: SIM905
)
_ENDINGS = (
    *(".key", ".ppk", ".p8", ".p12", ".pfx", ".jks", ".keystore", ".kdbx", ".keytab", ".env"),
    *(".tfstate", ".tfstate.backup", "/.docker/config.json", "/.kube/config", "/gh/hosts.yml"),
)
_TEMPLATES = (".example", ".sample", ".template", ".dist", ".defaults", ".schema", ".md")
_ADVICE = " (name the file to read it anyway)"

# A header is only a mention until key material follows it: a long run of base64 a line or a few
# on, perhaps past PEM's own fields or the quotes and escapes of a string literal.
_KEY_HEADER = r"PRIVATE KEY(?: BLOCK)?(?:-----| ----)"
_KEY_BODY = (
    r"(?:\\++[nr]|&#\w++;|[^A-Za-z0-9]|[A-Z][A-Za-z-]++: [^\n\\]*+|[bruL](?=[\"']))*+"
    r"(?P<material>[A-Za-z0-9+/]{40})"
)
_KEY_FILE = r"\s*+-----BEGIN [A-Z0-9 ]{0,16}PRIVATE KEY"
_REACH = 400
_AWS_VALUE = r"""["']? *+[=:] *+["']?(?!\S*EXAMPLE|(.)\1{5})[A-Za-z0-9+/]{40}[\s"']"""
# Each is tried only where its plain marker is found, which keeps a scan at the speed of `find`.
_SECRETS = (
    ("PuTTY-User-Key-File-", r"\d: [\w@.-]++\s++Encryption: ", "a private key"),
    ("AGE-SECRET-KEY-1", r"[A-Z0-9]{58}", "a private key"),
    ("aws_secret_access_key", _AWS_VALUE, "an AWS secret key"),
    ("AWS_SECRET_ACCESS_KEY", _AWS_VALUE, "an AWS secret key"),
    ("client-key-data: ", r"[A-Za-z0-9+/]{100}", "a Kubernetes client key"),
)


def credential_name(path: str) -> str | None:
    """Why the file at this POSIX path looks like credentials, or None."""
    path = path.lower()
    name = path.rpartition("/")[2]
    if (
        name in _NAMES
        or f"/{path}".endswith(_ENDINGS)
        or (name.startswith(".env.") and not name.endswith(_TEMPLATES))
        or (name.startswith("client_secret") and name.endswith(".json"))
    ):
        return "its name looks like a private key or credentials" + _ADVICE
    return None


def credential_content(text: str) -> str | None:
    """Why this text looks like credentials, or None."""
    if "PRIVATE KEY" in text:
        if re.match(_KEY_FILE, text):
            return "credentials: it is a private key" + _ADVICE
        for header in re.finditer(_KEY_HEADER, text):
            opens = "BEGIN " in text[max(0, header.start() - 24) : header.start()]
            body = opens and re.compile(_KEY_BODY).match(text, header.end(), header.end() + _REACH)
            if body and len(set(body["material"])) > 8:  # not a row of X's
                return "credentials: it holds a private key" + _ADVICE
    for marker, rest, what in _SECRETS:
        at = text.find(marker)
        while at >= 0:
            at += len(marker)
            if re.match(rest, text[at : at + _REACH] + "\n"):
                return f"credentials: it holds {what}{_ADVICE}"
            at = text.find(marker, at)
    return None
