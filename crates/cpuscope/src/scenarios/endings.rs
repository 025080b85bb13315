//! A launched tree whose processes exit in random order. Their times are about as small as what the
//! rounding of a `cutime` hides, so it is often unclear who reaped whom.

use super::programs::{MAKE, launch, machine};
use crate::sys::fake::World;
use crate::testing::{cpu, ms, seeded};
use crate::{Launcher, Usage};
use proptest::prelude::*;
use proptest::sample::Index;
use std::time::Duration;

/// The parent of a new process, and the milliseconds of user and system time that it uses.
fn birth() -> impl Strategy<Value = (Index, u64, u64)> {
    (any::<Index>(), 0u64..13, 0u64..13)
}

/// Which process exits next, what it uses before that, and whether a reading follows.
fn exit() -> impl Strategy<Value = (Index, u64, bool)> {
    (any::<Index>(), 0u64..3, prop::bool::weighted(0.2))
}

fn end(world: &mut World, pid: u32) {
    // The monitor does its own reaping.
    if world.get(pid).info.parent == world.monitor {
        world.exit(pid);
    } else {
        world.exit_and_reap(pid);
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_launched_tree_ends_exact_in_whatever_order_its_processes_exit(
        births in prop::collection::vec(birth(), 11),
        exits in prop::collection::vec(exit(), 12),
    ) {
        let machine = machine();
        let mut counter = launch(&machine, Launcher::new().wait_all(true));
        let mut running = vec![MAKE];
        for (parent, user, system) in births {
            let mut world = machine.world();
            let child = world.fork(*parent.get(&running));
            world.burn(child, cpu(user, system));
            running.push(child);
        }
        let mut readings = vec![machine.read_after(ms(1000), &mut counter).unwrap()];
        for (which, last_stretch, is_read) in exits {
            let pid = running.remove(which.index(running.len()));
            machine.world().burn(pid, cpu(last_stretch, 0));
            end(&mut machine.world(), pid);
            if is_read || running.is_empty() {
                readings.push(machine.read_after(ms(1000), &mut counter).unwrap());
            }
        }
        assert_eq!(readings.iter().map(Usage::cpu_time).sum::<Duration>(), machine.world().truth);
        assert!(readings.iter().all(Usage::is_complete));
    }
}
