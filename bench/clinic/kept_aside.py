"""The patients that no rule was written against. They show whether the rules carry over.

Do not read this file, or `loads/kept_aside`, while writing rules. A patient that a rule has been
fitted to belongs in `patients.py`, and wants a new one in its place.
"""

import subprocess

from . import programs as start
from .patient import HEALTHY, Case, Culprit, Patient
from .ward import CPUS, PYTHON, Bed


def postgresql_over_socket_file(bed: Bed) -> Case:
    query, host = "SELECT pg_sleep(0.1)", str(bed.ward.folder)
    client, backend = start.postgresql_session(bed, "SELECT 1", query, 20, host)
    postmaster, _ = bed.ward.postgresql()
    return Case(client, Culprit(pids=(backend, postmaster)), logging_threads=1)


def redis_with_log(bed: Bed, appendfsync: str) -> Case:
    options = ["--appendonly", "yes", "--appendfsync", appendfsync]
    server, port = start.redis_server(bed, *options, limit=bed.slow_disk())
    bed.python("cache_client.py", port, 1, "SET", "key", "x" * 500)
    return Case(server)


def redis_subscriber(bed: Bed) -> Case:
    _, port = start.redis_server(bed)
    bed.python("cache_client.py", port, 200, "PUBLISH", "news", "hello")
    return Case(bed.start("redis-cli", "-p", port, "SUBSCRIBE", "news", stdout=subprocess.DEVNULL))


def go_service(bed: Bed, mode: str) -> Case:
    return Case(bed.start(bed.ward.built("kept_aside/service.go"), mode))


def record_lock(bed: Bed) -> Case:
    command = [PYTHON, str(bed.ward.loads / "kept_aside/ledger_writer.py")]
    holder = bed.start(*command, 120)
    bed.until_working()
    return Case(bed.start(*command, 0.01), Culprit(pids=(holder,)))


PATIENTS = [
    Patient(
        "node-fast-backend",
        HEALTHY,
        lambda bed: start.web(bed, "node", "/backend/0", pause_ms=40, logging_threads=1),
    ),
    Patient(
        "node-backend",
        "peer",
        lambda bed: start.web(bed, "node", "/backend/25", pause_ms=5, logging_threads=1),
    ),
    Patient(
        "node-quota",
        "quota",
        lambda bed: start.web(bed, "node", "/compute/10", clients=3, quota=0.4),
    ),
    Patient(
        "node-log-pipe",
        "output",
        lambda bed: start.web(bed, "node", "/log/1", clients=2, log_pause_ms=40),
    ),
    Patient(
        "gunicorn-threads-log-pipe",
        "output",
        lambda bed: start.web(bed, "gunicorn-threads", "/log/1", clients=4, log_pause_ms=40),
    ),
    Patient(
        "gunicorn-threads-light",
        HEALTHY,
        lambda bed: start.web(bed, "gunicorn-threads", "/compute/3", clients=8, pause_ms=60),
    ),
    Patient("postgres-client-socket-file", "peer", postgresql_over_socket_file),
    Patient(
        "redis-client",
        HEALTHY,
        lambda bed: start.redis(bed, ["GET", "key"], pause_ms=10, ask_about_client=True),
    ),
    Patient(
        "redis-client-slow-script",
        "peer",
        lambda bed: start.redis(
            bed, ["EVAL", "for n = 1, 2000000 do end", "0"], pause_ms=2, ask_about_client=True
        ),
    ),
    Patient("redis-log", HEALTHY, lambda bed: redis_with_log(bed, "no")),
    Patient("redis-fsync", "disk", lambda bed: redis_with_log(bed, "always")),
    Patient("redis-subscriber", HEALTHY, redis_subscriber),
    Patient("jvm-bursts", HEALTHY, lambda bed: start.jvm(bed, "bursts", quota=CPUS + 1)),
    Patient("jvm-bursts-quota", "quota", lambda bed: start.jvm(bed, "bursts", quota=0.4)),
    Patient("go-parallel", HEALTHY, lambda bed: go_service(bed, "parallel")),
    Patient("go-mutex", "serial", lambda bed: go_service(bed, "mutex")),
    Patient("go-garbage", "busy", lambda bed: go_service(bed, "garbage")),
    Patient("record-lock-held", "lock", record_lock),
]
