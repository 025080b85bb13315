//! The public types on the fake backend, where time and processes are under the test's control.

mod births;
mod endings;
mod histories;
mod macos;
mod memory;
mod one_process;
mod programs;
mod sets;
mod threads;
mod totals;
mod trees;
mod windows;

use crate::meter::Host;
use crate::sys::fake::{Fake, World};
use crate::{Counter, CounterBuilder, Error, Usage};
use std::sync::MutexGuard;
use std::time::Duration;

struct Machine {
    fake: Fake,
    host: Host,
}

impl Machine {
    fn new() -> Machine {
        let fake = Fake::new();
        Machine { host: Host::new(Box::leak(Box::new(fake.clone()))), fake }
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.fake.world()
    }

    fn build(&self, builder: CounterBuilder) -> Result<Counter, Error> {
        builder.build_on(&self.host)
    }

    /// Lets `time` pass, then takes a fresh reading.
    fn read_after(&self, time: Duration, counter: &mut Counter) -> Result<Usage, Error> {
        self.world().pass(time);
        counter.usage().map(Option::unwrap)
    }

    /// Has `action` happen `delay` from now, while a counter waits.
    fn later(&self, delay: Duration, action: impl FnOnce(&mut World) + Send + 'static) {
        let mut world = self.world();
        let at = world.now + delay;
        world.timeline.push_back((at, Box::new(action)));
    }
}

/// CPU time in whole milliseconds, which leaves out the moments that forks and exits take.
fn millis(usage: &Usage) -> u128 {
    (usage.cpu_time().as_micros() + 500) / 1000
}

/// Forks a child that exits at once, and leaves behind a daemon that keeps `cores` busy.
fn double_fork(world: &mut World, parent: u32, cores: u32) -> u32 {
    let middle = world.fork(parent);
    let daemon = world.spawn(middle, "daemon", cores);
    world.get(daemon).info.session = daemon;
    world.exit_and_reap(middle);
    daemon
}
