"""Checks the .deb against real systemd, Docker and Podman. It runs in the guest, as root.

The truth is each cgroup's cpu.stat. The loads are frozen before and after a measurement, so that
truth is exact however slow the guest is.
"""

import os
import re
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from machine import (
    ORDINARY,
    SPIN,
    Cgroup,
    Line,
    Monitor,
    attempt,
    by_target,
    check,
    failures,
    lines_of,
    run,
    until,
)

USERS = {"root": "", "ordinary": ORDINARY}
# The containers have no files but these two, so cpuscope can run there only if it is static.
CONTAINER = "--network none -v /bin/busybox:/bin/busybox -v /usr/bin/cpuscope:/cpuscope"
# A container spins, and measures itself when it gets a signal. That is far cheaper than an `exec`.
GET = "/cpuscope get --cgroup / --format json >/dev/shm/reading 2>&1 &"
SPIN_AND_GET = f"""/bin/busybox sh -c 'trap "{GET}" USR1; while :; do :; done'"""
CPU_TIME = "cpu_seconds_total"


@dataclass
class Load:
    name: str
    quota: float
    cgroup: Cgroup
    # A unit has none.
    container_id: str = ""

    def target(self, user: str) -> str:
        # Only the group `docker` may learn the names of Docker's containers.
        return self.container_id[:12] if (self.name, user) == ("web", "ordinary") else self.name

    def name_in_top(self, user: str) -> str:
        if not self.container_id:
            return f"{self.name}.service"
        if self.target(user) != self.name:
            return f"container {self.container_id[:12]}"
        return f"container {self.name} ({self.container_id[:12]})"

    def option(self, user: str) -> str:
        return f"--{'container' if self.container_id else 'unit'} {self.target(user)}"


def install() -> None:
    run("dpkg --install cpuscope_*.deb")
    state = attempt("systemctl is-enabled cpuscope").stdout.strip()
    check(state == "disabled", "the .deb leaves its unit disabled", state)


def start_loads() -> list[Load]:
    loads = []

    def add(name: str, quota: float, pattern: str, container_id: str = "") -> None:
        cgroup = Cgroup(pattern)
        cgroup.freeze()
        loads.append(Load(name, quota, cgroup, container_id))

    run(f"systemd-run --unit work@1 -p CPUQuota=20% {SPIN}")
    add("work@1", 0.2, "system.slice/*/work@1.service")

    run("install -d /empty && install -d -o ordinary /home/ordinary/empty")
    db = run(f"podman run -d --name db --cpus 0.25 -m 100m {CONTAINER} --rootfs /empty {SPIN}")
    add("db", 0.25, f"machine.slice/libpod-{db}.scope", db)

    run("systemctl start user@1000")
    rootless = f"--name own --cpus 0.3 {CONTAINER} --rootfs /home/ordinary/empty"
    own = run(f"{ORDINARY} podman run -d {rootless} {SPIN_AND_GET}")
    add("own", 0.3, f"user.slice/**/libpod-{own}.scope", own)

    run("tar -c -T /dev/null | docker import - empty")
    docker_run = f"docker run --name web --cpus 0.15 {CONTAINER} empty {SPIN_AND_GET}"
    run(f"systemd-run --unit app {docker_run}")
    scope = Cgroup("system.slice/docker-*.scope")
    until("web runs", lambda: run("docker ps -q"))
    web = scope.directory.stem.removeprefix("docker-")
    add("web", 0.15, f"system.slice/docker-{web}.scope", web)
    return loads


def metrics() -> str:
    return attempt("busybox wget -q -O - http://127.0.0.1:9656/metrics").stdout


def metric(text: str, name: str, target: str) -> float:
    series = re.findall(rf'^cpuscope_{name}{{target="{target}".* (\S+)$', text, re.MULTILINE)
    return sum(map(float, series))


def serve(options: str, settings: str) -> None:
    """Starts the packaged unit, with other targets and with more settings."""
    override = Path("/run/systemd/system/cpuscope.service.d/targets.conf")
    override.parent.mkdir(exist_ok=True)
    command = f"ExecStart=\nExecStart=/usr/bin/cpuscope serve {options}"
    override.write_text(f"[Service]\n{command}\n{settings}\n")
    run("systemctl daemon-reload && systemctl restart cpuscope")


def check_figures(who: str, load: Load, truth_s: float, cpu_s: float, limit: float) -> None:
    check(
        abs(cpu_s - truth_s) <= 0.02 * truth_s and limit == load.quota,
        f"{who}: {load.name} used {cpu_s:.3f} s of {truth_s:.3f} s, with a limit of {limit}",
        f"its quota is {load.quota}",
    )


def check_times_and_limits(loads: list[Load]) -> None:
    def options(user: str) -> str:
        return " ".join(load.option(user) for load in loads)

    serve(options("root"), "SupplementaryGroups=docker")
    watches, tops = {}, {}
    for user, prefix in USERS.items():
        watch = f"{prefix} cpuscope watch --interval 1s {options(user)}"
        watches[user] = Monitor(f"watch as {user}", watch)
        tops[user] = Monitor(f"top as {user}", f"{prefix} cpuscope top --by unit --rows all")

    def catch_up() -> None:
        for user in USERS:
            watches[user].catch_up("work@1")
            tops[user].catch_up("work@1.service")

    until("the unit serves", metrics)
    catch_up()
    before = [load.cgroup.cpu_s() for load in loads]
    for load in loads:
        load.cgroup.thaw()
    until("all have run", lambda: all(it.cgroup.cpu_s() > s + 0.5 for it, s in zip(loads, before)))
    for load in loads:
        load.cgroup.freeze()
    catch_up()
    # The unit reads on a schedule of its own, and the last load to be frozen is the last to settle.
    least_s = 0.98 * (loads[-1].cgroup.cpu_s() - before[-1])
    until("the unit is up to date", lambda: metric(metrics(), CPU_TIME, loads[-1].name) >= least_s)
    served = metrics()
    watched = {user: watches[user].stop() for user in USERS}
    listed = {user: tops[user].stop() for user in USERS}
    run("systemctl stop cpuscope")

    for load, before_s in zip(loads, before):
        truth_s = load.cgroup.cpu_s() - before_s
        cpu_s = metric(served, CPU_TIME, load.name)
        limit = metric(served, "cpu_limit_cores", load.name)
        check_figures("the packaged unit", load, truth_s, cpu_s, limit)
        for user in USERS:
            cpu_s = by_target(watched[user], "summary")[load.target(user)]["cpu_s"]
            limit = by_target(watched[user])[load.target(user)]["limit_cores"]
            check_figures(f"watch as {user}", load, truth_s, cpu_s, limit)
            # A row has only the id of a container until Docker has answered.
            key = load.container_id[:12] or load.name
            rows = [it for it in lines_of(listed[user], "reading") if key in it["target"]]
            cpu_s = sum(it["cpu_s"] for it in rows)
            check_figures(f"top as {user}", load, truth_s, cpu_s, rows[-1]["limit_cores"])
            name = load.name_in_top(user)
            check(rows[-1]["target"] == name, f"top as {user} calls it {name}", rows[-1])
    limit = metric(served, "memory_limit_bytes", "db")
    check(limit == 100 * 2**20, "db has the memory limit that Podman was given", served)


def check_finding(who: str, reading: Line, kind: str, words: str) -> None:
    findings = reading["findings"]
    holds = any(it["kind"] == kind and words in it["text"] for it in findings)
    # No load has a lock, though idle daemons in the same slice sleep on theirs.
    holds = holds and all(it["kind"] != "serial" for it in findings)
    check(holds, f"{who} finds {kind} for {reading['target']}: {words}", findings)


def why(prefix: str, options: str) -> dict[str, Line]:
    return by_target(run(f"{prefix} cpuscope why --window 2s --format json {options}"))


def check_findings(loads: list[Load]) -> None:
    for load in loads:
        load.cgroup.thaw()
    for user, prefix in USERS.items():
        readings = why(prefix, " ".join(load.option(user) for load in loads))
        for load in loads:
            owner = f"container {load.container_id[:12]}" if load.container_id else load.name
            words = f"{load.quota}-CPU quota of {owner}"
            check_finding(f"why as {user}", readings[load.target(user)], "quota", words)
    for load in loads[1:]:
        load.cgroup.freeze()
    reading = why("", "--unit system.slice")["system.slice"]
    check_finding("why as root", reading, "quota", "quota of work@1.service")
    loads[0].cgroup.freeze()

    run("systemd-run --unit hog -p MemoryHigh=10M -p MemoryMax=200M tail /dev/zero")
    run("systemd-run --unit rest --slice idle sleep 1000")
    hog = Cgroup("system.slice/hog.service")
    until("hog is over its limit", lambda: hog.value("memory.events", "high") > 50)
    run(f'systemd-run --unit pinned -p AllowedCPUs=0 sh -c "{SPIN} & {SPIN} & {SPIN}"')
    for user, prefix in USERS.items():
        readings = why(prefix, "--unit hog --unit pinned --unit idle.slice")
        check_finding(f"why as {user}", readings["hog"], "memory", "10 MiB memory limit of hog")
        check_finding(f"why as {user}", readings["pinned"], "cpu", "only 1 of 2 CPUs")
        # Only root can see what root's threads sleep on, and so call them idle.
        kinds = [it["kind"] for it in readings["idle.slice"]["findings"]]
        expected = ["idle"] if user == "root" else []
        check(kinds == expected, f"why as {user} finds {expected} for idle.slice", kinds)
    run("systemctl kill --signal KILL hog pinned")


def read_inside(load: Load) -> Line:
    [pid] = [pid for it in load.cgroup.files("cgroup.procs") for pid in it.read_text().split()]
    os.kill(int(pid), signal.SIGUSR1)
    output = Path("/proc", pid, "root/dev/shm/reading")
    until(f"{load.name} answers", lambda: output.exists() and output.read_text().endswith("\n"))
    [reading] = lines_of(output.read_text(), "reading")
    return reading


def check_inside(loads: list[Load]) -> None:
    for load in loads:
        if load.name not in ["web", "own"]:
            continue
        # Under its small quota, starting a program in the container would take long.
        for file in load.cgroup.files("cpu.max"):
            file.write_text("150000 100000")
        before_s = load.cgroup.cpu_s()
        load.cgroup.thaw()
        reading = read_inside(load)
        load.cgroup.freeze()
        # Its own start is in the cgroup's time, but not in its window, where the load has a CPU.
        holds = 0.5 * reading["window_s"] < reading["cpu_s"] <= load.cgroup.cpu_s() - before_s
        holds = holds and reading["limit_cores"] == 1.5
        check(holds, f"cpuscope runs inside {load.name}, and sees its time and limit", reading)


def check_names(loads: list[Load]) -> None:
    names = ["dbus-org.freedesktop.login1", "work@*", "-.slice", "app"]
    options = " ".join(f"'--unit={name}'" for name in names)
    result = attempt(f"{ORDINARY} cpuscope get --window 100ms --format json {options}")
    readings = by_target(result.stdout)
    check(list(readings) == names, "an alias, a pattern and the root slice are found", result)
    check(readings["work@*"]["limit_cores"] == 0.2, "a slice has its only unit's quota", result)
    advice = "measure web with --container"
    check(advice in result.stderr, "a unit that runs a container points to it", result)

    result = attempt(f"{ORDINARY} cpuscope get --container web")
    holds = result.returncode == 4 and "group docker" in result.stderr
    check(holds, "a name that Docker will not tell is refused, with the remedy", result)

    top = run(f"{ORDINARY} cpuscope top --count 1 --interval 100ms --format json")
    units = {it.get("unit") for it in lines_of(top, "reading")}
    expected = {load.name_in_top("ordinary") for load in loads}
    check(expected <= units, "top says whose each process is", units)


def check_a_unit_that_comes_and_goes() -> None:
    work = "/bin/busybox awk 'BEGIN { while (n++ < 5000); }'"
    unit = f"[Service]\nType=oneshot\nSlice=tick.slice\nExecStart={work}\n"
    Path("/run/systemd/system/tick.service").write_text(unit)
    Path("/run/systemd/system/beat.timer").write_text("[Timer]\nUnit=tick.service\n")
    run("systemctl start tick.slice")
    slice_ = Cgroup("tick.slice")
    watch = Monitor("follow", "cpuscope watch --follow --unit beat.timer --unit tick.slice")
    watch.catch_up("tick.slice")
    # While cpuscope is stopped, each run is sure to fall between two readings.
    watch.process.send_signal(signal.SIGSTOP)
    run("systemctl start tick && systemctl start tick")
    until("tick's cgroup has gone", lambda: not (slice_.directory / "tick.service").exists())
    watch.process.send_signal(signal.SIGCONT)
    watch.catch_up("tick.slice")
    summaries = by_target(watch.stop(), "summary")

    timer, whole = summaries["beat.timer"], summaries["tick.slice"]
    holds = not timer["complete"] and "Slice=" in timer["incomplete_reason"]
    check(holds, "runs between two readings are flagged, with a remedy", timer)
    holds = whole["complete"] and abs(whole["cpu_s"] - slice_.cpu_s()) <= 0.02 * slice_.cpu_s()
    check(holds, "that remedy, a slice, has all their time", (whole, slice_.cpu_s()))
    covered_s = timer["duration_s"] + timer["down_s"]
    holds = abs(covered_s - whole["duration_s"]) < 0.5 * timer["down_s"]
    check(holds, "the summary of a followed unit covers its downtime", summaries)


def check_restarts() -> None:
    run("docker rename web old")
    start = f"docker run -d --name web --cpus 0.15 {CONTAINER} empty {SPIN}"
    run(start)
    watch = Monitor("restarts", "cpuscope watch --follow --container web")
    for command in ["docker restart -t 0 web", f"docker rm -f web && {start}"]:
        watch.catch_up("web")
        run(command)
    watch.catch_up("web")
    run("docker rm -f web")
    output = watch.stop()
    restarts = [it for it in lines_of(output, "event") if it["event"] == "restarted"]
    check(len(restarts) == 2, "a name is followed to a restarted and a new container", restarts)


def check_the_unit_without_docker() -> None:
    serve("--container web --container db", "")
    until("the unit says why", lambda: "group docker" in run("journalctl -u cpuscope"))
    served = metrics()
    holds = metric(served, "target_up", "db") == 1 and 'target_up{target="web"}' not in served
    check(
        holds, "a name that Docker will not tell is neither up nor down, and stops no other", served
    )
    run("dpkg --remove cpuscope")
    check(not metrics(), "removing the .deb stops its unit", "it still serves")


def check_handovers() -> None:
    for client in ["systemd-run --wait", f"docker run --rm {CONTAINER} empty"]:
        result = attempt(f"cpuscope run --format json -- {client} /bin/busybox true")
        [summary] = lines_of(result.stderr, "summary")
        holds = not summary["complete"] and "daemon" in summary["incomplete_reason"]
        check(holds, f"run says that it misses the work of {client.split()[0]}", result)


def check_completion() -> None:
    complete = "_cpuscope_with_units cpuscope wor --unit"
    completed = run(f"bash -c 'source <(cpuscope completions bash); {complete}; echo $COMPREPLY'")
    check(completed == "work@1.service", "Bash completes the names of units", completed)


def main() -> None:
    def stage(name: str) -> None:
        print(f"-- {name}, at {time.monotonic():.0f} s", flush=True)

    stage("starting")
    install()
    loads = start_loads()
    stage("times and limits")
    check_times_and_limits(loads)
    stage("findings")
    check_findings(loads)
    stage("inside containers")
    check_inside(loads)
    stage("names")
    check_names(loads)
    check_a_unit_that_comes_and_goes()
    if "--long" in sys.argv:
        stage("longer cases")
        check_completion()
        check_handovers()
        check_restarts()
        check_the_unit_without_docker()
    stage(f"{len(failures)} failed")
    sys.exit(bool(failures))


main()
