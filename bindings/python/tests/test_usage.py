"""A reading as a value."""

import os
import pickle
import sys

import pytest

import cpuscope

PARTS = (cpuscope.Row, cpuscope.Blocked, cpuscope.Finding, cpuscope.Who, cpuscope.Pool)


def plain(value):
    """Reads every attribute that is declared, at every depth."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if not isinstance(value, (cpuscope.Usage, cpuscope.ProgramRun, *PARTS)):
        return value
    assert repr(value).startswith(f"<cpuscope.{type(value).__name__} ")
    return {name: plain(getattr(value, name)) for name in type(value).__annotations__}


def test_every_attribute_is_there_and_survives_pickling():
    spin = "import time\nwhile time.process_time() < 1: pass"
    done = cpuscope.run([sys.executable, "-c", spin], why=True, commands=True)
    machine = cpuscope.measure(every_process=True, window=0.1)
    assert done.usage.rows and done.usage.ended_runs and machine.each_process
    for usage in (done.usage, machine):
        copy = pickle.loads(pickle.dumps(usage))
        assert (plain(copy), copy.as_dict()) == (plain(usage), usage.as_dict())
    assert set(done.usage._attributes) - set(cpuscope.Usage.__annotations__) == {"_json"}


def test_it_prints_its_cpu_time_and_cannot_be_changed():
    usage = cpuscope.measure(os.getpid(), 0.05)
    assert f"cpu_time={usage.cpu_time:.6f}" in str(usage)
    with pytest.raises(AttributeError):
        usage.cpu_time = 0
