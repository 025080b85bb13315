"""Real servers, set up in a folder of an ordinary user's. They listen on loopback or a socket file."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from isolation import Home


def postgresql_environment(folder: Path) -> str:
    """A line of shell, after which PostgreSQL's programs use a cluster in `folder`."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    return f"export PATH={programs}:$PATH PGDATA={folder}/data PGHOST={folder} PGDATABASE=postgres"


def write_nginx_configuration(folder: Path) -> str:
    """Returns the address that it listens on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary_paths = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(f"""
        worker_processes 2;
        pid nginx.pid;
        events {{}}
        http {{
            access_log off;
            {temporary_paths}
            server {{ listen {address}; return 200 "hello"; }}
        }}
    """)
    return address


@dataclass(frozen=True)
class Postgresql:
    home: Home

    def command(self, script: str) -> list[str]:
        """Runs a shell script as the server's user."""
        script = f"cd; {postgresql_environment(self.home.path)}; {script}"
        return [*self.home.as_user(), "sh", "-ec", script]

    def pid(self) -> int:
        return int((self.home.path / "data/postmaster.pid").read_text().split()[0])


@contextmanager
def running_postgresql(home: Home) -> Iterator[Postgresql]:
    """A server with the tables of `pgbench`."""
    server = Postgresql(home)
    start = 'initdb --no-sync; pg_ctl start --log log --options "-c listen_addresses= -k $PGHOST"'
    subprocess.run(server.command(start), check=True, capture_output=True)
    try:
        subprocess.run(server.command("pgbench -i --scale 10"), check=True, capture_output=True)
        yield server
    finally:
        subprocess.run(server.command("pg_ctl stop"), check=True, capture_output=True)
