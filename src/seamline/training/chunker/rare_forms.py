"""Plant forms that the taxonomy settles, but that too few training files hold."""

import re
from collections.abc import Callable
from random import Random

from seamline.structure.neural.spans import Span
from seamline.training.chunker.labelled import parents_of
from seamline.training.chunker.restyling import Draft, function_heads, indent_of, made_up

_CSHARP_USING = re.compile(r"using System[.;]")
_NAMESPACE_HEAD = re.compile(r"namespace [\w.]++\s*+(\{\s*+)?")
_CONDITIONS = ("#ifdef {}\n", "#ifndef {}\n", "#if {}\n", "#if defined({}) && {} > 1\n")
_ATTRIBUTES = ("__attribute__((noinline))", "[[nodiscard]]", "__declspec(noinline)")
_CSHARP_ATTRIBUTES = ("[Obsolete]", "[SecuritySafeCritical]", '[Conditional("DEBUG")]')
_VARIABLES = (
    "static int {};\n",
    "static bool {} = false;\n",
    "static const char *{} = NULL;\n",
    "static const size_t {} = 64;\n",
    'static const char {}[] = "text";\n',
    "unsigned long {} = 0;\n",
)
_USES = ("if ({}) return;\n", "{} = 0;\n", "check({}, 1);\n")


def with_rare_forms(draft: Draft, random: Random) -> Draft:
    for chance, plant in _FORMS:
        if random.random() < chance:
            draft = plant(draft, random)
    return draft


def _is_csharp(draft: Draft) -> bool:
    return any(map(_CSHARP_USING.match, draft.lines))


def _file_scoped_namespace(draft: Draft, random: Random) -> Draft:
    """C# 10's `namespace X;`, which reaches to the end of the file."""
    found = [span for span in draft.spans if span.category == "namespace"]
    if len(found) != 1 or not _is_csharp(draft):
        return draft
    lines, (first, last, _) = draft.lines, found[0]
    head = _NAMESPACE_HEAD.fullmatch(lines[first])
    ends_file = lines[last].strip() == "}" and not "".join(lines[last + 1 :]).strip()
    if not (head and ends_file and (head[1] or lines[first + 1].strip() == "{")):
        return draft
    body = range(first + 1 + (not head[1]), last)
    step = next((indent_of(lines[index]) for index in body if lines[index].strip()), "")
    if not step:
        return draft
    changes: dict[int, list[str]] = {index: [] for index in range(first, last + 1)}
    changes |= {index: [lines[index].removeprefix(step)] for index in body}
    changes[first] = [lines[first].rstrip().rstrip("{ ") + ";\n", "\n"]
    return draft.rewritten(changes)


def _conditional_heads(draft: Draft, random: Random) -> Draft:
    """An `#if` that only chooses a function's head, or its attribute, is part of the function."""
    heads = [
        index
        for span, index, head in function_heads(draft)
        if span.last > index + 1 and head[3].rstrip().endswith((")", ") {"))
    ]
    if not heads:
        return draft
    index, name = random.choice(heads), f"{made_up(random)}_{made_up(random)}"
    line, condition = draft.lines[index], random.choice(_CONDITIONS).format(name, name)
    if random.random() < 0.5:
        other = line.replace("(", "(int flags, ", 1).replace(", )", ")")
        return draft.rewritten({index: [condition, other, "#else\n", line, "#endif\n"]})
    attribute = random.choice(_CSHARP_ATTRIBUTES if _is_csharp(draft) else _ATTRIBUTES)
    marked = [condition, f"{indent_of(line)}{attribute}\n", "#endif\n", line]
    return draft.rewritten({index: marked})


def _variable_above(draft: Draft, random: Random) -> Draft:
    """A variable joins the function below it, unless another function uses it too."""
    lines, spans = draft
    bodies = []  # each file-scope function, and the line that opens its body
    for span, parent in zip(spans, parents_of(spans), strict=True):
        at_file_scope = parent < 0 or spans[parent].category == "namespace"
        if span.category == "function" and at_file_scope and lines[span.last].rstrip() == "}":
            opening = (i for i in range(span.first, span.last) if lines[i].rstrip().endswith("{"))
            if (index := next(opening, None)) is not None:
                bodies.append((span, index))
    if len(bodies) < 2:
        return draft
    place = random.randrange(len(bodies) - 1)
    users = [bodies[place], *random.choice(([], [random.choice(bodies[place + 1 :])]))]
    name = random.choice(("{}_{}", "k{}{}", "g_{}{}")).format(made_up(random), made_up(random))
    name = name.lower()
    use = "    " + random.choice(_USES).format(name)
    changes = {index: [lines[index], use] for _, index in users}
    first = users[0][0].first
    above = [random.choice(_VARIABLES).format(name), *random.choice(([], ["\n"], ["\n"]))]
    changes[first] = [*above, *changes.get(first, [lines[first]])]
    draft = draft.rewritten(changes)
    if len(users) == 1:
        return draft
    at = spans.index(users[0][0])
    function = draft.spans[at]
    apart = [Span(first, first, "variable"), function._replace(first=first + len(above))]
    return Draft(draft.lines, [*draft.spans[:at], *apart, *draft.spans[at + 1 :]])


_FORMS: list[tuple[float, Callable[[Draft, Random], Draft]]] = [
    (0.25, _file_scoped_namespace),
    (0.1, _conditional_heads),
    (0.25, _variable_above),
]
