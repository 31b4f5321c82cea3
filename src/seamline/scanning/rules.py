"""The kinds of weakness that a scan names, each a SARIF rule."""

import re
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Rule:
    """`severity` is from 0 to 10, as GitHub ranks alerts. `cwe` is 0 where no one entry fits."""

    name: str
    cwe: int
    severity: float
    description: str
    advice: str

    @property
    def id(self) -> str:
        return rule_id(self.name)


# The study's fifteen, and one for the languages that its benchmarks left out.
RULES = (
    Rule("SQL Injection", 89, 8.8,
         "Untrusted data becomes part of a database query.",
         "Bind values as parameters."),
    Rule("XSS", 79, 6.1,
         "Untrusted data reaches a page as markup or script.",
         "Escape it for the place where it is written."),
    Rule("CSRF", 352, 6.5,
         "Another site can make a user's browser change state here.",
         "Require a token that other sites cannot read."),
    Rule("Path Traversal", 22, 7.5,
         "Untrusted data chooses a file outside the intended folder.",
         "Resolve the path, then check that it lies inside."),
    Rule("Command Injection", 78, 9.8,
         "Untrusted data becomes part of a command.",
         "Pass arguments as a list, without a shell."),
    Rule("Insecure Deserialization", 502, 9.8,
         "Untrusted bytes are turned into arbitrary objects.",
         "Use a format that holds only data."),
    Rule("XXE", 611, 7.5,
         "An XML parser follows entities in an untrusted document.",
         "Turn off document types and external entities."),
    Rule("SSRF", 918, 8.6,
         "Untrusted data chooses where the server sends a request.",
         "Allow only known destinations."),
    Rule("Open Redirect", 601, 6.1,
         "Untrusted data chooses where a user is sent.",
         "Redirect only to known or relative addresses."),
    Rule("IDOR", 639, 7.5,
         "A record is reached by its key, with no check of who asks.",
         "Check the caller's right to each record."),
    Rule("Sensitive Data Exposure", 200, 6.5,
         "Secrets or personal data reach those who should not have them.",
         "Remove, redact or encrypt them."),
    Rule("Broken Authentication", 287, 8.1,
         "A caller can pass for someone else.",
         "Verify credentials and sessions with a proven library."),
    Rule("Broken Access Control", 284, 8.1,
         "A caller can do what their role should not allow.",
         "Deny by default, and check on the server."),
    Rule("Security Misconfiguration", 0, 5.3,
         "A setting weakens a protection.",
         "Use the safe setting outside development."),
    Rule("Insufficient Logging", 778, 3.1,
         "An event that matters for security leaves no trace.",
         "Log it, without secrets."),
    Rule("Memory Corruption", 119, 8.8,
         "Memory is used outside its bounds or its lifetime.",
         "Check sizes and ownership before the access."),
)  # fmt: skip


def rule_id(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name.lower()).strip("-")[:80] or "other"


_BY_ID = {rule.id: rule for rule in RULES}


def find_rule(name: str) -> Rule:
    """The rule of that name. A user's prompt may ask for other kinds, which get a plain one."""
    plain = rule_id(name).replace("-", " ").capitalize()
    described = f"A language model reported a problem of the kind: {plain}."
    return _BY_ID.get(rule_id(name)) or Rule(plain, 0, 5.0, described, "See the result's message.")
