"""Install PostgreSQL with pgvector and OpenSearch from conda-forge, and run them on loopback.

    eval "$(python scripts/servers.py start)"    # sets the variables that the tests read
    python scripts/servers.py stop

They are for tests and benchmarks, on Linux and macOS. It needs micromamba on PATH.
"""

import argparse
import json
import os
import pwd
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from urllib.parse import quote

PACKAGES = ("postgresql=18", "pgvector=0.8", "opensearch=3.5")
# The others only slow OpenSearch's start. The last is for a test that needs a refusal.
MODULES = ("transport-netty4", "lang-painless", "ingest-common")
LOOPBACK = "127.0.0.1"
PATIENCE = 300
# Neither server will run as root.
OWNER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
AS_OWNER = {"user": OWNER.pw_uid, "group": OWNER.pw_gid, "extra_groups": []} if OWNER else {}


class Server:
    """Its ports and password are chosen once, so that it comes back at the same address."""

    name: str

    def __init__(self, home, memory):
        self.programs, self.folder, self.memory = home / "env", home / self.name, memory
        self.log, kept = self.folder / "log", home / f"{self.name}.json"
        if not kept.exists():
            kept.touch(0o600)
            kept.write_text(json.dumps([*free_ports(2), secrets.token_hex(12)]))
        self.port, self.second_port, self.password = json.loads(kept.read_text())

    def launch(self, *command, **environment):
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env={"PATH": f"{self.programs / 'bin'}:/usr/bin:/bin", **environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **AS_OWNER,
            )

    def start(self):
        if not self.is_running():
            self.folder.mkdir(0o700, exist_ok=True)
            if OWNER:
                os.chown(self.folder, OWNER.pw_uid, OWNER.pw_gid)
            process = self.run()
            (self.folder / "pid").write_text(str(process.pid))

    def wait(self):
        deadline = time.monotonic() + PATIENCE
        while not self.answers():
            if not self.is_running() or time.monotonic() > deadline:
                self.fail()
            time.sleep(0.3)

    def fail(self):
        sys.exit(f"{self.log.read_text(errors='replace')[-3000:]}\n{self.name} did not start")

    def pid(self):
        return int((self.folder / "pid").read_text())

    def is_running(self):
        """A process id may have been reused, so its command must name our folder too."""
        if not (self.folder / "pid").exists():
            return False
        listing = ["ps", "-ww", "-o", "args=", "-p", str(self.pid())]
        return str(self.folder) in subprocess.run(listing, capture_output=True, text=True).stdout

    def stop(self, abruptly):
        if self.is_running():
            os.kill(self.pid(), self.abrupt_signal if abruptly else self.gentle_signal)
        deadline = time.monotonic() + PATIENCE
        while self.is_running():
            if time.monotonic() > deadline:
                sys.exit(f"{self.name} did not stop: see {self.log}")
            time.sleep(0.1)


class Postgres(Server):
    name, gentle_signal, abrupt_signal = "postgres", signal.SIGINT, signal.SIGQUIT

    def run(self):
        data, secret = self.folder / "data", self.folder / "password"
        if not data.exists():
            secret.write_text(self.password)
            secret.chmod(0o644)  # its folder is private
            access = ("--username=seamline", f"--pwfile={secret}", "--auth=scram-sha-256")
            if self.launch("initdb", *access, "--encoding=UTF8", "--no-locale", data).wait():
                self.fail()
        (data / "postgresql.auto.conf").write_text("")
        settings = {
            "listen_addresses": LOOPBACK,
            "port": self.port,
            "unix_socket_directories": self.folder,
            "shared_buffers": f"{self.memory // 2}MB",
            "maintenance_work_mem": f"{self.memory // 4}MB",
            "max_wal_size": f"{self.memory * 2}MB",
        }
        flags = (f"--{name}={value}" for name, value in settings.items())
        return self.launch("postgres", "-D", data, *flags)

    def answers(self):
        asking = [self.programs / "bin/pg_isready", "-q", "-h", LOOPBACK, "-p", str(self.port)]
        return subprocess.run(asking).returncode == 0

    def variables(self):
        url = f"postgresql://seamline:{self.password}@{{}}:{self.port}/postgres"
        return {
            "SEAMLINE_TEST_POSTGRES": url.format(LOOPBACK),
            "SEAMLINE_TEST_POSTGRES_SOCKET": url.format(quote(str(self.folder), safe="")),
        }


class OpenSearch(Server):
    name, gentle_signal, abrupt_signal = "opensearch", signal.SIGTERM, signal.SIGKILL

    def run(self):
        installed, config = self.programs / "libexec/opensearch", self.folder / "config"
        # It wants to write beside its programs, so it gets a home with links to them.
        for name in ("config", "plugins", "extensions", "logs", "tmp"):
            (self.folder / name).mkdir(exist_ok=True)
            if OWNER:
                os.chown(self.folder / name, OWNER.pw_uid, OWNER.pw_gid)
        for name in ("bin", "lib", "agent", *(f"modules/{module}" for module in MODULES)):
            if not (self.folder / name).exists():
                shutil.copytree(installed / name, self.folder / name, copy_function=link_or_copy)
        shutil.copy(installed / "config/log4j2.properties", config)
        settings = {
            "node.name": "seamline",
            "network.host": LOOPBACK,
            "http.port": self.port,
            "transport.port": self.second_port,
            "discovery.type": "single-node",
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        (config / "opensearch.yml").write_text(json.dumps(settings))
        # With this file Java never asks a name server, not even for the machine's own name.
        (config / "hosts").write_text(f"{LOOPBACK} localhost {socket.gethostname()}\n")
        options = [
            f"-Xms{self.memory}m",
            f"-Xmx{self.memory}m",
            f"-Djava.io.tmpdir={self.folder / 'tmp'}",
            f"-Djdk.net.hosts.file={config / 'hosts'}",
            "-javaagent:agent/opensearch-agent.jar",
            "--add-modules=jdk.incubator.vector",
            # A short run does not repay the optimising compiler.
            *(("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1") if self.memory < 1024 else ()),
        ]
        (config / "jvm.options").write_text("\n".join(options))
        java = self.programs / "lib/jvm"
        return self.launch(
            self.folder / "bin/opensearch",
            OPENSEARCH_JAVA_HOME=str(java),
            OPENSEARCH_TMPDIR=str(self.folder / "tmp"),
        )

    def answers(self):
        url = f"http://{LOOPBACK}:{self.port}/_cluster/health?wait_for_status=yellow&timeout=2s"
        try:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10)
        except OSError:
            return False
        return True

    def variables(self):
        return {"SEAMLINE_TEST_OPENSEARCH": f"opensearch+http://{LOOPBACK}:{self.port}"}


SERVERS = {server.name: server for server in (Postgres, OpenSearch)}


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def free_ports(count):
    listeners = [socket.create_server((LOOPBACK, 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def install(home):
    stamp, wanted = home / "installed", " ".join(PACKAGES)
    if stamp.exists() and stamp.read_text() == wanted:
        return
    if not shutil.which("micromamba"):
        sys.exit("micromamba is not on PATH: install it, and run this again")
    for name in (*SERVERS, "env"):
        shutil.rmtree(home / name, ignore_errors=True)
    creating = ["micromamba", "create", "-qy", "-p", home / "env", "-c", "conda-forge", *PACKAGES]
    if subprocess.run(creating, stdout=sys.stderr).returncode:
        sys.exit("micromamba could not install the servers")
    stamp.write_text(wanted)


def main():
    # Not in the repository, which may lie where the servers' user cannot reach.
    default = Path(tempfile.gettempdir(), f"seamline-servers-{os.geteuid()}")
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["start", "stop", "crash"], help="crash: stop at once")
    parser.add_argument("--only", choices=SERVERS)
    parser.add_argument("--home", type=Path, default=default, help=f"default: {default}")
    parser.add_argument("--memory", type=int, default=512, help="MB for each (default: 512)")
    given = parser.parse_args()
    os.umask(0o022)
    home = given.home.resolve()
    home.mkdir(parents=True, exist_ok=True)
    if home.stat().st_uid != os.geteuid():
        sys.exit(f"{home} belongs to another user: choose another with --home")
    servers = [SERVERS[name](home, given.memory) for name in SERVERS if given.only in (None, name)]
    if given.action != "start":
        for server in servers:
            server.stop(abruptly=given.action == "crash")
        return
    install(home)
    variables = {"SEAMLINE_TEST_SERVERS": str(home)}
    for server in servers:
        server.start()
    for server in servers:
        server.wait()
        variables |= server.variables()
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")


if __name__ == "__main__":
    main()
