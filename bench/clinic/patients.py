"""The patients that the rules were written against. Each group begins with its healthy twin."""

import os

from . import programs as start
from .patient import HEALTHY, HIDDEN, Patient
from .ward import CPUS

THREADS, SYNC = "gunicorn-threads", "gunicorn-sync"
FIRST_CPU = min(os.sched_getaffinity(0))
SLOW_SCRIPT = ["EVAL", "for n = 1, 3000000 do end", "0"]

PATIENTS = [
    Patient(
        "gunicorn-threads",
        HEALTHY,
        lambda bed: start.web(
            bed, THREADS, "/backend/0", clients=8, pause_ms=80, logging_threads=8
        ),
        short=True,
    ),
    Patient(
        "gunicorn-threads-backend",
        "peer",
        lambda bed: start.web(bed, THREADS, "/backend/40", clients=12, logging_threads=8),
        short=True,
    ),
    Patient(
        "gunicorn-threads-parallel",
        HEALTHY,
        lambda bed: start.web(bed, THREADS, "/hash/20", clients=8),
    ),
    Patient(
        "gunicorn-threads-gil",
        "serial",
        lambda bed: start.web(bed, THREADS, "/compute/20", clients=8),
    ),
    Patient(
        "gunicorn-threads-mutex",
        "serial",
        lambda bed: start.web(bed, THREADS, "/locked-hash/20", clients=8),
    ),
    Patient(
        "gunicorn-sync",
        HEALTHY,
        lambda bed: start.web(
            bed, SYNC, "/log/1", clients=2, pause_ms=30, quota=CPUS, log_pause_ms=0
        ),
        short=True,
    ),
    Patient(
        "gunicorn-sync-backend",
        "peer",
        lambda bed: start.web(bed, SYNC, "/backend/40", clients=8, logging_threads=2),
        short=True,
    ),
    Patient(
        "gunicorn-sync-quota",
        "quota",
        lambda bed: start.web(bed, SYNC, "/compute/10", clients=4, quota=0.3),
        short=True,
    ),
    Patient(
        "gunicorn-sync-log-pipe",
        "output",
        lambda bed: start.web(bed, SYNC, "/log/1", clients=2, log_pause_ms=50),
        short=True,
    ),
    Patient(
        "asyncio",
        HEALTHY,
        lambda bed: start.web(bed, "asyncio", "/backend/0", pause_ms=20, logging_threads=1),
        short=True,
    ),
    Patient(
        "asyncio-backend",
        "peer",
        lambda bed: start.web(bed, "asyncio", "/backend/40", pause_ms=10, logging_threads=1),
        short=True,
    ),
    Patient(
        "asyncio-blocked-loop",
        "busy",
        lambda bed: start.web(bed, "asyncio", "/compute/30", clients=4),
    ),
    Patient(
        "node", HEALTHY, lambda bed: start.web(bed, "node", "/compute/1", clients=2, pause_ms=40)
    ),
    Patient(
        "node-blocked-loop", "busy", lambda bed: start.web(bed, "node", "/compute/30", clients=4)
    ),
    Patient(
        "postgres-client",
        HEALTHY,
        lambda bed: start.postgresql_client(bed, "SELECT 1", pause_ms=20),
        short=True,
    ),
    Patient(
        "postgres-client-slow-queries",
        "peer",
        lambda bed: start.postgresql_client(bed, "SELECT pg_sleep(0.02)", pause_ms=0),
        short=True,
    ),
    Patient(
        "postgres-client-row-lock",
        "peer",
        lambda bed: start.postgresql_row_lock(bed, ask_about_client=True),
    ),
    Patient(
        "postgres",
        HEALTHY,
        lambda bed: start.postgresql_writer(bed, synchronous_commit="off"),
    ),
    Patient(
        "postgres-fsync",
        "disk",
        lambda bed: start.postgresql_writer(bed, synchronous_commit="on"),
    ),
    Patient(
        "postgres-row-lock",
        HIDDEN,
        lambda bed: start.postgresql_row_lock(bed, ask_about_client=False),
        short=True,
    ),
    Patient(
        "redis",
        HEALTHY,
        lambda bed: start.redis(bed, ["INCR", "visits"], pause_ms=20, ask_about_client=False),
    ),
    Patient(
        "redis-slow-script",
        "busy",
        lambda bed: start.redis(bed, SLOW_SCRIPT, pause_ms=0, ask_about_client=False),
    ),
    Patient("jvm-parallel", HEALTHY, lambda bed: start.jvm(bed, "parallel")),
    Patient("jvm-timed-sleeps", HEALTHY, lambda bed: start.jvm(bed, "sleeps"), short=True),
    Patient(
        "jvm-synchronized", "serial", lambda bed: start.jvm(bed, "synchronized", thread="worker")
    ),
    Patient("jvm-garbage", "busy", lambda bed: start.jvm(bed, "garbage", thread="GC Thread")),
    Patient("go-timed-sleeps", HEALTHY, lambda bed: start.go(bed, "sleeps"), short=True),
    Patient("go-bursts", HEALTHY, lambda bed: start.go(bed, "bursts", quota=CPUS + 1), short=True),
    Patient("go-bursts-quota", "quota", lambda bed: start.go(bed, "bursts", quota=0.4)),
    Patient("numpy-pool", HEALTHY, lambda bed: start.numpy(bed, "multiply", processes=CPUS)),
    Patient(
        "numpy-pool-blas-threads",
        "cpu",
        lambda bed: start.numpy(bed, "multiply", processes=CPUS, blas_threads=CPUS),
        short=True,
    ),
    Patient("numpy-arrays", HEALTHY, lambda bed: start.numpy(bed, "reuse")),
    Patient("numpy-arrays-page-faults", "kernel", lambda bed: start.numpy(bed, "allocate")),
    Patient("pipeline", HEALTHY, lambda bed: start.first_stage(bed, "cat")),
    Patient(
        "pipeline-first-stage",
        "output",
        lambda bed: start.first_stage(bed, "gzip", "-9"),
        short=True,
    ),
    Patient("pipeline-slow-stage", "busy", start.whole_pipeline),
    Patient("make", HEALTHY, start.make, short=True),
    Patient(
        "make-affinity",
        "cpu",
        lambda bed: start.make(
            bed, "taskset", "-c", FIRST_CPU, jobs=4, words="affinity|pinned|taskset"
        ),
        short=True,
    ),
    Patient(
        "make-nice",
        "cpu",
        lambda bed: start.make(bed, "nice", "-n", 10, neighbours=CPUS, words="nice|priority"),
    ),
    Patient("make-neighbour", "cpu", lambda bed: start.make(bed, neighbours=2 * CPUS, words="hog")),
    Patient("timer", HEALTHY, lambda bed: start.small(bed, "timer", 250)),
    Patient("timer-1ms", "wakeups", lambda bed: start.small(bed, "timer", 1)),
    Patient("timer-stopped", "stopped", start.stopped, short=True),
    Patient("sched-yield", "kernel", lambda bed: start.small(bed, "yield")),
    Patient(
        "mapped-file", HEALTHY, lambda bed: start.mapped_file(bed, limit_mebibytes=256), short=True
    ),
    Patient(
        "mapped-file-memory-limit",
        "memory",
        lambda bed: start.mapped_file(bed, limit_mebibytes=8),
        short=True,
    ),
    Patient("file-lock", HEALTHY, lambda bed: start.file_lock(bed, "other.lock"), short=True),
    Patient("file-lock-held", "lock", lambda bed: start.file_lock(bed, "queue.lock"), short=True),
    Patient("logger", HEALTHY, lambda bed: start.one_way(bed, "logger"), short=True),
    Patient("subscriber", HEALTHY, lambda bed: start.one_way(bed, "subscriber"), short=True),
]
