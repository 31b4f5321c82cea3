"""`seamline compare` with its default grid against one first index, in CPU seconds on one core.

python benchmarks/compare_speed.py CORPUS/redis/src
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path


def cpu_seconds(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        before = os.times()
        subprocess.run(
            [sys.executable, "-m", "seamline", *arguments, "--jobs", "1"],
            cwd=folder,
            env={**os.environ, "SEAMLINE_HOME": folder},
            capture_output=True,
            check=True,
        )
        after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    tree = Path(sys.argv[1]).resolve()
    index = min(cpu_seconds("index", tree) for _ in range(2))
    compare = cpu_seconds("compare", tree)
    print(f"index {index:.1f} s, compare {compare:.1f} s: {compare / index:.1f} times (target: 20)")
