"""The formats that vendors give their keys and tokens, and the search for them in a word."""

import re
from collections.abc import Iterable
from functools import cache

# Each kind with the shape that its vendor gives it. `@` stands for a letter or digit, `#` for a
# hexadecimal digit, and `%` for a character of URL-safe base64. A length that may fail further on
# has a bound, which keeps the search linear.
FORMATS = (
    ("1Password token", r"ops_eyJ[\w+/-]{100,}"),
    ("age secret key", r"AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{58,}"),
    ("Airtable token", r"pat@{14}\.#{64}"),
    ("Alibaba key ID", r"LTAI@{16,20}"),
    ("Anthropic key", r"sk-ant-[a-z]{2,8}\d\d-%{20,}"),
    ("Artifactory token", r"AKCp@{69}|cmVmdGtu@{56}"),
    ("Atlassian token", r"AT[AC]TT3%{100,}|ATBB@{28,}"),
    ("AWS key ID", r"AKIA[A-Z0-9]{16}|ASIA[A-Z0-9]{16}|ABIA[A-Z0-9]{16}|ACCA[A-Z2-7]{16}"),
    ("AWS Bedrock key", r"ABSKQmVkcm9ja0FQSUtleS[\w+/]{40,}"),
    ("Azure client secret", r"[\w~.-]{3}\dQ~[\w~.-]{31,34}"),
    ("Brevo key", r"xkeysib-#{64}-@{16}"),
    ("Buildkite token", r"bkua_#{40}"),
    ("CircleCI token", r"CCIP(?:AT|RJ)_@{22}_#{40}"),
    ("Clojars token", r"CLOJARS_@{60}"),
    ("Databricks token", r"dapi#{32}"),
    ("DigitalOcean token", r"do[opr]_v1_#{64}"),
    ("Discord webhook", r"discord(?:app)?\.com/api/webhooks/\d{17,20}/%{60,}"),
    ("Docker token", r"dckr_[op]at_%{27,}"),
    ("Doppler token", r"dp\.(?:pt|st|sa|ct)\.(?:%{2,35}\.)?@{40,}"),
    ("Dynatrace token", r"dt0[cs]\d\d\.@{24}\.@{64}"),
    ("Figma token", r"figd_%{40,}"),
    ("Fly token", r"fo1_%{43}|fm2_[\w+/]{100,}"),
    ("GitHub token", r"gh[pousr]_@{30,}|github_pat_@{22}_\w{40,}|github_pat_\w{82}"),
    ("GitLab token", r"gl(?:pat|ptt|dt|rt|cbt|ft|imt|oas|soat|agent)-%{20,}(?:\.@{2}\.@{9})?"),
    ("Google API key", r"AIza%{35}"),
    ("Google OAuth secret", r"GOCSPX-%{28}|ya29\.[\w.-]{40,}"),
    ("Grafana token", r"glsa_@{32}_#{8}|glc_eyJ[\w+/]{32,}"),
    ("Groq key", r"gsk_@{48,}"),
    ("Heroku key", r"HRKU-%{36,}"),
    ("Hugging Face token", r"hf_@{34,40}|api_org_@{34}"),
    ("JSON web token", r"eyJ(?<![_-]eyJ)%{10,}+\.eyJ%{8,}+\.%{16,}"),
    ("LangSmith key", r"lsv2_(?:pt|sk)_#{32}_#{10}"),
    ("Linear key", r"lin_api_@{40}"),
    ("Mailchimp key", r"#{32}-us\d\d?"),
    ("Mailgun key", r"key-#{32}"),
    ("Mapbox token", r"sk\.eyJ%{20,400}\.%{20,}"),
    ("Netlify token", r"nfp_@{36}"),
    ("New Relic key", r"NRAK-[A-Z0-9]{27}"),
    ("Notion token", r"ntn_\d{11}@{35}|secret_@{43}"),
    ("npm token", r"npm_@{36}"),
    ("NuGet key", r"oy2[a-z0-9]{43}"),
    ("NVIDIA key", r"nvapi-%{60,}"),
    ("OpenAI key", r"sk-(?:proj|svcacct|admin|None)-%{32,}|sk-@{20}T3BlbkFJ@{20}|sk-@{48}"),
    ("OpenRouter key", r"sk-or-v1-#{64}"),
    ("API key", r"sk-@{32,}"),  # the shape that many servers of OpenAI's protocol have taken over
    ("Perplexity key", r"pplx-@{48}"),
    ("Pinecone key", r"pcsk_@{5,6}_@{50,}"),
    ("PlanetScale token", r"pscale_(?:tkn|pw|oauth)_%{32,}"),
    ("Postman key", r"PMAK-#{24}-#{34}"),
    ("Pulumi token", r"pul-#{40}"),
    ("PyPI token", r"pypi-AgE%{50,}"),
    ("Replicate token", r"r8_@{37}"),
    ("RubyGems key", r"rubygems_#{48}"),
    ("SendGrid key", r"SG\.%{22}\.%{43}"),
    ("Sentry token", r"sntryu_#{64}|sntrys_eyJ[\w+/]{60,}"),
    ("Shopify token", r"shp(?:at|ca|pa|ss)_#{32}"),
    ("Slack token", r"xox[abeprs]-\d%{18,}|xapp-\d-%{20,}"),
    ("Slack webhook", r"hooks\.slack\.com/(?:services|workflows|triggers)/[\w/]{30,}"),
    ("SonarQube token", r"sq[apu]_#{40}"),
    ("Square token", r"sq0(?:atp|csp)-%{22,}"),
    ("Stripe key", r"sk_(?:live|test)_@{16,}|rk_(?:live|test)_@{16,}|whsec_[A-Za-z0-9+/]{32,}"),
    ("Supabase key", r"sbp_#{40}|sb_secret_%{30,}"),
    ("Tailscale key", r"tskey-[a-z]{3,8}-@{8,20}-@{20,}"),
    ("Telegram token", r"AA(?<=\d{8}:AA)%{32,33}"),
    ("Terraform token", r"@{14}\.atlasv1\.%{60,}"),
    ("Twilio key", r"SK#{32}"),
    ("Vault token", r"hv[sbr]\.(?=[a-z]{0,23}[A-Z0-9])%{24,}"),
    ("xAI key", r"xai-@{80}"),
)
# Matches at the start of every word of under 32 characters that holds a token but no digit or dash.
SHORT_TOKEN = r".{0,14}A(?:[KSB]IA|CCA|I)|.{0,12}k_[lt]|.{0,12}hv"
_SHAPES = tuple(shape for _, shape in FORMATS)
_NOT_LITERAL = r"(?:\(.*?\)|\[.*?\]|\\[dw]|[@#%]|\{.*?\}|[?+])++"
_BLOB = 4000  # a longer word, such as an image in base64, holds many clues by chance


class TokenSearch:
    """Finds the tokens in some `words` of a text. It tries the formats that they hint at."""

    def __init__(self, text: str, words: Iterable[str]) -> None:
        self._text = text
        short_words = " ".join({word for word in words if len(word) <= _BLOB})
        self._clues = list(filter(short_words.__contains__, _shapes_by_clue()))

    def tokens(self, start: int, end: int) -> list[tuple[str, re.Match[str]]]:
        """The kind and match of each token in the word at `start:end`."""
        # The pattern of all formats settles which one counts, but is slow to compile and run.
        if end - start <= _BLOB and not self._has_token(start, end):
            return []
        matches = _pattern(_SHAPES).finditer(self._text, start, end)
        return [(FORMATS[(match.lastindex or 0) - 1][0], match) for match in matches]

    def _has_token(self, start: int, end: int) -> bool:
        for clue in filter(self._text[start:end].__contains__, self._clues):
            if _pattern(_shapes_by_clue()[clue]).search(self._text, start, end):
                return True
        return False


@cache
def _shapes_by_clue() -> dict[str, tuple[str, ...]]:
    """The shapes by the longest literal text that each of their alternatives holds."""
    clues: dict[str, tuple[str, ...]] = {}
    for shape in _SHAPES:
        for literals in re.sub(_NOT_LITERAL, " ", shape).replace("\\", "").split("|"):
            clue = max(literals.split(), key=len)
            clues[clue] = (*clues.get(clue, ()), shape)
    return clues


@cache
def _pattern(shapes: tuple[str, ...]) -> re.Pattern[str]:
    """One pattern for the shapes. The number of the empty group that matched tells which."""
    either = "|".join(f"(?:{shape})()" for shape in shapes)
    for sign, meaning in (("@", "[A-Za-z0-9]"), ("#", "[0-9a-fA-F]"), ("%", r"[\w-]")):
        either = either.replace(sign, meaning)
    # A token may follow an escape or a terminal's colour code.
    starts = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\d\[]m))"
    return re.compile(rf"{starts}(?:{either})(?![A-Za-z0-9])", re.ASCII)
