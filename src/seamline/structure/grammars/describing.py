"""What one node is: its category, its name, and whether it opens."""

import re

from tree_sitter import Node

from seamline.structure import grouping
from seamline.structure.grammars import grammar as kinds
from seamline.structure.grammars.grammar import Grammar, follow
from seamline.structure.grouping import FRAME, LOOSE, SOLID
from seamline.structure.guessing import CONTAINERS
from seamline.structure.spacing import MAX_NAME, one_line

# category, name, role, and the node whose members are its children
Meaning = tuple[str, str, int, Node | None]

_MAX_LAYERS = 16  # of wrappers around a definition, or of branches above one
_BARE_TYPE = re.compile(r"[&*(\s]*+(?:'\w++\s*+)?(?:(?:mut|dyn)\s++)?([\w.:]++)")
_CALLEE = re.compile(r"[\w$.]++(?:(?:::|->|:)[\w$.]++)*+[!?]?")
_TITLE = re.compile(r"""[\s(]*+(?:(["'`])([^\n]*?)\1|:?([A-Z][\w:]*+|(?<=:)\w++))""")
_EXPORTS = re.compile(r"\A(?:module\.)?exports\.|\A(?:this|self)\.|\.prototype(?=\.)")
_WORD_ROLES = {"prefix": grouping.PREFIX, "frame": FRAME}
_ROLES = {
    kinds.COMMENT: grouping.COMMENT,
    kinds.PREFIX: grouping.PREFIX,
    kinds.SUFFIX: grouping.SUFFIX,
    kinds.TOKEN: FRAME,
}
UNDECIDED = -1  # a role: solid if it spans lines, else loose


class Describer:
    """Reads the nodes of one text by one grammar's row. It never enters a function's body."""

    def __init__(self, grammar: Grammar, text: str) -> None:
        self._grammar = grammar
        self._roles = grammar.roles
        self._text = text

    def describe(self, outer: Node) -> Meaning:
        """The meaning of a member of a file or container."""
        node, role = outer, self._roles[outer.kind_id]
        if role == kinds.WRAPPER:
            node = self._unwrap(outer)
            role = self._roles[node.kind_id]
        if role in (kinds.FUNCTION, kinds.DEFINITION):
            return self._definition(node)
        if role == kinds.BINDING:
            return self._binding(node)
        if role == kinds.DOCSTRING:
            return "comment", "", SOLID, None
        if role == kinds.BRANCH:
            return "misc", "", UNDECIDED, node if self._holds_definition(node) else None
        if role in _ROLES and node is outer:
            return "misc", "", _ROLES[role], None
        if meaning := self._value(node, "", named=False):
            return meaning
        if outer.kind_id in self._grammar.categories:  # an `export` that defines nothing
            return self._grammar.categories[outer.kind_id], "", LOOSE, None
        return "misc", "", UNDECIDED, None

    def _unwrap(self, node: Node) -> Node:
        layers = 0
        while self._roles[node.kind_id] == kinds.WRAPPER and layers < _MAX_LAYERS:
            inner = node.named_child(0) if node.named_child_count else None
            if inner is not None and node.named_child_count > 1:
                last = self._last(node)
                if last is not None and last.kind_id != inner.kind_id:  # `var a, b` goes by `a`
                    inner = last
            if inner is None:
                break
            node, layers = inner, layers + 1
        return node

    def _last(self, node: Node) -> Node | None:
        last = node.named_child_count - 1
        for index in range(last, max(last - _MAX_LAYERS, -1), -1):
            child = node.named_child(index)
            if self._roles[child.kind_id] != kinds.COMMENT:
                return child
        return None

    def _source(self, node: Node | None) -> str:
        if node is None:
            return ""
        start = node.start_byte
        source = self._text[start : min(node.end_byte, start + MAX_NAME)]
        return source if source.isidentifier() else one_line(source).strip("\"'")

    def _name(self, node: Node) -> str:
        grammar = self._grammar
        return self._source(follow(node, grammar.names.get(node.kind_id, grammar.name_path)))

    def _definition(self, node: Node) -> Meaning:
        grammar, kind = self._grammar, node.kind_id
        category = grammar.categories[kind]
        if category == "include":
            return category, "", LOOSE, None
        name = self._name(node)
        if kind in grammar.owners:
            name = f"{_bare_type(self._source(follow(node, grammar.owners[kind])))}.{name}"
        if kind in grammar.optional_bodies and not self._has_body(node):
            if category == "namespace":  # `mod name;` brings in a file
                return "include", "", LOOSE, None
            return category, name, LOOSE, None
        if category == "function":
            return category, name, SOLID, None
        if category == "variable" and not grammar.row.keywords:
            return category, name, UNDECIDED, None
        if keywords := grammar.row.keywords:
            found = (keywords[child.type] for child in node.children if child.type in keywords)
            category = next(found, category)
        if category in CONTAINERS:
            return category, _bare_type(name) if category == "implementation" else name, SOLID, node
        if category == "type_definition":
            name = name.partition("[")[0]
            if self._holds_definition(node):
                return category, name, SOLID, node
        has_body = category == "function" or self._text.endswith("}", 0, node.end_byte)
        return category, name, SOLID if has_body and category != "variable" else UNDECIDED, None

    def _has_body(self, node: Node) -> bool:
        return node.child_by_field_name("body") is not None or any(
            child.kind_id in self._grammar.bodies for child in node.children
        )

    def _binding(self, node: Node) -> Meaning:
        name = _EXPORTS.sub("", self._name(node))
        value: Node | None = node
        for _ in range(_MAX_LAYERS):  # `a = b = value`
            if value is None or self._roles[value.kind_id] != kinds.BINDING:
                break
            value = self._last(value)
            value = value and self._unwrap(value)
        if value is not None and name in ("", "module.exports", "exports"):
            name = (self._name(value) if value.kind_id in self._grammar.whole else "") or name
        meaning = value and self._value(value, name, named=True)
        return meaning or ("variable", name, UNDECIDED, None)

    def _value(self, node: Node, name: str, *, named: bool) -> Meaning | None:
        """What an expression is, if it is more than data."""
        role = self._roles[node.kind_id]
        if role == kinds.LAMBDA:
            return "function", name or self._name(node), SOLID, None
        if role == kinds.TABLE and self._holds_functions(node):
            return "variable", name, SOLID, node
        if role == kinds.CALL:
            return self._call(node, name, named=named)
        if self._grammar.categories.get(node.kind_id) == "class":
            return "class", name, SOLID, node
        called = _CALLEE.match(self._text, node.start_byte, node.start_byte + MAX_NAME)
        if called and named and self._grammar.row.words.get(called[0]) == "include":
            return "include", "", LOOSE, None  # `require("a").b`
        return None

    def _call(self, call: Node, name: str, *, named: bool) -> Meaning | None:
        start = call.start_byte
        end = min(call.end_byte, start + 2 * MAX_NAME)
        parts = self._parts(call)
        lambdas = [part for part in parts if self._roles[part.kind_id] == kinds.LAMBDA]
        callback = max(lambdas, key=_length, default=None)
        called = _CALLEE.match(self._text, start, end)
        if callback and lambdas[0] is parts[0]:
            if self._text.endswith(".bind", 0, call.named_child(0).end_byte):
                return "function", name, SOLID, None
            return "namespace", name, SOLID, callback  # it is called on the spot
        if not called:
            return None
        words = self._grammar.row.words
        meanings = (words[word] for word in (called[0], *called[0].split(".")) if word in words)
        word = next(meanings, "") if callback else words.get(called[0], "")
        for part in parts:
            if self._grammar.categories.get(part.kind_id) == "function":  # `private def`
                return self._definition(part)
            is_table = self._roles[part.kind_id] == kinds.TABLE
            if is_table and not callback and self._holds_functions(part):
                return "variable", name or called[0], SOLID, part
        title = _TITLE.match(self._text, called.end(), end)
        subject = title[2] or title[3] or "" if title else ""
        if word in _WORD_ROLES and not named:
            is_plain = word == "frame" and called.end() < call.end_byte  # `private :name`
            return "misc", "", LOOSE if is_plain else _WORD_ROLES[word], None
        if word == "include":
            return word, "", LOOSE, None
        if word == "variable":
            return word, name or subject, UNDECIDED, None
        if callback is None:
            return None
        name = name or one_line(f"{called[0]} {subject}")
        may_open = callback.type.endswith("block") or not named
        is_titled = bool(title and title[1])  # a test or a route, whatever it defines
        if may_open and (
            word == "namespace" or (not is_titled and self._holds_definition(callback))
        ):
            return "namespace", name, SOLID, callback
        if named and "." in called[0] and not called[0].startswith("React."):
            return None  # the result of `map` or the like
        if self._text.find("\n", callback.start_byte, callback.end_byte) < 0 and not (
            named or title
        ):
            return None
        return "function", name, SOLID, None

    def _parts(self, call: Node) -> list[Node]:
        """What is called, and each argument or block."""
        parts: list[Node] = []
        for child in call.named_children:
            if child.type.startswith("argument"):
                parts += child.named_children
            elif child.type == "member_expression" and not parts:  # `(function () {}).call(this)`
                parts.append(child.named_child(0))
            else:
                parts.append(child)
        return [self._unwrap(part) for part in parts]

    def _holds_functions(self, table: Node) -> bool:
        level = [table]
        for _ in range(3):
            members = [member for node in level for member in node.named_children]
            level = []
            for member in members:
                is_binding = self._roles[member.kind_id] == kinds.BINDING
                value = self._last(member) if is_binding else member
                if value is not None and value.kind_id in self._grammar.whole:
                    return True
                if value is not None and self._roles[value.kind_id] == kinds.TABLE:
                    level.append(value)
        return False

    def _holds_definition(self, node: Node) -> bool:
        grammar = self._grammar
        level = [node]
        for _ in range(_MAX_LAYERS):
            members = [member for parent in level for member in parent.named_children]
            level = []
            for member in members:
                kind = member.kind_id
                if kind in grammar.bodies or kind in grammar.branches:
                    level.append(member)
                    continue
                kind = self._unwrap(member).kind_id
                if kind in grammar.whole and kind in grammar.categories:
                    return True
                category = grammar.categories.get(kind)
                if category == "variable" and grammar.row.keywords:  # a computed property
                    category = self._definition(member)[0]
                if category in ("namespace", "function"):
                    return True
        return False


def _length(node: Node) -> int:
    return node.end_byte - node.start_byte


def _bare_type(source: str) -> str:
    bare = _BARE_TYPE.match(source)
    return bare[1] if bare else source
