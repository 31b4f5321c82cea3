"""Runs the tests of `on_real_ray.py`, in a network that has nothing but loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ISOLATED = [sys.executable, HERE.parent / "loopback_only.py"]


@pytest.mark.parametrize("test", ["ray_local", "two_nodes"])
def test_on_real_ray(test):
    pytest.importorskip("ray", reason="needs the ray extra")
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs a network namespace: Linux, with unshare allowed")
    testing = ["-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "on_real_ray.py", "-k", test]
    result = subprocess.run(
        [*ISOLATED, sys.executable, *testing], capture_output=True, text=True, timeout=900
    )
    assert result.returncode == 0 and "passed" in result.stdout, result.stdout + result.stderr
    if "skipped" in result.stdout:
        pytest.skip('in part, as it needs PostgreSQL: eval "$(python scripts/servers.py start)"')
