"""How each program is started. A sick patient and its twin differ in one argument."""

import os
import signal
import subprocess
from collections.abc import Sequence

from isolation import Cgroup

from .patient import Case, Culprit
from .ward import CPUS, PYTHON, Bed, Word, free_port

THREADED = ["--worker-class=gthread", "--threads=8"]
SYNCHRONOUS = ["--workers=2"]
SERVERS: dict[str, list[str]] = {
    "gunicorn-threads": [PYTHON, "/usr/bin/gunicorn", *THREADED, "--bind={address}", "shop:app"],
    "gunicorn-sync": [PYTHON, "/usr/bin/gunicorn", *SYNCHRONOUS, "--bind={address}", "shop:app"],
    "asyncio": [PYTHON, "{loads}/async_shop.py", "{port}"],
    "node": ["node", "{loads}/shop.js", "{port}"],
}


def under_quota(bed: Bed, cores: float | None) -> tuple[Cgroup | None, Culprit | None]:
    if cores is None:
        return None, None
    cgroup = bed.quota(cores)
    return cgroup, Culprit(words=cgroup.path.name)


def web(
    bed: Bed,
    server: str,
    path: str,
    clients: int = 1,
    pause_ms: float = 0,
    logging_threads: int = 0,
    quota: float | None = None,
    log_pause_ms: float | None = None,
) -> Case:
    """A web server with a backend, and clients that each ask for `path` again after a pause.

    With `log_pause_ms`, its stderr is a pipe whose reader pauses that long after each block.
    """
    backend_port, port = free_port(), free_port()
    backend = bed.python("backend.py", backend_port)
    culprit = None
    if path.startswith("/backend"):
        culprit = Culprit(pids=(backend,), address=f"127.0.0.1:{backend_port}")
    limit, quota_culprit = under_quota(bed, quota)
    log = None
    if log_pause_ms is not None:
        reader, log = bed.pipe()
        shipper = bed.start(PYTHON, bed.ward.loads / "log_shipper.py", log_pause_ms, stdin=reader)
        culprit = reader_culprit(bed, shipper)
    places = {"address": f"127.0.0.1:{port}", "port": port, "loads": bed.ward.loads}
    command = [word.format(**places) for word in SERVERS[server]]
    pid = bed.start(*command, env={"BACKEND_PORT": str(backend_port)}, limit=limit, stderr=log)
    bed.until_listening(backend_port)
    bed.until_listening(port)
    bed.python("web_clients.py", port, path, clients, pause_ms)
    return Case(pid, quota_culprit or culprit, logging_threads)


def reader_culprit(bed: Bed, reader: int) -> Culprit:
    """The `timeout` above a reader holds its pipe too, so it may be named, with its children."""
    return Culprit(pids=(reader, bed.keepers[reader].pid))


def postgresql_session(
    bed: Bed, setup: str, query: str, pause_ms: float, host: str = "127.0.0.1"
) -> tuple[int, int]:
    """Starts a client that repeats `query`. Returns its PID and that of its server process."""
    _, port = bed.ward.postgresql()
    client = bed.python("sql_client.py", host, port, setup, query, pause_ms)
    file = bed.folder / f"backend-of-{client}"
    return client, int(bed.until("it has connected", lambda: file.exists() and file.read_text()))


def postgresql_culprit(bed: Bed, backend: int) -> Culprit:
    postmaster, port = bed.ward.postgresql()
    return Culprit(pids=(backend, postmaster), address=f"127.0.0.1:{port}")


def postgresql_client(bed: Bed, query: str, pause_ms: float) -> Case:
    client, backend = postgresql_session(bed, "SELECT 1", query, pause_ms)
    return Case(client, postgresql_culprit(bed, backend), logging_threads=1)


def postgresql_writer(bed: Bed, synchronous_commit: str) -> Case:
    """The server process of a client that commits one row at a time."""
    setup = f"""CREATE TABLE IF NOT EXISTS orders (n int);
        SET synchronous_commit = {synchronous_commit}"""
    _, backend = postgresql_session(bed, setup, "INSERT INTO orders VALUES (1)", pause_ms=1)
    return Case(backend)


def postgresql_row_lock(bed: Bed, ask_about_client: bool) -> Case:
    """One session wants a row that another has locked and never lets go of."""
    update = "UPDATE stock SET n = n + 1"
    take = f"CREATE TABLE IF NOT EXISTS stock AS SELECT 1 AS n; COMMIT; BEGIN; {update}"
    postgresql_session(bed, take, "SELECT 1", 1000)
    client, backend = postgresql_session(bed, "SELECT 1", update, 0)
    return Case(client, postgresql_culprit(bed, backend)) if ask_about_client else Case(backend)


def redis_server(bed: Bed, *options: str, limit: Cgroup | None = None) -> tuple[int, int]:
    """Returns its PID and port."""
    port = free_port()
    basics = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", "log"]
    pid = bed.start("redis-server", *basics, *options, limit=limit)
    bed.until_listening(port)
    return pid, port


def redis(bed: Bed, command: Sequence[str], pause_ms: float, ask_about_client: bool) -> Case:
    server, port = redis_server(bed)
    client = bed.python("cache_client.py", port, pause_ms, *command)
    if ask_about_client:
        return Case(client, Culprit(pids=(server,), address=f"127.0.0.1:{port}"), logging_threads=1)
    return Case(server)


def jvm(bed: Bed, mode: str, thread: str = "", quota: float | None = None) -> Case:
    """`thread` is the name of the thread or pool that is to blame."""
    limit, culprit = under_quota(bed, quota)
    # The JVM would otherwise choose its collector by the machine's size, and leave a file in /tmp.
    options = ["-Xmx128m", "-XX:+UseParallelGC", "-XX:-UsePerfData"]
    pid = bed.start("java", *options, "-cp", bed.ward.built("Pool.java"), "Pool", mode, limit=limit)
    return Case(pid, Culprit(words=thread) if thread else culprit)


def go(bed: Bed, mode: str, quota: float | None = None) -> Case:
    limit, culprit = under_quota(bed, quota)
    return Case(bed.start(bed.ward.built("workers.go"), mode, limit=limit), culprit)


def numpy(bed: Bed, mode: str, blas_threads: int = 1, processes: int = 1) -> Case:
    # With huge pages, fresh memory would cost few faults.
    env = {"OPENBLAS_NUM_THREADS": str(blas_threads), "NUMPY_MADVISE_HUGEPAGE": "0"}
    return Case(bed.start(PYTHON, bed.ward.loads / "arrays.py", mode, processes, env=env))


def first_stage(bed: Bed, *second_stage: Word) -> Case:
    """The first stage of a pipeline, which has some 6 MB of text a second to write."""
    reader, writer = bed.pipe()
    second = bed.start(*second_stage, stdin=reader, stdout=subprocess.DEVNULL)
    first = bed.start(PYTHON, bed.ward.loads / "exporter.py", bed.work, stdout=writer)
    return Case(first, reader_culprit(bed, second))


def whole_pipeline(bed: Bed) -> Case:
    exporter = f"{PYTHON} {bed.ward.loads}/exporter.py {bed.work}"
    pid = bed.start("sh", "-c", f"{exporter} | tr a-f A-F | gzip -9 | wc -c")
    return Case(pid, Culprit(words="gzip"))


def make(bed: Bed, *prefix: Word, jobs: int = CPUS, neighbours: int = 0, words: str = "") -> Case:
    """A build that `prefix` starts. `words` are what must be said of the cause."""
    bed.neighbours(neighbours)
    pid = bed.start(*prefix, "make", f"-j{jobs}", "-f", bed.ward.loads / "build.mk")
    return Case(pid, Culprit(words=words))


def small(bed: Bed, *arguments: Word) -> Case:
    return Case(bed.start(bed.ward.built("small.c"), *arguments))


def stopped(bed: Bed) -> Case:
    case = small(bed, "timer", 100)
    bed.until_working()
    os.kill(case.target, signal.SIGSTOP)
    return case


def mapped_file(bed: Bed, limit_mebibytes: int) -> Case:
    """Reads all over a file of 32 MiB, under a memory limit."""
    with (bed.folder / "data").open("wb") as file:
        file.write(os.urandom(32 << 20))
        file.flush()
        os.fsync(file.fileno())
        # Pages that we had cached would be charged to us, and not to the patient.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    limit = bed.memory_limit(limit_mebibytes)
    pid = bed.start(bed.ward.built("small.c"), "map", "data", limit=limit)
    return Case(pid, Culprit(words=rf"\b{limit_mebibytes}(\.0+)? ?M"))


def file_lock(bed: Bed, held_file: str) -> Case:
    """Keeps locking `queue.lock`, while another process holds `held_file`."""
    holder = bed.start(bed.ward.built("small.c"), "hold", held_file)
    bed.until_working()
    return Case(small(bed, "lock", "queue.lock").target, Culprit(pids=(holder,)))


def one_way(bed: Bed, mode: str) -> Case:
    """A client whose peer never sends anything."""
    port = free_port()
    bed.python("one_way.py", "collector", port)
    bed.until_listening(port)
    return Case(bed.python("one_way.py", mode, port))
