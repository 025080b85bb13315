"""The marker `cpu_budget` and the option `--cpu-durations`. No other test is measured."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Generator
from typing import Any

import pytest

from ._measuring import measuring
from ._usage import Usage

# pytest loads this file for every project that has cpuscope installed, so it uses no recent API.
Wrapper = Generator[None, Any, None]
_usages: dict[pytest.Item, Usage] = {}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("terminal reporting").addoption(
        "--cpu-durations",
        type=int,
        metavar="N",
        help="Show the N tests that used the most CPU, with their subprocesses (N=0 for all)",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "cpu_budget(seconds): fail if the test and its subprocesses use more CPU time"
    )
    if (config.getoption("cpu_durations") or 0) < 0:
        raise pytest.UsageError("--cpu-durations takes a number of tests, or 0 for all")


def pytest_runtest_setup(item: pytest.Item) -> None:
    """A bad marker is an error before the test runs."""
    _budget(item)


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Wrapper:
    if _budget(item) is None and item.config.getoption("cpu_durations") is None:
        yield
        return
    with measuring(tree=True) as block:
        yield
    _usages[item] = block.usage


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_makereport(item: pytest.Item, call: Any) -> Wrapper:
    usage = _usages.pop(item, None)
    # A test's own failure matters more. That of a `unittest` test replaces ours during the yield.
    if usage is not None and call.excinfo is None:
        call.excinfo = call.from_call(lambda: _hold_to_budget(item, usage), "call").excinfo
    outcome = yield
    if usage is not None:
        # Under xdist, the attributes of a report travel from the worker with it.
        report = outcome.get_result()
        report.cpu_time, report.is_cpu_time_complete = usage.cpu_time, usage.is_complete


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    count = config.getoption("cpu_durations")
    if count is None:
        return
    reports = []
    for reports_of_outcome in terminalreporter.stats.values():
        reports += [report for report in reports_of_outcome if hasattr(report, "cpu_time")]
    reports.sort(key=lambda report: report.cpu_time, reverse=True)
    terminalreporter.write_sep("=", "most CPU time, with subprocesses")
    for report in reports[: count or None]:
        lower_bound = "" if report.is_cpu_time_complete else " (at least)"
        terminalreporter.write_line(f"{report.cpu_time:7.3f}s {report.nodeid}{lower_bound}")


def _budget(item: pytest.Item) -> float | None:
    marker = item.get_closest_marker("cpu_budget")
    if marker is None:
        return None
    given = [*marker.args, *marker.kwargs.values()]
    if len(given) != 1 or not isinstance(given[0], (int, float)) or not given[0] > 0:
        pytest.fail("cpu_budget takes a positive number of seconds, such as 0.5", pytrace=False)
    return float(given[0])


def _hold_to_budget(item: pytest.Item, usage: Usage) -> None:
    budget = _budget(item)
    if budget is None:
        return
    used = f"used {usage.cpu_time:.3f} s of CPU"
    if usage.cpu_time > budget:
        pytest.fail(f"{used}, over its budget of {budget:g} s", pytrace=False)
    if not usage.is_complete:
        doubt = f"{used} or more, so may be over its budget: {usage.incomplete_reason}"
        if sys.platform == "linux":
            pytest.fail(doubt, pytrace=False)
        # Other systems lose a little of nearly every subprocess, so no such test could ever pass.
        warnings.warn(pytest.PytestWarning(doubt), stacklevel=1)
