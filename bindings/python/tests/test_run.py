"""`run()` as its host meets it: streams, signals, threads and failures."""

import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import cpuscope

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def shell(script, **options):
    return cpuscope.run(["/bin/sh", "-c", script], **options)


def test_the_command_gets_its_input_folder_and_exactly_its_environment(tmp_path):
    done = shell("cat; pwd >&2; exit 3", input="é\n", capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (3, "é\n", f"{tmp_path}\n")
    done = cpuscope.run(["/usr/bin/env"], env={"A": os.fsdecode(b"\xff")}, capture_output=True)
    assert done.stdout == b"A=\xff\n"


def test_the_command_starts_as_under_subprocess():
    # This shows signals 1 to 28. glibc's `posix_spawn` leaves its own two, 32 and 33, ignored.
    signals = ["sed", "-En", r"s/^(Sig[IB]).*(.{7})$/\1 \2/p", "/proc/self/status"]
    for command in (signals, ["ls", "/proc/self/fd"], ["env"]):
        theirs = subprocess.check_output(command)
        ours = cpuscope.run(command, capture_output=True).stdout
        assert sorted(ours.splitlines()) == sorted(theirs.splitlines())


def test_statuses_and_bad_arguments():
    assert shell("kill -TERM $$").returncode == -signal.SIGTERM
    with pytest.raises(subprocess.CalledProcessError, match="status 4"):
        shell("exit 4", check=True)
    with pytest.raises(cpuscope.Error, match="no-such-daemon"):
        cpuscope.run(["true"], also=["no-such-daemon"])
    with pytest.raises(cpuscope.InvalidInputError, match="breakdown"):
        cpuscope.run(["true"], by="colour")
    with pytest.raises(TypeError, match="no shell"):
        cpuscope.run("make -j8")
    with pytest.raises(cpuscope.InvalidInputError):
        cpuscope.run([])


@pytest.mark.parametrize(
    "command, options",
    [
        (["no-such-program"], {}),
        (["true"], {"env": {"PATH": "/no/such/folder"}}),
        (["true"], {"cwd": "/no/such/folder"}),
        (["/etc/passwd"], {}),
        (["/etc/passwd/inside"], {}),
        (["./garbage"], {}),
        (["true", "\0"], {}),
        (["sh", "-c", "echo out; echo err >&2; exit 4"], {"check": True, "capture_output": True}),
    ],
)
def test_it_raises_what_subprocess_would(command, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "garbage").write_bytes(b"\0\1")
    (tmp_path / "garbage").chmod(0o755)

    def failure(module):
        with pytest.raises((OSError, ValueError, subprocess.SubprocessError)) as caught:
            module.run(command, **options)
        return pickle.loads(pickle.dumps(caught.value))

    ours, theirs = failure(cpuscope), failure(subprocess)
    assert isinstance(ours, type(theirs)) and str(ours) == str(theirs)
    for name in ("errno", "filename", "returncode", "stdout", "stderr"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    assert isinstance(ours, cpuscope.Error) or options.keys() & {"cwd", "check"}


def test_it_needs_no_temporary_folder_interpreter_or_standard_stream():
    script = """
import os, sys, tempfile, cpuscope
sys.executable = tempfile.tempdir = os.environ["PATH"] = "/no/such/place"
os.close(0)
os.close(1)
sys.exit(cpuscope.run(["/bin/sh", "-c", "read n; exit $n"], input=b"7\\n").returncode)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 7


def test_a_reply_may_be_longer_than_a_pipe_holds():
    script = f"for n in $(seq 12); do sh -c 'sleep 0.5; true' {'x' * 7000} & done; wait"
    done = shell(script, commands=True, timeout=60)
    assert len(pickle.dumps(done.usage)) > 65536


def test_a_launcher_that_is_killed_is_an_error_and_not_a_number():
    with pytest.raises(cpuscope.Error, match="no result"):
        shell("kill -KILL $PPID")


@pytest.mark.parametrize(
    "trouble",
    [
        'trap "" TERM INT',
        "kill -STOP $PPID",
        "kill -STOP $$",
        # Without descriptors, the launcher can take no reading.
        "prlimit --pid $PPID --nofile=0",
    ],
)
def test_a_timeout_kills_the_command(trouble):
    with pytest.raises(subprocess.TimeoutExpired, match="sleep 60") as caught:
        shell(f"echo $$; {trouble}; exec sleep 60", capture_output=True, timeout=1)
    assert not os.path.exists(f"/proc/{int(caught.value.stdout)}")


def test_a_timeout_that_ends_before_the_command_starts_kills_it_too():
    reader, writer = os.pipe()
    with open(reader, "rb") as output:
        with open(writer, "wb"), pytest.raises(subprocess.TimeoutExpired):
            shell("sleep 1; echo alive", stdout=writer, timeout=0)
        assert output.read() == b""


@pytest.mark.parametrize("send", [os.kill, getattr(os, "killpg", None)])
def test_ctrl_c_reaches_the_host_and_leaves_no_command(send):
    script = """
import signal, cpuscope
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    cpuscope.run(["sh", "-c", "echo $$; exec sleep 60"])
except KeyboardInterrupt:
    print("interrupted")
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True, **pipes) as host:
        command = int(host.stdout.readline())
        send(host.pid, signal.SIGINT)
        assert host.communicate(timeout=30) == (b"interrupted\n", b"")
    assert not os.path.exists(f"/proc/{command}")


def test_a_signal_that_the_host_and_the_command_survive_changes_nothing():
    script = """
import signal, cpuscope
signal.signal(signal.SIGTERM, lambda *_: print("host"))
print(cpuscope.run(["sh", "-c", "trap 'exit 5' TERM; kill -TERM 0; sleep 60"]).returncode)
"""
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, start_new_session=True, timeout=30) == b"host\n5\n"


def test_threads_may_run_commands_at_once_and_keep_their_own_children(built):
    def measured(milliseconds):
        return cpuscope.run([built / "workload", "burn", milliseconds, "sleep", "200"])

    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(measured, milliseconds) for milliseconds in ("50", "200")]
        time.sleep(0.1)
        with subprocess.Popen([built / "workload", "burn", "100", "exit", "9"]) as bystander:
            times = [run.result().usage.cpu_time for run in runs]
    assert times == pytest.approx([0.05, 0.2], abs=0.03)
    assert bystander.returncode == 9


def test_an_orphan_is_counted_and_commands_are_kept(built):
    steps = "daemon [ burn 100 ] hold 64 sleep 150".split()
    done = cpuscope.run([built / "workload", *steps], wait_all=True, commands=True)
    assert done.usage.cpu_time >= 0.1
    assert done.usage.is_complete
    assert done.usage.peak_rss_bytes >= 64_000_000
    assert steps in [run.command[1:] for run in done.usage.ended_runs if run.command]
    assert all(run.unseen_children_time >= 0 for run in done.usage.ended_runs)
    assert any(run.waiting_time is not None for run in done.usage.ended_runs)


def test_the_work_that_a_command_hands_to_a_daemon_can_be_added(load):
    pipes = {"stdout": load.process.stdin, "stdin": load.process.stdout}
    done = shell("echo burn 0.15; read answer", also=[load.pid], **pipes)
    assert done.usage.rows[0].name == "load.py"
    assert done.usage.cpu_time == pytest.approx(0.15, abs=0.03)
