//! Threads grouped by name.

use crate::support::*;
use crate::{row, turn};
use cpuscope::{By, Counter};
use workload::Load;

#[test]
fn a_pool_has_the_time_and_the_count_of_its_threads() {
    let _turn = turn();
    let mut load = Load::start();
    let mut counter = eager(Counter::builder(load.pid()).by(By::Pool).why(true));
    let names = ["exec-9", "exec-10", "exec-11", "a-name-that-is-too-long-1"];
    for name in names {
        load.run(&format!("thread {name} [ burn 60 report sleep 60000 ]"));
        load.next_report();
    }
    let usage = read(&mut counter);
    let pool = row(&usage, "exec-*");
    assert_eq!(
        (pool.count(), pool.started(), pool.pid(), pool.tid()),
        (Some(3), Some(3), None, None)
    );
    let slack = tolerance(&usage) * 3;
    assert!(pool.cpu_time().abs_diff(ms(180)) < ms(30) + slack, "{usage:#?}");
    assert_eq!(pool.blocked().unwrap().threads(), 3);
    let long =
        if cfg!(target_os = "linux") { "a-name-that-is-…" } else { "a-name-that-is-too-long-*" };
    assert_eq!(row(&usage, long).count(), Some(1));
}
