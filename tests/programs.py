"""Small seeded C and C++ programs, for training and testing chunkers."""

from random import Random

NAMES = ["count", "size", "total", "limit", "depth", "width", "index", "score", "shift", "price"]


def function(random, indent=""):
    kind, name, other = random.choice(["int", "long", "void"]), *random.sample(NAMES, 2)
    lines = [f"/* Works out the {name}. */"] * random.randint(0, 1)
    lines += [f"{kind} get_{name}(int {other}) {{"]
    if random.random() < 0.5:
        lines += [f"    if ({other} > 1) {{", f"        {other} += 2;", "    }"]
    lines += [f"    use({other});", "}"]
    return "".join(f"{indent}{line}\n" for line in lines)


def program(seed, *, classes=True, items=5):
    random = Random(seed)
    parts = ["".join(f"#include <{name}.h>\n" for name in random.sample(NAMES, 2))]
    for _ in range(items):
        name, choice = random.choice(NAMES), random.random()
        if choice < 0.2:
            parts.append(f"#ifdef HAS_{name.upper()}\n{function(random)}#endif\n")
        elif choice < 0.4 and classes:
            methods = "\n".join(function(random, "    ") for _ in range(2))
            parts.append(f"class {name.title()} {{\npublic:\n{methods}}};\n")
        elif choice < 0.55:
            parts.append(f"struct {name} {{\n    int first;\n    int last;\n}};\n")
        else:
            parts.append(function(random))
    return "\n".join(parts)


def write_programs(folder, seeds):
    folder.mkdir(parents=True)
    for seed in seeds:
        (folder / f"{seed}.{'cpp' if seed % 2 else 'c'}").write_text(
            program(seed, classes=seed % 2)
        )
    return folder
