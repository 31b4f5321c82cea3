"""`seamline chunk` on Ray against `--jobs`, on the same cores and the same tree.

python tests/loopback_only.py python benchmarks/ray_throughput.py TREE [--jobs 2]

Start-up is what each takes on a few files of the tree, and is taken off. CPU time is that of the
command and of all the processes that it starts.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ray  # noqa: F401 (it brings psutil)

# isort: split
import psutil
from pyarrow import parquet


def measure(arguments, output):
    """Wall and CPU seconds. Ray kills its workers unreaped, so their times are sampled."""
    started, used = time.monotonic(), {}
    command = [sys.executable, "-m", "seamline", "chunk", *map(str, arguments)]
    with psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                for each in (process, *process.children(recursive=True)):
                    used[each.pid] = sum(each.cpu_times()[:2])
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.5)
    if process.returncode:
        sys.exit(f"{command} failed")
    return time.monotonic() - started, sum(used.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, figures = Path(name), {}
        few = [folder / f"{n}.c" for n in range(2 * given.jobs)]
        for file in few:
            file.write_text("int main(void) { return 0; }\n")
        for way in ("local", "ray"):
            runs = []
            for label, paths in (("start", few), ("all", [given.tree])):
                on_ray = ["--ray", "local", "-o", folder / label] if way == "ray" else []
                with (folder / f"{way}.jsonl").open("wb") as output:
                    runs.append(measure([*paths, "--jobs", given.jobs, *on_ray], output))
            (start_wall, start_cpu), (wall, cpu) = runs
            figures[way] = wall - start_wall, cpu - start_cpu
            print(
                f"{way}: {wall:.1f} s and {cpu:.1f} CPU-s, of which start-up {start_wall:.1f} and "
                f"{start_cpu:.1f}; load average {os.getloadavg()[0]:.1f}",
                flush=True,
            )
        with (folder / "local.jsonl").open("rb") as lines:
            expected = sorted(line.split(b'"')[3].decode() for line in lines)
        if not expected:
            sys.exit(f"{given.tree} gave no chunk: check its ignore files")
        ids = sorted(parquet.read_table(folder / "all", columns=["id"])["id"].to_pylist())
    by_wall, by_cpu = (ours / theirs for ours, theirs in zip(*figures.values(), strict=True))
    print(f"{len(ids):,} chunks, {'the same' if ids == expected else 'NOT the same'} both ways")
    print(f"Ray's throughput: {by_wall:.0%} of local by wall time, {by_cpu:.0%} by CPU time")


if __name__ == "__main__":
    main()
