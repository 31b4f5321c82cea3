"""A category and a name from the first line of an item, in a language that has no grammar."""

import re

CONTAINERS = frozenset({"class", "interface", "protocol", "implementation", "namespace"})

_KEYWORDS = {
    "function": "def defp defmacro defmacrop defn defn- defun defmethod defgeneric define fn fun "
    "func function macro method proc procedure sub subroutine task rpc",
    "class": "class object actor contract record defclass",
    "interface": "interface trait mixin service",
    "protocol": "protocol defprotocol",
    "implementation": "impl implementation instance extension defimpl",
    "namespace": "namespace module defmodule package library program ns",
    "type_definition": "struct enum union type typedef typealias newtype data message defstruct "
    "defrecord deftype",
    "variable": "const let var val my our local readonly defvar defparameter defconst defcustom",
    "include": "import include -include require use using from open source load alias",
}
_CATEGORY = {word: category for category, words in _KEYWORDS.items() for word in words.split()}
_MODIFIERS = (
    "pub|public|private|protected|internal|static|export|default|async|abstract|final|open(?= class"
    "| fun)|override|sealed|inline|extern|partial|mutable|recursive|pure|data(?= class)|local(?= f)"
)
_NAME = r"[^\W\d][\w.'!?-]*+(?:::\w++)*+"
_DECLARATION = re.compile(
    rf"[(@]?(?:(?:{_MODIFIERS})\s++)*+(?P<keyword>[\w-]++)(?:<[^\n>]*+>++)?[\s(]++(?![=:])"
    rf"(?:rec\s++|\([^()\n]*+\)\s*+|[$@%*])?(?P<name>{_NAME})?",
    re.I,
)
_DIRECTIVE = re.compile(r"#\s*+(?:(include|import)|define\s++(\w++))?|\{-#")
_ASSIGNMENT = re.compile(rf"(?:[\w<>\[\]*]++\s++){{0,4}}?[$@%*]?({_NAME})\s*+(?:[:?+]?=(?!=)|<-)")
_CALLABLE = re.compile(r"(?<![\w:~.])([\w:~.]++)\s*+\(")
_TITLED = re.compile(r"""(\w++)[ (](["'])(.*?)\2.*(?:\bdo|\{)\s*$""")
_CONTROL = re.compile(r"(?:if|for|foreach|while|switch|unless|until|with|try|do|case|return)\b")
_TARGET = re.compile(r"([^\s:=][^:=\n]*+)::?(?![:=])")
_EQUATION = re.compile(r"([a-z_][\w']*+)|\(([^\w\s()]++)\)")
_CONSTRAINT = re.compile(r"\b(instance|class|data|newtype)\s[^=\n]*+=>")
_BY_EQUATIONS = frozenset({"haskell", "elm", "purescript", "idris", "agda", "erlang", "prolog"})


def guess(head: str, language: str, has_body: bool) -> tuple[str, str]:
    """The category and name of the item that starts with `head`."""
    line = head.partition("\n")[0]
    if line.startswith(('"""', "'''")):
        return "comment", ""
    if directive := _DIRECTIVE.match(line):
        return "include" if directive[1] else "directive", directive[2] or ""
    if language == "make" and line.startswith(("ifeq", "ifneq", "ifdef", "ifndef")):
        return "directive", ""
    if language == "make" and line.startswith(".PHONY"):
        return "comment", ""  # like one, it belongs to the target that it touches
    if language == "make" and (target := _TARGET.match(line)):
        return "function", target[1].strip()
    if language in _BY_EQUATIONS:
        line = _CONSTRAINT.sub(r"\1", line)
    declaration = _DECLARATION.match(line)
    if declaration and (category := _CATEGORY.get(declaration["keyword"].lower())):
        name = declaration["name"] or ""
        if category == "include":
            return category, ""
        if category == "implementation" and (target := re.search(r" for &?(\w++)", line)):
            return category, target[1]
        if category == "variable" and has_body and re.search(r"=>|\bfun|^let \w+ [\w(]", line):
            return "function", name
        if language in _BY_EQUATIONS and declaration["keyword"] == "module":
            return "include", name
        return category, name
    if language in _BY_EQUATIONS and (equation := _EQUATION.match(line)):
        return "function", equation[1] or equation[2]
    if _CONTROL.match(line):
        return "misc", ""
    if assignment := _ASSIGNMENT.match(line):
        name = assignment[1].rstrip("?")
        return "function" if re.search(r"\bfunction\b", line) else "variable", name
    if has_body and (titled := _TITLED.match(line)):
        category = "namespace" if titled[1] in ("describe", "context") else "function"
        return category, f"{titled[1]} {titled[3]}"
    call = _CALLABLE.search(line) if has_body else None
    if call and (call.start() or not line.rstrip().endswith(("(", ","))):
        return "function", call[1]
    return "misc", ""
