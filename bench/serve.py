#!/usr/bin/env python3
"""What `cpuscope serve` costs against process-exporter, for the same processes in the same run.

Usage: bench/serve.py target/release/cpuscope [--scrape-interval S] [--scrapes N] [--busy N]

Both servers watch 100 processes by name, with their default settings, and are scraped on loopback
as Prometheus does it. One figure is the CPU that answering takes. The other is all that a server uses
from one scrape to the next, so cpuscope's includes its sampling. Linux only; needs Debian's
prometheus-process-exporter.
"""

import argparse
import ctypes
import gzip
import http.client
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

TARGETS = 100
PEER = "prometheus-process-exporter"
# Wakes twice a second, so every reading finds that it has run, and ends when its input does.
WAKEFUL = "while read -r -t 0.5; (( $? > 128 )); do :; done"
ASLEEP = "read -r"


@dataclass
class Server:
    title: str
    pid: int
    connection: http.client.HTTPConnection
    # Matches once for each target that the server has found.
    found: str

    def scrape(self) -> str:
        self.connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
        response = self.connection.getresponse()
        body = response.read()
        return (
            gzip.decompress(body) if response.getheader("Content-Encoding") == "gzip" else body
        ).decode()

    def sees_all(self) -> bool:
        return len(re.findall(self.found, self.scrape(), re.MULTILINE)) == TARGETS

    def await_targets(self) -> None:
        for _ in range(300):
            try:
                if self.sees_all():
                    return
            except ConnectionError:
                self.connection.close()
            time.sleep(0.1)
        sys.exit(f"{self.title} did not find its targets")

    def cpu_seconds(self) -> float:
        """From the kernel's clock for the process, which counts nanoseconds and every thread."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)) != 0:
            sys.exit(f"{self.title} has exited")
        return time.clock_gettime(clock.value)

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def start(stack: ExitStack, command: list[str]) -> int:
    child = stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    )
    stack.callback(child.kill)
    return child.pid


def start_targets(stack: ExitStack, busy: int) -> list[str]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    names = [f"b{os.getpid()}-{index}" for index in range(TARGETS)]
    for index, name in enumerate(names):
        (folder / name).symlink_to("/bin/bash")
        start(stack, [str(folder / name), "-c", WAKEFUL if index < busy else ASLEEP])
    return names


def start_server(stack: ExitStack, title: str, command: list[str], found: str) -> Server:
    """The address to listen on is added to `command`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    pid = start(stack, [*command, f"127.0.0.1:{port}"])
    server = Server(title, pid, http.client.HTTPConnection("127.0.0.1", port, timeout=30), found)
    server.await_targets()
    return server


def cpu_per_scrape(servers: list[Server], interval: float, scrapes: int) -> list[float]:
    began, before = time.monotonic(), [server.cpu_seconds() for server in servers]
    for scrape in range(scrapes):
        time.sleep(max(0.0, began + (scrape + 0.5) * interval - time.monotonic()))
        for server in servers:
            if not server.sees_all():
                sys.exit(f"{server.title} lost a target")
    time.sleep(max(0.0, began + scrapes * interval - time.monotonic()))
    return [(server.cpu_seconds() - earlier) / scrapes for server, earlier in zip(servers, before)]


def cpu_to_answer(server: Server) -> float:
    """Of scrapes that come back to back, so that next to no sampling falls between them."""
    scrapes, before = 20, server.cpu_seconds()
    for _ in range(scrapes):
        server.scrape()
    return (server.cpu_seconds() - before) / scrapes


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path, help="a release build of cpuscope")
    parser.add_argument(
        "--scrape-interval", type=float, default=15, help="in seconds (default: 15)"
    )
    parser.add_argument("--scrapes", type=int, default=4, help="default: 4")
    parser.add_argument(
        "--busy",
        type=int,
        default=10,
        help="targets that run between any two readings (default: 10)",
    )
    args = parser.parse_args()
    if shutil.which(PEER) is None:
        sys.exit(f"{PEER} is not installed")

    with ExitStack() as stack:
        names = start_targets(stack, args.busy)
        peer = [PEER, "-procnames", ",".join(names), "-web.listen-address"]
        servers = [
            start_server(
                stack, "process-exporter", peer, r"^namedprocess_namegroup_num_procs\{.*\} 1$"
            )
        ]
        for seconds in dict.fromkeys([1, 5, args.scrape_interval]):
            if seconds <= args.scrape_interval:
                command = [
                    str(args.binary.resolve()),
                    "serve",
                    *names,
                    "--interval",
                    f"{seconds:g}",
                    "--listen",
                ]
                title = f"cpuscope, sampling every {seconds:g} s" + (
                    " (the default)" if seconds == 1 else ""
                )
                servers.append(start_server(stack, title, command, r"^cpuscope_target_up\{.*\} 1$"))
        # Start-up is not part of a scrape.
        time.sleep(2)
        costs = cpu_per_scrape(servers, args.scrape_interval, args.scrapes)

        processes = sum(entry.isdigit() for entry in os.listdir("/proc"))
        print(
            f"{TARGETS} targets by name, {args.busy} of them awake, among {processes} processes; "
            f"{args.scrapes} scrapes, {args.scrape_interval:g} s apart.\n"
        )
        answers = [cpu_to_answer(server) for server in servers]
        print("| server | answering a scrape | from one scrape to the next | peak memory |")
        print("| --- | --- | --- | --- |")
        for server, answer, cost in zip(servers, answers, costs):
            print(
                f"| {server.title} | {answer * 1e3:.2f} ms ({answer / answers[0]:.3f}) "
                f"| {cost * 1e3:.1f} ms ({cost / costs[0]:.2f}) | {server.peak_mb():.1f} MB |"
            )


if __name__ == "__main__":
    main()
