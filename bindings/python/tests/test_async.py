"""`async for`, which must neither block the loop nor lose a reading."""

import asyncio
import sys

import pytest

import cpuscope

SLACK = 0.07 if sys.platform == "win32" else 0.015


def test_it_ends_with_the_target_long_before_the_next_deadline(load):
    async def read_all(counter):
        return [usage async for usage in counter]

    with cpuscope.Counter(load.pid, interval=600) as counter:
        used = load.run("burn 0.1")
        load.send("exit 0.2")
        [usage] = asyncio.run(asyncio.wait_for(read_all(counter), 60))
    assert usage.is_final
    assert used - SLACK <= usage.cpu_time <= used + SLACK + 0.04


def test_cancelling_takes_one_turn_of_the_loop_and_loses_no_time(load):
    async def cancel_and_go_on(counter):
        waiting = asyncio.create_task(counter.__anext__())
        await asyncio.sleep(0)
        waiting.cancel()
        await asyncio.sleep(0)
        assert waiting.cancelled()
        return await counter.__anext__()

    with cpuscope.Counter(load.pid, tree=True, interval=0.3) as counter:
        used = load.run("burn 0.05")
        usage = asyncio.run(cancel_and_go_on(counter))
    assert usage.cpu_time == pytest.approx(used, abs=SLACK + 0.04)
    assert usage.elapsed > 0.29


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_states_are_sampled_between_readings(load):
    async def first(counter):
        return await counter.__anext__()

    with cpuscope.Counter(load.pid, why=True, interval=0.5) as counter:
        assert asyncio.run(first(counter)).blocked.state_samples > 2


def test_closing_ends_the_wait(load):
    async def close_meanwhile(counter):
        asyncio.get_running_loop().call_later(0.02, counter.close)
        await asyncio.wait_for(counter.__anext__(), 60)

    with pytest.raises(cpuscope.InvalidInputError, match="closed"):
        asyncio.run(close_meanwhile(cpuscope.Counter(load.pid, interval=600)))
