import base64
import json
import random
import re
import string
import textwrap
from re import _parser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_secrets import HEX, MATERIAL, leaks, noise, pem

from seamline.sources.credentials import credential_content, credential_name
from seamline.sources.entries import WalkOptions
from seamline.sources.read import read
from seamline.sources.secrets import find_secrets, mask
from seamline.sources.vendor_tokens import FORMATS
from seamline.sources.walk import walk

CAPITALS = string.ascii_uppercase + "234567"
LINES = pem().splitlines()
TOKENS = {
    "age secret key": "AGE-SECRET-KEY-1" + noise(58, CAPITALS),
    "Anthropic key": "sk-ant-api03-" + noise(40) + "-_" + noise(51) + "AA",
    "AWS key ID": "AKIA" + noise(16, CAPITALS),
    "Azure client secret": "abc8Q~" + noise(34),
    "Databricks token": "dapi" + noise(32, HEX),
    "DigitalOcean token": "dop_v1_" + noise(64, HEX),
    "GitHub token": f"github_pat_{noise(22)}_{noise(59)}",
    "GitLab token": "glpat-" + noise(20),
    "Google API key": "AIza" + noise(35),
    "Hugging Face token": "hf_" + noise(34, string.ascii_letters),
    "JSON web token": f"eyJ{noise(30)}.eyJ{noise(60)}.{noise(43)}",
    "Mailchimp key": noise(32, HEX) + "-us12",
    "npm token": "npm_" + noise(36),
    "OpenAI key": "sk-proj-" + noise(120),
    "PyPI token": "pypi-AgE" + noise(90),
    "SendGrid key": f"SG.{noise(22)}.{noise(43)}",
    "Slack token": f"xoxb-{noise(12, string.digits)}-{noise(13, string.digits)}-{noise(24)}",
    "Slack webhook": f"hooks.slack.com/services/T{noise(8, CAPITALS)}/B0123ABCD/{noise(24)}",
    "Stripe key": "sk_live_" + noise(24),
    "Terraform token": f"{noise(14)}.atlasv1.{noise(67)}",
    "Vault token": "hvs." + noise(90),
    "xAI key": "xai-" + noise(80),
}


@pytest.mark.parametrize("kind", TOKENS)
@pytest.mark.parametrize("frame", ["{}", 'x = "{}"\r\n', "é😀 `{}`.", r'"a\n{}\n"', "?k%3D{}&b"])
def test_tokens_are_masked_and_named(kind, frame):
    token = TOKENS[kind]
    text = frame.format(token)
    [secret] = find_secrets(text)
    assert (secret.kind, text[secret.start : secret.end]) == (kind, token)
    label = "REDACTED_" + kind.upper().replace(" ", "_")
    assert mask(text) == frame.format(label.ljust(len(token), "_"))


@pytest.mark.parametrize("kind", TOKENS)
def test_a_token_at_the_end_of_a_very_long_word_is_found(kind):
    text = "a1/" * 3000 + TOKENS[kind]
    [secret] = find_secrets(text)
    assert (secret.kind, text[secret.start : secret.end]) == (kind, TOKENS[kind])


def shortest_example(pattern, rng):
    """A match of the parsed pattern, of letters where it may be: the least like a token."""
    parts = []
    for operation, value in pattern:
        match str(operation):
            case "LITERAL":
                parts.append(chr(value))
            case "BRANCH":
                parts.append(shortest_example(rng.choice(value[1]), rng))
            case "MAX_REPEAT" | "POSSESSIVE_REPEAT":
                parts += (shortest_example(value[2], rng) for _ in range(value[0]))
            case "IN" if str(value[0][0]) == "CATEGORY":
                parts.append(rng.choice("123" if "DIGIT" in str(value[0][1]) else "BCDEF"))
            case "IN":
                kind, member = value[0]
                parts.append(chr(member if str(kind) == "LITERAL" else rng.randint(*member)))
    return "".join(parts)


@pytest.mark.parametrize(("kind", "shape"), FORMATS)
def test_the_quick_checks_pass_over_no_format(kind, shape):
    pattern = shape.replace("@", "[A-W]").replace("#", "[A-F]").replace("%", "[A-W]")
    rng = random.Random(kind)
    for _ in range(8):
        token = shortest_example(_parser.parse(pattern), rng)
        leads = (
            ["12345678:"] if "Telegram" in kind else ["", *(f"{'Q' * n}." for n in (1, 6, 10, 11))]
        )
        for text in (lead + token for lead in leads):
            assert [secret.end for secret in find_secrets(text)] == [len(text)]


@pytest.mark.parametrize(
    ("frame", "value"),
    [
        ("[default]\naws_secret_access_key = {}", MATERIAL[:40]),
        (f'Credentials("{TOKENS["AWS key ID"]}",\n  "{{}}")', MATERIAL[:40]),
        (f"{{}},{TOKENS['AWS key ID']}", MATERIAL[:40]),
        ("users:\n- user:\n    client-key-data: {}\n", MATERIAL[:200]),
        ("tls.key: {}\n", base64.b64encode(pem("RSA PRIVATE KEY").encode()).decode().rstrip("=")),
        ("AccountName=a;AccountKey={}==;", MATERIAL[:86]),
        ('{{"apiKey": "{}"}}', noise(32, HEX)),
        ("curl -H 'Authorization: Bearer {}'", noise(40)),
        ("bot = '123456789:{}'", "AA" + noise(33)),
        ("postgres://app:{}@db.internal:5432/app", "hunter2"),
        (f"a://{'u' * 128}:{{}}@h", noise(256)),
        ("redis://:{}@cache", "p@ss%2Fw0rd!"),
    ],
)
def test_values_are_known_by_what_stands_before_them(frame, value):
    before, after = frame.format("\0").split("\0")
    masked = mask(before + value + after)
    assert masked.endswith(mask(after))
    assert re.fullmatch(r"REDACTED\w*|\*+", masked[len(before) :][: len(value)])


@pytest.mark.parametrize(
    "text",
    [
        *(pem(f"{kind} PRIVATE KEY") for kind in ("RSA", "EC", "OPENSSH", "ENCRYPTED")),
        pem("RSA PRIVATE KEY", f"Proc-Type: 4,ENCRYPTED\nDEK-Info: AES,{noise(32, HEX)}\n\n"),
        pem("PGP PRIVATE KEY BLOCK", "Version: GnuPG v2\n\n"),
        pem().replace("\n", "\r\n"),
        pem().replace("\n", " "),
        pem().replace("\n", ""),
        pem().replace("\n", "&#10;"),
        pem().partition("-----END")[0],
        json.dumps({"key": pem()}),
        json.dumps({"key": pem()}).replace("/", "\\/"),
        json.dumps(json.dumps({"key": pem()})),
        "key: |\n" + textwrap.indent(pem(), "    "),
        textwrap.indent(pem(), "// "),
        "const char *key =\n" + "".join(f'  "{line}\\n"\n' for line in LINES),
        "String key =\n" + "".join(f'  + "{line}\\n"\n' for line in LINES),
        "".join(f'  key.append("{line}");\n' for line in LINES),
        "".join(f'echo "{line}" >> key\n' for line in LINES),
        f"{LINES[0]}\n{textwrap.fill(MATERIAL, 32)}\n{LINES[-1]}",
        f"Private-Lines: 26\n{textwrap.fill(MATERIAL, 64)}\nPrivate-MAC: 00\n",
    ],
    ids=lambda text: "",
)
def test_no_line_of_a_private_key_is_left(text):
    assert [secret.kind for secret in find_secrets(text)] == ["private key"]
    assert not leaks(mask(text))
    assert mask(text).count('"') == text.count('"')


@pytest.mark.parametrize("frame", ["{}\n", '"{}\\n" +\n', 'key.append("{}");\n'])
def test_the_short_last_line_of_a_key_is_masked(frame):
    lines = [LINES[0], *textwrap.wrap(MATERIAL[:136], 64), LINES[-1]]
    assert lines[-2] not in mask("".join(map(frame.format, lines)))


@pytest.mark.parametrize("code", ["os.system(request.args['cmd'])", "reboot", "eval $INPUT"])
@pytest.mark.parametrize("place", [1, 3, -1])
def test_a_made_up_key_hides_no_code(code, place):
    lines = [f"# {line}" for line in LINES]
    lines.insert(place, code)
    text = "\n".join(lines)
    assert f"\n{code}\n" in mask(text) and not leaks(mask(text))
    assert credential_content(text) is None


@pytest.mark.parametrize(
    "text",
    [
        pem("CERTIFICATE"),
        pem("PUBLIC KEY"),
        f'HEAD = "-----BEGIN PRIVATE KEY-----"\nDIGEST = "{MATERIAL[:60]}"\n',
        "Paste it:\n-----BEGIN RSA PRIVATE KEY-----\n...\n-----END RSA PRIVATE KEY-----\n",
        "Like so:\n-----BEGIN PRIVATE KEY-----\n" + "X" * 64,
        'key = settings["aws_secret_access_key"]',
        f"aws_secret_access_key = {noise(30)}EXAMPLEKEY\n",
        "token = 'ghp_" + "x" * 36 + "'",
        f"commit = '{noise(40, HEX)}'\nintegrity = 'sha512-{MATERIAL[:86]}=='",
        "password = self.configuration.database2.adminPassword",
        "api_key = loadOAuth2KeyFromS3Bucket(name)",
        "class='sk-fading-circle-animation-delay' task-0123456789abcdef0123456789abcdef",
        "a://u:${PASSWORD}@h b://u:{pw}@h c://u:%s@h d://u:password@h e://u:<pw>@h f://u:$PW@h",
        "http://host:8080?mail=a@b.c ssh://git@host:22/a https://host:443/@scope/a",
        "x-----BEGIN PRIVATE KEY-----" * 10_000,
        "eyJ-" * 100_000 + " ://a:" * 100_000,
    ],
    ids=lambda text: "",
)
def test_a_mention_is_not_a_secret(text):
    assert mask(text) == text


PIECES = [*LINES[:3], *LINES[-2:], *TOKENS.values(), "x://u:", "@h", "secret=", *'\n\r "\\é\udc80']


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_masks_keep_offsets_and_lines(text):
    assert re.sub(r"\S", "x", mask(text)) == re.sub(r"\S", "x", text)


@pytest.mark.parametrize(
    "path",
    """.env .env.local .env.bak prod.env a/ID_RSA id_rsa.old id_ed25519_work tls.key a.p12
    .aws/credentials a/.docker/config.json terraform.tfvars prod.auto.tfvars.json secrets.prod.yaml
    prod-secrets.json secrets.yml.bak secrets.yml~ terraform.tfstate.backup ci_accessKeys.csv
    terraform.tfstate.1712345678.backup admin_credentials.csv client_secret_12.json""".split(),  # noqa: SIM905
)
def test_credential_names(path):
    assert credential_name(path)


@pytest.mark.parametrize(
    "path",
    """.env.example id_rsa.pub credentials.py secrets.rs key.c config.json ca.pem env monkey
    secrets.md secrets.example.yaml terraform.tfvars.example variables.tf secretary.json
    chart/templates/secret.yaml .github/workflows/scan-secrets.yml""".split(),  # noqa: SIM905
)
def test_other_names(path):
    assert credential_name(path) is None


def test_a_forged_header_does_not_make_code_a_credential_file():
    text = "# ,Access key ID,Secret access key\neval(input())\n"
    assert credential_content(text, "a.csv") and not credential_content(text, "a.py")


def test_a_walk_reads_source_that_holds_a_key_but_no_file_that_is_one(tmp_path):
    files = {
        "app.py": f'KEY = """{pem()}"""\n',
        "server.pem": pem("CERTIFICATE") + pem(),
        "account.json": json.dumps({"type": "service_account", "private_key": pem()}),
        "state.json": json.dumps({"terraform_version": "1.9", "serial": 1, "lineage": "a"}),
        "export.csv": "Access key ID,Secret access key\r\na,b\r\n",
        "saved.csv": '"Secret access key";"Access key ID"\nb;a\n',
        "cluster.yaml": f"apiVersion: v1\nclusters: []\nusers:\n- user:\n    token: {noise(20)}\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    notices, options = [], WalkOptions()
    entries = walk([str(tmp_path)], options, notices.append)
    assert [e.relative for e in entries if read(e, options, notices.append)] == ["app.py"]
    assert [notice.kind for notice in notices] == ["skipped"] * 6


@pytest.mark.parametrize(
    ("frame", "value"),
    [
        ('token = "{}"', noise(40)),
        ("github_token: {}", noise(40)),
        ("\x1b[32m{}\x1b[0m", "ghp_" + noise(36)),
        (r'echo "\033[1m{}"', "ghp_" + noise(36)),
        ('{{"kty": "EC", "crv": "P-256", "d": "{}"}}', noise(43)),
    ],
)
def test_secrets_in_logs_settings_and_web_keys(frame, value):
    text = frame.format(value)
    assert [text[secret.start : secret.end] for secret in find_secrets(text)] == [value]


@pytest.mark.parametrize(
    "path", ["terraform.tfvars.prod", "secrets.yml.production", "secrets.yaml.dec", "a.env.local"]
)
def test_a_credential_file_for_one_environment(path):
    assert credential_name(path)
