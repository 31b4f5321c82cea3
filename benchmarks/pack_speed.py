"""The whole `seamline pack` command against repomix, on the same trees, in the same run.

    python benchmarks/pack_speed.py CORPUS [--trees leveldb redis flask several] [--runs 3]

repomix is installed by npm into a folder of its own. Both run with their defaults, on all cores,
and both count tokens and look for credentials. The best run of each counts. Needs a POSIX system.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SEVERAL = ("leveldb", "click", "node-express", "libuv1")
REPOMIX = "repomix@1.14.0"


def repomix_in(folder):
    program = folder / "node_modules/.bin/repomix"
    if not program.exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, REPOMIX], check=True)
    return program


def timed(command):
    """Wall and CPU seconds. A worker that is killed and reaped counts too."""
    with tempfile.TemporaryDirectory() as scratch:
        # Neither may lean on a cache from the run before.
        settings = {**os.environ, "TMPDIR": scratch, "SEAMLINE_HOME": scratch}
        # An installed package has its bytecode, which an editable one gains in the first run.
        settings.pop("PYTHONDONTWRITEBYTECODE", None)
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        with Path(scratch, "output").open("wb") as output:
            subprocess.run(
                command, cwd=scratch, env=settings, stdout=output, stderr=output, check=True
            )
        wall, after = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(name, tree, repomix, runs):
    commands = {
        "repomix": [repomix, tree, "--quiet"],
        "seamline": [sys.executable, "-m", "seamline", "pack", tree, "--size", "8000"],
    }
    times = {tool: [] for tool in commands}
    for _ in range(runs):
        for tool, command in commands.items():
            times[tool].append(timed(command))
    parts = []
    for column, clock in enumerate(("wall", "CPU")):
        theirs, ours = (min(run[column] for run in times[tool]) for tool in commands)
        parts.append(f"{clock} {theirs:.2f} s against our {ours:.2f} s ({theirs / ours:.2f}x)")
    print(f"{name}: repomix {'; '.join(parts)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--trees", nargs="+", default=["leveldb", "redis", "flask", "several"])
    parser.add_argument("--runs", type=int, default=3)
    peers = Path(__file__).resolve().parent.parent / ".venv-peers"
    parser.add_argument("--repomix", type=Path, default=peers / "repomix", metavar="FOLDER")
    arguments = parser.parse_args()
    repomix = repomix_in(arguments.repomix.resolve())
    for name in arguments.trees:
        with tempfile.TemporaryDirectory() as folder:
            for project in SEVERAL if name == "several" else ():
                shutil.copytree(arguments.corpus / project, Path(folder, project), symlinks=True)
            tree = folder if name == "several" else (arguments.corpus / name).resolve()
            measure(name, tree, repomix, arguments.runs)


if __name__ == "__main__":
    main()
