"""A syntax tree to items, one container at a time. Where the tree is broken, indentation leads."""

from collections.abc import Iterator

from tree_sitter import Node

from seamline.structure import indentation
from seamline.structure.grammars import grammar as kinds
from seamline.structure.grammars.describing import UNDECIDED, Describer
from seamline.structure.grammars.grammar import ERROR, Grammar
from seamline.structure.grammars.navigation import Navigator
from seamline.structure.grouping import COMMENT, FRAME, LOOSE, SOLID, SUFFIX, Body, Item
from seamline.structure.spacing import start_of_line, trim_end

_MAX_REPAIR_DEPTH = 12  # each level of repair reads its lines again
_MAX_LOOKUPS = 10_000  # past these, a broken file's blocks are not looked up in its tree
_TEXTUAL = ("comment", "heredoc", "template_string", "raw_string")

# A node with its depth, or a block that `indentation.items` reported.
_Container = tuple[Node, int] | tuple[int, int, str, int]


class Walker:
    """The items of one tree. `guessed` gathers the spans that were read by indentation."""

    def __init__(self, grammar: Grammar, text: str, navigator: Navigator) -> None:
        self._grammar = grammar
        self._text = text
        self._navigator = navigator
        self._describe = Describer(grammar, text).describe
        self._lookups_left = _MAX_LOOKUPS
        self.guessed: list[tuple[int, int]] = []

    def top(self) -> list[Item]:
        """The file's own items."""
        root = self._navigator.root
        if root.kind_id == ERROR:
            return list(self._by_indentation(0, len(self._text), 0))
        return self._members(root, root.children, 0)

    def open(self, container: _Container) -> Body:
        """A container's items, and the end of its head."""
        if len(container) == 4:
            start, end, _, depth = container
            return self._by_indentation(start, end, depth), start - 1
        node, depth = container
        grammar = self._grammar
        items: list[Item] = []
        head_end = -1
        stack = [iter([node] if node.kind_id in grammar.bodies else node.children)]
        while stack:
            for part in stack[-1]:
                kind = part.kind_id
                start, end = part.byte_range
                if kind in grammar.bodies:
                    if head_end < 0:
                        head_end = _drop_head(items, node.start_byte)
                    items += self._body(part, depth + 1)
                elif kind in grammar.branches:
                    stack.append(iter(part.children))
                    break
                elif grammar.roles[kind] == kinds.FUNCTION:  # a body that is not a node
                    items.append(self._item(part, depth + 1))
                else:
                    role = COMMENT if grammar.roles[kind] == kinds.COMMENT else FRAME
                    items.append((start, end, "", "", role, None))
            else:
                stack.pop()
        if head_end < 0:
            return [item for item in items if item[4] == SOLID], node.start_byte
        return items, head_end

    def _body(self, body: Node, depth: int) -> list[Item]:
        grammar = self._grammar
        children = body.children
        items = self._members(body, children, depth)
        if body.kind_id in grammar.branches or body.type.endswith("_clause"):
            condition = body.child_by_field_name("condition")
            head_end = condition.end_byte if condition else 0
            return [(*item[:4], FRAME, None) if item[1] <= head_end else item for item in items]
        for index, (start, end, category, _, role, _) in enumerate(items):
            if role != COMMENT:
                if category == "comment":  # the docstring
                    items[index] = start, end, "", "", FRAME, None
                break
        return items

    def _members(self, parent: Node, nodes: list[Node], depth: int) -> list[Item]:
        if parent.has_error and depth < _MAX_REPAIR_DEPTH:
            return self._repaired(nodes, depth)
        return self._items(nodes, depth)

    def _items(self, nodes: list[Node], depth: int) -> list[Item]:
        grammar, text = self._grammar, self._text
        roles, greedy = grammar.roles, grammar.row.greedy
        name_field = grammar.name_path[0][0]
        items: list[Item] = []
        add = items.append
        for node in nodes:
            kind = node.kind_id
            role = roles[kind]
            # Most members are comments or plain functions, so they take no detour.
            if role == kinds.COMMENT:
                add((node.start_byte, node.end_byte, "comment", "", COMMENT, None))
                continue
            if role == kinds.FUNCTION and (name := node.child_by_field_id(name_field)):
                spelling = text[name.start_byte : name.end_byte]
                if spelling.isidentifier() and not greedy:
                    add((node.start_byte, node.end_byte, "function", spelling, SOLID, None))
                    continue
            if role == kinds.OTHER and kind in grammar.bodies and depth < _MAX_REPAIR_DEPTH:
                items += self._body(node, depth + 1)  # an `else`, or the methods of an enum
                continue
            item = self._item(node, depth)
            if item[2] == "comment" and items and items[-1][2] == "variable":
                item = (*item[:4], SUFFIX, None)  # a variable's docstring
            if greedy and (comments := self._swallowed_comments(node)):
                items += [(item[0], comments[0][0], *item[2:]), *comments]
            else:
                add(item)
        return items

    def _item(self, node: Node, depth: int) -> Item:
        start, end = node.byte_range
        category, name, role, body = self._describe(node)
        if role == UNDECIDED:
            role = SOLID if body or self._text.find("\n", start, end - 1) >= 0 else LOOSE
        return start, end, category, name, role, body and (body, depth)

    def _swallowed_comments(self, node: Node) -> list[Item]:
        """The comments that end `node` but, by their indentation, are not inside it."""
        comments: list[Item] = []
        start, end = node.byte_range
        end = trim_end(self._text, start, min(end, len(self._text)))
        while end > start and not self._text.endswith("}", 0, end):
            around = self._navigator.around(end - 1, node)
            last = next(
                (n for n in around if self._grammar.roles[n.kind_id] == kinds.COMMENT), None
            )
            if last is None or not 0 <= self._indent(last.start_byte) <= self._indent(start):
                break
            comments.append((last.start_byte, last.end_byte, "comment", "", COMMENT, None))
            end = trim_end(self._text, start, last.start_byte)
        return comments[::-1]

    def _indent(self, offset: int) -> int:
        """The column of `offset` if it is the first character of its line, else -1."""
        start = start_of_line(self._text, offset)
        return -1 if start < 0 else offset - start

    def _repaired(self, nodes: list[Node], depth: int) -> list[Item]:
        """Items from the sound nodes, and by indentation from each stretch around an error."""
        items: list[Item] = []
        done = 0
        for index, node in enumerate(nodes):
            if index < done or not node.has_error or not (node.is_named or node.child_count):
                continue
            first = index
            while first > done and self._indent(nodes[first].start_byte) < 0:
                if not nodes[first - 1].is_named:
                    break
                first -= 1
            level = self._indent(nodes[first].start_byte)
            if level < 0:
                continue  # it shares its line, so indentation says nothing
            stop = index + 1
            while stop < len(nodes) and not self._resumes(nodes[stop], level):
                stop += 1
            start, end = nodes[first].start_byte, nodes[stop - 1].end_byte
            blocks = list(self._blocks(start - level, end, depth))
            count = sum(block[4] <= LOOSE for block in blocks)
            if stop - first > 1 or node.kind_id == ERROR or count > 1:
                items += self._items(nodes[done:first], depth)
                items += [self._confirmed(block, depth) for block in blocks]
            else:
                items += self._items(nodes[done:stop], depth)
            done = stop
        return items + self._items(nodes[done:], depth)

    def _resumes(self, node: Node, level: int) -> bool:
        indent = self._indent(node.start_byte)
        return 0 <= indent < level or (indent == level and node.is_named and not node.has_error)

    def _by_indentation(self, start: int, end: int, depth: int) -> Iterator[Item]:
        return (self._confirmed(block, depth) for block in self._blocks(start, end, depth))

    def _blocks(self, start: int, end: int, depth: int) -> Iterator[Item]:
        """Items by indentation, but for those that start inside a string or comment."""
        held: Item | None = None
        for block in indentation.items(self._text, start, end, self._grammar.name, depth):
            if held and self._is_in_text(block[0], self._indent(block[0]) < self._indent(held[0])):
                body = held[5] and (held[5][0], block[1], *held[5][2:])
                held = (held[0], block[1], *held[2:5], body)
                continue
            if held:
                yield held
            held = block
        if held:
            yield held

    def _is_in_text(self, offset: int, is_dedented: bool) -> bool:
        """Near an error the grammar pairs quotes wrongly, so a plain string needs more proof."""
        words = (*_TEXTUAL, "string") if is_dedented else _TEXTUAL
        return any(
            node.start_byte < offset and any(w in node.type for w in words) and not node.has_error
            for node in self._around(offset)
        )

    def _around(self, offset: int) -> Iterator[Node]:
        self._lookups_left -= 1
        return self._navigator.around(offset) if self._lookups_left > 0 else iter(())

    def _confirmed(self, block: Item, depth: int) -> Item:
        """The grammar's reading of a block if a node matches it, else the guess."""
        start, end, category, _, role, body = block
        if role > LOOSE:
            return block
        end = trim_end(self._text, start, end)
        for node in self._around(start):
            if node.byte_range == (start, end) and not node.has_error:
                item = self._item(node, depth)
                if item[2] != "misc" or category == "misc":
                    return item
        if body is None:
            self.guessed.append((start, end))
        return block


def _drop_head(items: list[Item], start: int) -> int:
    """Remove the head's parts from `items`, keep the comments after it, and return its end."""
    index = len(items)
    while index and items[index - 1][4] == COMMENT:
        index -= 1
    end = items[index - 1][1] if index else start
    del items[:index]
    return end
