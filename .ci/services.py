"""Starts real servers, and checks what cpuscope finds and reads by their names.

`.ci/steps/services` runs this as root and as the first process of a new PID namespace. Its
argument is the directory with the `cpuscope` and `workload` binaries.
"""

import glob
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

SERVER_UID = 65534
OBSERVERS = {"root": "", "another user": "user 65533"}
POSTGRES = sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1]
PHP_FPM = sorted(glob.glob("/usr/sbin/php-fpm*"))[-1]

FILES = {
    "site_app.py": "def app(environ, start): return []",
    "tasks.py": "import celery\napp = celery.Celery(broker='memory://')",
    "fpm.conf": "[global]\nerror_log = DIR/fpm.log\n"
    "[www]\nlisten = DIR/fpm.sock\npm = static\npm.max_children = 2",
    "nginx.conf": "daemon off; worker_processes 2; pid DIR/nginx.pid; events {}\n"
    "http { access_log off; client_body_temp_path DIR; proxy_temp_path DIR;\n"
    "fastcgi_temp_path DIR; uwsgi_temp_path DIR; scgi_temp_path DIR;\n"
    "server { listen unix:DIR/nginx.sock; return 204; } }",
    "Broker.java": "package shop; public class Broker { public static void main(String[] args)"
    " throws Exception { Thread.sleep(600_000); } }",
    "server.js": "setTimeout(() => {}, 600_000)",
    "package.json": '{"scripts": {"start": "node --conditions production server.js"}}',
}

# The name that an operator would type, and how many processes have it once the server is up.
NAMES = {
    "gunicorn": 3,
    "celery": 3,
    "php-fpm": 3,
    "nginx": 3,
    "postgres": 6,
    "shop.Broker": 1,
    "Broker": 1,
    "npm": 1,
    "server.js": 1,
}

started: list[subprocess.Popen[bytes]] = []


def start_server(command: str, cgroup: Path | None = None) -> subprocess.Popen[bytes]:
    steps = ["./workload", "user", str(SERVER_UID), "exec", *command.split()]
    if cgroup:
        steps = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(cgroup / "cgroup.procs"), *steps]
    environment = {"PATH": "/usr/sbin:/usr/bin:/bin:" + os.environ["PATH"], "HOME": os.getcwd()}
    with open("servers.log", "ab") as log:
        started.append(subprocess.Popen(steps, env=environment, stdout=log, stderr=log))
    return started[-1]


def cpuscope(observer: str, arguments: str) -> list[str]:
    steps = OBSERVERS[observer].split()
    return ["./workload", *steps, "exec", "./cpuscope", *arguments.split(), "--format", "json"]


def readings_in(output: str) -> list[dict]:
    return [line for line in map(json.loads, output.splitlines()) if line["type"] == "reading"]


def count_processes(observer: str, name: str) -> int:
    command = cpuscope(observer, f"get {name} --window 10ms")
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return sum(reading["processes"] for reading in readings_in(output))


def is_found_by_root(name: str, count: int) -> bool:
    return count_processes("root", name) == count


def until(what: str, has_come: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not has_come():
        if time.monotonic() > deadline:
            sys.exit(f"waited in vain until {what}\n{Path('servers.log').read_text()}")
        time.sleep(0.2)


def cgroup_seconds(cgroup: Path) -> float:
    if (cgroup / "cpuacct.usage").exists():
        return int((cgroup / "cpuacct.usage").read_text()) / 1e9
    return int((cgroup / "cpu.stat").read_text().split()[1]) / 1e6


def check_total(name: str, cgroup: Path, load: Callable[[], None]) -> None:
    """A total by name agrees with the cgroup's or is flagged. That of the tree agrees."""
    watchers = {}
    for observer in OBSERVERS:
        for options in ["", "--follow", "--tree"]:
            command = cpuscope(observer, f"watch {name} --interval 500ms {options}")
            watchers[observer, options] = subprocess.Popen(
                command, stdout=subprocess.PIPE, text=True
            )
    for watcher in watchers.values():
        while not readings_in(watcher.stdout.readline()):
            assert watcher.poll() is None, f"{watcher.args} ended"
    before = cgroup_seconds(cgroup)
    load()
    time.sleep(1.5)
    truth = cgroup_seconds(cgroup) - before
    for (observer, options), watcher in watchers.items():
        watcher.send_signal(signal.SIGINT)
        readings = readings_in(watcher.stdout.read())
        watcher.wait()
        total = sum(reading["cpu_s"] for reading in readings)
        is_complete = all(reading["complete"] for reading in readings)
        print(
            f"{name} {options} as {observer}: {total:.3f} of {truth:.3f} s, complete {is_complete}"
        )
        # The kernel rounds the time of reaped children down by up to 20 ms.
        agrees = abs(total - truth) <= 0.02 * truth + 0.025
        assert agrees or (not is_complete and options != "--tree" and total < truth)


def short_connections() -> None:
    Path("query.sql").write_text("SELECT 1")
    command = f"{POSTGRES}/pgbench -h {os.getcwd()} -n -C -t 500 -f query.sql postgres"
    assert start_server(command).wait() == 0


def requests_across_a_reload(nginx: subprocess.Popen[bytes]) -> None:
    for request in range(16_000):
        if request == 6_000:
            nginx.send_signal(signal.SIGHUP)
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect("nginx.sock")
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            connection.recv(1024)


def check_all(directory: str, postgres_cgroup: Path, nginx_cgroup: Path) -> None:
    for name, text in FILES.items():
        Path(name).write_text(text.replace("DIR", directory) + "\n")
    for preparation in [f"{POSTGRES}/initdb --no-sync data", "javac -d classes Broker.java"]:
        assert start_server(preparation).wait() == 0, Path("servers.log").read_text()
    start_server("/usr/bin/gunicorn --workers 2 --bind unix:gunicorn.sock site_app:app")
    start_server("/usr/bin/celery -A tasks worker --concurrency 2")
    start_server(f"{PHP_FPM} --nodaemonize --fpm-config fpm.conf")
    start_server("java -cp classes shop.Broker")
    start_server("npm start --no-update-notifier")
    start_server(
        f"{POSTGRES}/postgres -D data -k {directory} -c listen_addresses=", postgres_cgroup
    )
    nginx = start_server(f"nginx -e stderr -c {directory}/nginx.conf", nginx_cgroup)

    for name, count in NAMES.items():
        until(f"root finds {count} of {name}", partial(is_found_by_root, name, count))
    for name, count in NAMES.items():
        found = count_processes("another user", name)
        assert found == count, f"another user finds {found} of {name}, and root {count}"
        print(f"{name}: both users find {count}")
    check_total("postgres", postgres_cgroup, short_connections)
    check_total("nginx", nginx_cgroup, lambda: requests_across_a_reload(nginx))


def stop_servers() -> None:
    """A cgroup can be removed only when it is empty. These servers end their workers themselves."""
    for server in started:
        server.terminate()
    for server in started:
        server.wait(timeout=60)


def main() -> None:
    if os.getpid() != 1:
        sys.exit("this needs a PID namespace of its own; run .ci/steps/services")
    tops = map(Path, ["/sys/fs/cgroup/cpuacct", "/sys/fs/cgroup/unified", "/sys/fs/cgroup"])
    top = next(top for top in tops if (top / "cgroup.procs").exists())
    with tempfile.TemporaryDirectory() as directory:
        for binary in ["cpuscope", "workload"]:
            shutil.copy(Path(sys.argv[1], binary), directory)
        os.chown(directory, SERVER_UID, SERVER_UID)
        os.chmod(directory, 0o755)
        os.chdir(directory)
        cgroups = [Path(tempfile.mkdtemp(prefix="cpuscope-services-", dir=top)) for _ in range(2)]
        try:
            check_all(directory, *cgroups)
        finally:
            stop_servers()
            for cgroup in cgroups:
                cgroup.rmdir()


main()
