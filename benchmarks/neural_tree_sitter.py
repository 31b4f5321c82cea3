"""Tree-sitter with simple grouping rules, as a peer for neural_accuracy.py, which runs it.

It reads a JSON list of [language, text], and writes each one's [first, last, category] spans.
"""

import json
import sys
from importlib import import_module

import tree_sitter

GRAMMARS = {"c": "c", "cpp": "cpp", "csharp": "c_sharp", "objc": "objc"}
# The first word found in a node's type gives its category.
CATEGORIES = {
    "comment": "comment",
    "include using_directive using_declaration module_import": "include",
    "preproc": "directive",
    "namespace linkage": "namespace",
    "class_interface interface_declaration": "interface",
    "class_implementation": "implementation",
    "protocol_declaration": "protocol",
    "class_specifier class_declaration record": "class",
    "function method structor operator indexer": "function",
    "struct union enum type_definition alias friend": "type_definition",
    "declaration property": "variable",
}
LISTS = ("declaration_list", "field_declaration_list", "preproc_else", "preproc_elif")
WRAPPERS = ("template_declaration", "implementation_definition")
HEAD_FIELDS = ("name", "condition", "superclass", "category", "value")
FRAME_TYPES = ("access_specifier", "instance_variables", "base_class_clause", "base_list")
FRAME_TYPES += ("identifier", "modifier", "attribute_list", "parameterized_arguments")


def classify(node, language):
    """The node that decides the category, and the category."""
    while node.type in WRAPPERS and node.named_children:
        node = node.named_children[-1]
    declarator = node.child_by_field_name("declarator")
    while declarator and declarator.type != "function_declarator":
        declarator = declarator.child_by_field_name("declarator")
    is_property = language == "csharp" and node.type == "property_declaration"
    if is_property or (declarator and node.type != "type_definition"):
        return node, "function"
    found = (c for words, c in CATEGORIES.items() if any(w in node.type for w in words.split()))
    return node, next(found, "misc")


def members(node):
    for index, child in enumerate(node.children):
        in_head = node.field_name_for_child(index) in HEAD_FIELDS
        if child.type in LISTS or child.type == "ERROR":
            yield from members(child)
        elif child.is_named and not in_head and child.type not in FRAME_TYPES:
            yield child


def opens(node, category, language):
    if category == "directive":
        return node.type.startswith("preproc_if")
    if category == "type_definition":
        is_struct = node.type.startswith("struct")
        return is_struct and any(classify(m, language)[1] == "function" for m in members(node))
    return category in ("class", "namespace", "interface", "implementation", "protocol")


def spans(parent, language):
    units = []  # [first, last, category, has a body, children]
    for member in members(parent):
        node, category = classify(member, language)
        first = member.start_point[0]
        last = first + member.text.rstrip().count(b"\n")
        is_guard = node.type == "preproc_def" and parent.type == "preproc_ifdef" and not units
        if is_guard and not node.child_by_field_name("value"):
            continue
        inside = spans(node, language) if opens(node, category, language) else []
        braced = bool(inside) or (category != "comment" and b"{" in member.text)
        above = units[-1] if units else None
        if above and first <= above[1]:
            above[1] = last
            continue
        if above and above[2] == "comment" and category != "comment" and first == above[1] + 1:
            first = units.pop()[0]
            above = units[-1] if units else None
        alike = above and above[2] == category and not (braced or above[3])
        if alike and (first == above[1] + 1 or category in ("include", "comment")):
            above[1] = last
        else:
            units.append([first, last, category, braced, inside])
    return [span for unit in units for span in (unit[:3], *unit[4])]


def main():
    answers = []
    for language, text in json.load(sys.stdin):
        grammar = import_module(f"tree_sitter_{GRAMMARS[language]}").language()
        tree = tree_sitter.Parser(tree_sitter.Language(grammar)).parse(text.encode())
        answers.append(spans(tree.root_node, language))
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
