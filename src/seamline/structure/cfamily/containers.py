"""Walk a text once, keeping a stack of the containers that are open, and collect their items."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field

from seamline.records import Unit
from seamline.structure.cfamily import declarations
from seamline.structure.cfamily.declarations import Brace, Head
from seamline.structure.cfamily.groups import FRAME, LABEL, Grouper, Item, frame_the_guard
from seamline.structure.cfamily.lexer import (
    BRACKETS,
    COMMENT,
    DIRECTIVE,
    Directive,
    Lexed,
    read_directives,
    skip,
)
from seamline.structure.cfamily.statements import (
    MAY_BE_MACRO,
    Statement,
    StatementReader,
    lone_macros,
    macro_delimited,
)

_NEXT_ITEM = re.compile(r"[\S\v]")
_COMMENT = re.compile(r"\v++")
_COMMENT_LINES = re.compile(r"\v++(?:\r?\n[ \t]*+\v++)*+")
_LABEL = re.compile(
    r"(?:public|private|protected)(?:[ \t]++\w++)?\s*+:(?!:)"
    r"|(?:signals|[A-Z_]++)[ \t]*+:(?=[ \t\r\v]*+\n)"
    r"|@(?:optional|required|public|private|protected|package)\b"
)
_ASSEMBLY_ATTRIBUTE = re.compile(rf"(?=\[\s*+(?:assembly|module)\s*+:){BRACKETS}")
_OBJC_END = re.compile(r"@end\b(?:[ \t]*+;)?")
_STRAY = re.compile(r"\}(?:[ \t]*+;)?")
_BODY_NEXT = re.compile(r"\s*+[{:]")
_INCLUDES = ("include", "import", "include_next")
_NO_DECLARATION = ("comment", "directive", "include", "misc", FRAME, LABEL)


@dataclass(slots=True)
class _Container:
    """An open container: the file, a block of directives (`opener`), or a declaration (`head`)."""

    start: int
    limit: int  # where its `}` or its next directive stands; the text's end if it has none
    wall: int  # no head in it runs past this
    owner: str = ""  # the name of the enclosing type; "" at file scope
    at_file_scope: bool = True
    opener: Directive | None = None
    head: Head | None = None
    items: list[Item] = field(default_factory=list)
    has_methods: bool = False

    @property
    def is_conditional(self) -> bool:
        return self.opener is not None and self.opener.word != "region"

    @property
    def is_objc(self) -> bool:
        return self.head is not None and self.head.brace is Brace.INSTANCE_VARIABLES


def find_units(lexed: Lexed) -> list[Unit]:
    """The top-level units of a text."""
    return _Walk(lexed).run()


class _Walk:
    """One pass over a text, from item to item."""

    def __init__(self, lexed: Lexed) -> None:
        self._lexed = lexed
        self._code = lexed.code
        self._directives = read_directives(lexed)
        self._reader = StatementReader(lexed, self._directives)
        self._grouper = Grouper(lexed)
        self._stack = [_Container(0, len(lexed.code), len(lexed.code))]
        self._waiting: dict[int, _Container] = {}  # the open containers, by their limits

    def run(self) -> list[Unit]:
        code, stack = self._code, self._stack
        position = 0
        while found := _NEXT_ITEM.search(code, position):
            start = found.start()
            while stack[-1].limit < start:
                self._close()
            character = found[0]
            if start in self._waiting:
                position = self._reach_limit(start)
            elif character == COMMENT:
                position = self._comment(start)
            elif character == "#" and start in self._directives:
                position = self._directive(self._directives[start])
            elif character == "}":
                position = self._add("misc", start, skip(_STRAY, code, start))
            else:
                position = self._code_item(start)
        while len(stack) > 1:
            self._close()
        return self._grouper.group(stack[0].items, at_file_scope=True)

    def _item(self, category: str, start: int, end: int, name: str = "") -> Item:
        lexed = self._lexed
        while end > start + 1 and lexed.text[end - 1].isspace():
            end -= 1
        if lexed.csharp and category != "directive":
            name = name.replace("$", "")  # the mask's spelling of the `@` in `@class`
        starts = lexed.line_starts
        first = bisect_right(starts, start)
        last = first if end <= starts[first] else bisect_right(starts, end - 1, first)
        return Item(category, start, end, first, last, name and declarations.tidy(name))

    def _add(self, category: str, start: int, end: int, name: str = "") -> int:
        self._stack[-1].items.append(self._item(category, start, end, name))
        return end

    def _comment(self, start: int) -> int:
        """Add a block comment, a trailing comment, or line comments that touch."""
        items = self._stack[-1].items
        is_block = self._lexed.text[start + 1] == "*"
        is_single = is_block or (items and items[-1].last == self._lexed.line_at(start))
        end = skip(_COMMENT if is_single else _COMMENT_LINES, self._code, start)
        return self._add("comment", start, end)

    def _directive(self, directive: Directive) -> int:
        if directive.role != "open":
            category = "include" if directive.word in _INCLUDES else "directive"
            name = declarations.directive_name(directive)
            return self._add(category, directive.start, directive.end, name)
        outer = self._stack[-1]
        container = _Container(
            directive.start, 0, 0, outer.owner, outer.at_file_scope, opener=directive
        )
        self._stack.append(container)
        return self._enter_branch(directive)

    def _enter_branch(self, directive: Directive) -> int:
        container, outer = self._stack[-1], self._stack[-2]
        container.limit = directive.branch_end
        container.wall = min(outer.wall, container.limit) if directive.is_dead else outer.wall
        self._waiting[container.limit] = container
        return self._add(FRAME, directive.start, directive.end)

    def _reach_limit(self, offset: int) -> int:
        container = self._waiting[offset]
        while self._stack[-1] is not container:
            self._close()
        if container.head:
            wall = self._wall(self._stack[-2], offset)
            finished = self._reader.finish_type(container.head, offset + 1, wall)
            end = self._add(FRAME, offset, self._past_own_branches(container.start, finished.end))
            self._close(finished)
            return end
        directive = self._directives[offset]
        if directive.role == "branch":
            del self._waiting[offset]
            return self._enter_branch(directive)
        self._add(FRAME, offset, directive.end)
        self._close()
        return directive.end

    def _wall(self, container: _Container, offset: int) -> int:
        return container.wall if container.wall > offset else len(self._code)

    def _pop(self) -> _Container:
        container = self._stack.pop()
        if self._waiting.get(container.limit) is container:
            del self._waiting[container.limit]
        return container

    def _close(self, finished: Statement | None = None) -> None:
        """Turn the innermost container into an item of the next."""
        container = self._pop()
        head, outer = container.head, self._stack[-1]
        if container.opener:
            category, name = "directive", declarations.directive_name(container.opener)
            if frame_the_guard(container.opener, container.items, self._directives):
                name = ""  # a guard is no scope
        else:
            assert head
            category, name = (finished or head).category, (finished or head).name
        outer.has_methods |= container.has_methods
        item = self._item(category, container.start, container.items[-1].end, name)
        item.has_body = True
        if head is None or head.brace is not Brace.FIELDS or container.has_methods:
            item.children = self._grouper.group(container.items, container.at_file_scope)
        self._add_declaration(item)

    def _add_declaration(self, item: Item) -> None:
        container = self._stack[-1]
        container.items.append(item)
        container.has_methods |= item.category == "function"
        opener = container.opener
        if opener and opener.block and container.wall > container.limit:
            # A branch that holds declarations is more than a choice of heads.
            is_choice = _BODY_NEXT.match(self._code, opener.block.end, opener.block.end + 200)
            if item.category not in _NO_DECLARATION and not is_choice:
                container.wall = container.limit

    def _code_item(self, start: int) -> int:
        code, container = self._code, self._stack[-1]
        wall = self._wall(container, start)
        if self._lexed.csharp:
            if attribute := _ASSEMBLY_ATTRIBUTE.match(code, start, wall):
                return self._add("misc", start, attribute.end())
            return self._declaration(start)
        if not container.at_file_scope or code[start] == "@":
            if len(self._stack) > 1 and (label := _LABEL.match(code, start, wall)):
                return self._add(LABEL, start, label.end())
            if objc_end := _OBJC_END.match(code, start):
                return self._objc_end(start, objc_end.end())
        if not MAY_BE_MACRO.match(code, start, min(wall, container.limit)):
            return self._declaration(start)
        if delimited := macro_delimited(code, start, min(wall, container.limit)):
            category, name, end = delimited
            item = self._item(category, start, end, name)
            item.has_body = True
            self._add_declaration(item)
            return end
        opens_class = bool(container.owner) and len(container.items) == 1
        spans = lone_macros(code, start, wall, opens_class)
        if not spans or self._is_one_of_several_heads(container, spans[-1][1]):
            return self._declaration(start)
        for span in spans:
            self._add("misc", *span)
        return spans[-1][1]

    def _is_one_of_several_heads(self, container: _Container, offset: int) -> bool:
        """Whether directives alone lie between `offset` and a body."""
        directive = self._directives.get(self._lexed.next_code(offset))
        if directive is None or directive.block is None or container.wall <= directive.start:
            return False
        end = directive.block.end
        return _BODY_NEXT.match(self._code, end, end + 200) is not None

    def _objc_end(self, start: int, end: int) -> int:
        if not self._stack[-1].is_objc:
            return self._add("misc", start, end)
        self._add(FRAME, start, end)
        self._close()
        return end

    def _declaration(self, start: int) -> int:
        self._leave_unclosed_type(start)
        container = self._stack[-1]
        wall = self._wall(container, start)
        statement = self._reader.read(start, wall, container.limit, container.owner)
        if statement.head:
            return self._open(start, statement, statement.head)
        end = statement.end
        if container.limit < end or self._code.find(DIRECTIVE, start, end) >= 0:
            start = self._take_in_conditionals(start, end)
            end = self._past_own_branches(start, end)
        item = self._item(statement.category, start, end, statement.name)
        item.has_body = statement.has_body
        self._add_declaration(item)
        return end

    def _leave_unclosed_type(self, start: int) -> None:
        """A class without its `}` ends at the first declaration that is not indented within it."""
        container, lexed = self._stack[-1], self._lexed
        if container.limit < len(self._code) or container.head is None or container.at_file_scope:
            return
        is_outside = lexed.indent_at(start) <= lexed.indent_at(container.start)
        if is_outside and lexed.starts_line(start) and not container.is_objc:
            self._close()

    def _open(self, start: int, statement: Statement, head: Head) -> int:
        size, outer = len(self._code), self._stack[-1]
        is_objc = head.brace is Brace.INSTANCE_VARIABLES
        reach = statement.end if statement.closer is None else statement.closer
        if is_objc and outer.is_objc:  # its `@end` is missing
            self._close()
        elif (
            is_objc and outer.is_conditional and self._lexed.next_code(reach) == outer.limit < size
        ):
            reach = outer.limit + 1  # the branch holds only a head
        elif head.brace is Brace.DECLARATIONS and outer.is_conditional and reach > outer.limit:
            assert outer.opener and outer.opener.block
            is_choice = outer.opener.block.has_branches and "namespace" in head.words
            if statement.end <= outer.limit and not is_choice:
                return self._add("misc", start, statement.end)  # as in `#ifdef __cplusplus`
        start = self._take_in_conditionals(start, reach)
        end = self._past_own_branches(start, statement.end)
        outer = self._stack[-1]
        limit = size if statement.closer is None else statement.closer
        wall = self._wall(outer, end) if statement.closer is None else limit
        container = _Container(start, limit, wall, head=head)
        if head.brace is not Brace.DECLARATIONS:
            container.at_file_scope = is_objc and head.category == "implementation"
            container.owner = "" if is_objc else head.name.rpartition("::")[2] or "(unnamed)"
        self._stack.append(container)
        self._waiting.setdefault(limit, container)
        return self._add(FRAME, start, end)

    def _take_in_conditionals(self, start: int, end: int) -> int:
        """An `#if` that a declaration outlasts becomes part of it. Returns the new start."""
        while self._stack[-1].limit < end:
            if self._stack[-1].is_conditional:
                start = self._pop().start
            else:
                self._close()
        return start

    def _past_own_branches(self, start: int, end: int) -> int:
        """A declaration that ends inside an `#if` of its own goes on to the `#endif`."""
        while directive := self._directives.get(self._lexed.next_code(end)):
            if directive.block is None or not start <= directive.block.start < end:
                break
            end = directive.block.end
        return end
