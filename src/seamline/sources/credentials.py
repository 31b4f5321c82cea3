"""Recognise files that are credentials as a whole, by their names or their contents."""

import json
import os
import re
from functools import lru_cache

from seamline.deferred import lazy
from seamline.sources.languages import detect_language, kind_of

CREDENTIALS = "a private key or credentials"
_ADVICE = " (to read it anyway, name the file; for a model, add --no-redact)"
WITHHELD = f"{CREDENTIALS}, which no model is given (--no-redact turns this off)"

_NAMES = frozenset(
    """.env .envrc .netrc _netrc .pgpass pgpass.conf .pg_service.conf .my.cnf .mylogin.cnf .htpasswd
    htpasswd .htdigest .npmrc .pypirc .git-credentials .dockercfg .dockerconfigjson .s3cfg .boto
    .passwd-s3fs .vault-token .vault_pass .vault-pass .vault_password .terraformrc terraform.rc
    kubeconfig .databrickscfg .authinfo .msmtprc .fetchmailrc .smbcredentials .dev.vars rclone.conf
    credentials .credentials .secrets .secret secring.gpg rootkey.csv accesstokens.json
    msal_token_cache.json keystore.properties""".split()  # noqa: SIM905
)
_ENDINGS = (
    *(".key", ".ppk", ".p8", ".p12", ".pfx", ".pkcs12", ".jks", ".keystore", ".kdbx", ".keytab"),
    *(".env", ".tfvars", ".tfvars.json", ".tfstate", ".kubeconfig", ".ovpn", ".publishsettings"),
    "accesskeys.csv",
)
_PLACED = (  # names that tell only with their folders
    *("/.docker/config.json", "/.kube/config", "/gh/hosts.yml", "/.m2/settings.xml"),
    *("/composer/auth.json", "/.composer/auth.json"),
)
_PLACED_NAMES = frozenset(path.rpartition("/")[2] for path in _PLACED)
_COPY_SUFFIX = lazy(
    r"(?:[._-](?:bak|backup|bkp|old|orig|save|swp|tmp|copy|\d[\d_-]*)|~| copy| \(\d+\)"
    r"|\.(?:local|dev|development|test|qa|stage|staging|prod|production|dec|decrypted|plain))\Z"
)
_TEMPLATE = lazy(r"[._-](?:example|sample|template|tmpl|tpl|dist|defaults|schema|md)\b")
_SSH_KEY = lazy(r"id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][\w-]+)?|ssh_host_\w+_key")
# `secrets.prod.yaml`, `prod-secrets.json`, `client_secret_123.json`; not `secrets.py`.
_SECRET_DATA = lazy(
    r"(?:(?:.*[._-])?(?:secrets|credentials)(?:[._-].*)?|(?:.*\.)?secret(?:\..*)?|client_secret.*)"
    r"\.(?:json|ya?ml|toml|ini|cfg|conf|properties|csv|xml)|\.?(?:secrets|credentials)\.txt"
)
# Each of these must account for the whole file, or a forged part would hide code from a scan.
_PEM_FILE = lazy(
    r"(?:\s*+-----BEGIN [A-Z0-9 ]++-----(?:\s++[A-Z][A-Za-z-]++: [\w,.:/ -]*+)*+"
    r"(?:\s*?\n[A-Za-z0-9+/=]++)*+\s*+-----END [A-Z0-9 ]++-----)++\s*+"
)
_PUTTY_FILE = lazy(r"PuTTY-User-Key-File-\d: [\w@.-]++\s++Encryption: [\w\s@:.+/=-]*+")
_JSON_FILES = (  # what it is, the fields that tell, and the others that it may have
    (
        "Terraform state",
        "terraform_version lineage serial",
        "version outputs resources check_results modules backend remote",
    ),
    (
        "a service account's key",
        "type private_key",
        "project_id private_key_id client_email client_id auth_uri token_uri universe_domain "
        "auth_provider_x509_cert_url client_x509_cert_url",
    ),
    (
        "a list of registry logins",
        "auths",
        "credsStore credHelpers HttpHeaders currentContext experimental features plugins proxies",
    ),
)
_AWS_COLUMNS = {"access key id", "secret access key"}
_JSON_MARKS = ('"terraform_version"', '"service_account"', '"auths"')
_KUBECONFIG = lazy(r"apiVersion: v1\s+clusters:")
_KUBERNETES_LOGIN = lazy(r" (?:client-key-data|token|password): [\w+/.-]{8}")
_NOT_KUBECONFIG = lazy(
    r"^(?!(?:apiVersion|clusters|contexts|current-context|kind|preferences|users):)[^\s#-]", re.M
)


def credential_name(path: str) -> str | None:
    """Why the file at this POSIX path looks like credentials, or None."""
    folder, _, name = path.lower().rpartition("/")
    name, is_certain, is_secret_data = _read_name(name)
    # Charts and workflows name the secrets that they use, and hold none.
    if (
        is_certain
        or (name in _PLACED_NAMES and f"/{folder}/{name}".endswith(_PLACED))
        or (is_secret_data and not folder.endswith(("templates", "workflows")))
    ):
        return f"its name looks like {CREDENTIALS}{_ADVICE}"
    return None


@lru_cache(maxsize=4096)
def _read_name(name: str) -> tuple[str, bool, bool]:
    """The name without a copy's suffixes, and whether that is of credentials, or of secret data."""
    for _ in range(3):
        if not (suffix := _COPY_SUFFIX.search(name)):
            break
        name = name[: suffix.start()]
    is_certain = name in _NAMES or name.endswith(_ENDINGS) or _SSH_KEY.fullmatch(name)
    is_env = name.startswith((".env.", ".env-", ".env_"))
    is_data = ("secret" in name or "cred" in name) and _SECRET_DATA.fullmatch(name)
    if (is_env or is_data) and _TEMPLATE.search(name):
        return name, bool(is_certain), False
    return name, bool(is_certain or is_env), bool(is_data)


def credential_content(text: str, path: str = "") -> str | None:
    """Why this text as a whole is credentials, or None. Source that holds a key is not."""
    what, start = "", text[:400]
    is_pem = "-----BEGIN " in start and "PRIVATE KEY" in text and _PEM_FILE.fullmatch(text)
    if is_pem or (start.startswith("PuTTY") and _PUTTY_FILE.fullmatch(text)):
        what = "a private key"
    elif "access key" in start.lower() and _columns(start) >= _AWS_COLUMNS:
        is_table = not path or path.lower().endswith((".csv", ".tsv", ".txt"))
        what = "a list of AWS access keys" if is_table else ""
    elif any(mark in start for mark in _JSON_MARKS):
        fields = _fields(text)
        for kind, needed, others in _JSON_FILES:
            if set(needed.split()) <= fields <= {*needed.split(), *others.split()}:
                what = kind
    elif _KUBECONFIG.match(start) and _KUBERNETES_LOGIN.search(text):
        what = "" if _NOT_KUBECONFIG.search(text) else "a Kubernetes login"
    if not what or kind_of(detect_language(path, "")) == "code":  # code is masked instead
        return None
    return f"credentials: it is {what}{_ADVICE}"


def _columns(start: str) -> set[str]:
    header = re.split(r"[\r\n]", start.lower(), maxsplit=1)[0]
    return {cell.strip('" ') for cell in re.split(r"[,;\t]", header)}


def _fields(text: str) -> set[str]:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return set()
    return set(parsed) if isinstance(parsed, dict) else set()


def is_credential_file(path: str, text: str) -> bool:
    """Whether the file is one, by any of its names or by its text."""
    # In full, since `config` in `.kube` is one; and as a link's target, which a shell's `*` names.
    is_link = "\0" not in path and os.path.islink(path)  # noqa: PTH114
    place = os.path.realpath(path) if is_link else os.path.abspath(path)  # noqa: PTH100
    names = {name.replace(os.sep, "/") for name in (os.path.normpath(path), place) if path}
    return any(map(credential_name, names)) or credential_content(text, path) is not None
