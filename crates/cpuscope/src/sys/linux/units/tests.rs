use super::*;
use crate::testing::ms;

/// A version 2 hierarchy in a temporary directory.
struct Fixture(tempfile::TempDir);

impl Fixture {
    fn write(&self, cgroup: &str, file: &str, text: &str) {
        fs::create_dir_all(self.0.path().join(cgroup)).unwrap();
        fs::write(self.0.path().join(cgroup).join(file), text).unwrap();
    }

    fn account(&self, cgroup: &str, used_ms: u64, throttled_ms: u64) {
        let stat = format!(
            "usage_usec {used_ms}000\nuser_usec 1\nsystem_usec 0\nthrottled_usec {throttled_ms}000\n"
        );
        self.write(cgroup, "cpu.stat", &stat);
        self.write(cgroup, "cgroup.procs", "");
    }

    /// The tree below `a.slice`, with these times as its baseline.
    fn open(times: &[(&str, u64)]) -> (Fixture, UnitTree) {
        let fixture = Fixture(tempfile::tempdir().unwrap());
        for (cgroup, used_ms) in times {
            fixture.account(cgroup, *used_ms, 0);
        }
        let mut tree = UnitTree::open(Some(&fixture.0.path().join("a.slice"))).unwrap();
        read(&mut tree);
        (fixture, tree)
    }

    /// Keeps the directory, so that its inode is not used again.
    fn remove(&self, cgroup: &str) {
        fs::rename(self.0.path().join(cgroup), self.0.path().join("removed")).unwrap();
    }
}

fn read(tree: &mut UnitTree) -> Units {
    let mut units = Units::default();
    tree.read(&mut units).unwrap();
    units
}

fn times(tree: &mut UnitTree) -> String {
    let units = read(tree).0;
    let each = units.iter().map(|(name, unit)| format!("{name} {}", unit.cpu.total().as_millis()));
    each.collect::<Vec<_>>().join(", ")
}

#[test]
fn a_restarted_unit_counts_from_zero_and_its_last_stretch_stays_with_its_slice() {
    let (fixture, mut tree) = Fixture::open(&[("a.slice", 9000), ("a.slice/job.service", 5000)]);
    fixture.remove("a.slice/job.service");
    fixture.account("a.slice/job.service", 200, 0);
    fixture.account("a.slice", 9500, 0);
    assert_eq!(times(&mut tree), "a.slice 300, job.service 200");
    assert_eq!(times(&mut tree), "job.service 0");
}

#[test]
fn a_new_unit_is_a_lower_bound_only_if_its_slice_has_lost_time() {
    for (slice_ms, may_lack_time) in [(200, false), (1100, true)] {
        let (fixture, mut tree) = Fixture::open(&[("a.slice", 0), ("a.slice/steady.service", 0)]);
        fixture.account("a.slice/job.service", 200, 0);
        fixture.account("a.slice", slice_ms, 0);
        let units = read(&mut tree).0;
        assert_eq!(units["job.service"].may_lack_time, may_lack_time);
        assert!(!units["steady.service"].may_lack_time);
    }
}

#[test]
fn a_unit_that_is_read_after_its_slice_is_not_counted_twice() {
    let (fixture, mut tree) = Fixture::open(&[("a.slice", 0), ("a.slice/job.service", 0)]);
    for (slice_ms, unit_ms, expected) in
        [(1000, 1004, "job.service 1004"), (2000, 2000, "job.service 996")]
    {
        fixture.account("a.slice", slice_ms, 0);
        fixture.account("a.slice/job.service", unit_ms, 0);
        assert_eq!(times(&mut tree), expected);
    }
}

#[test]
fn the_past_of_a_cgroup_that_is_found_late_is_no_spike() {
    let (fixture, mut tree) = Fixture::open(&[("a.slice", 90_000)]);
    fixture.account("a.slice/old.service", 80_000, 0);
    fixture.account("a.slice", 90_100, 0);
    assert_eq!(times(&mut tree), "a.slice 100, old.service 0");
}

#[test]
fn a_container_has_its_inner_cgroups_and_is_taken_out_of_the_unit_around_it() {
    let (fixture, mut tree) = Fixture::open(&[("a.slice", 0)]);
    let container = format!("a.slice/web.service/libpod-{}", "0123456789abcdef".repeat(4));
    for (cgroup, used_ms, throttled_ms, memory) in [
        ("a.slice", 310, 0, "9000"),
        ("a.slice/web.service", 310, 0, "9000"),
        (&container, 300, 0, "8000"),
        (&format!("{container}/container"), 300, 700, "8000"),
    ] {
        fixture.account(cgroup, used_ms, throttled_ms);
        fixture.write(cgroup, "memory.current", memory);
        fixture.write(cgroup, "cpu.pressure", "some avg10=0.00 total=710000\n");
    }
    let units = read(&mut tree).0;
    let facts = |name: &str| {
        let unit = &units[name];
        (unit.cpu.total(), unit.throttled, unit.pressure, unit.memory_bytes)
    };
    assert_eq!(
        facts("container 0123456789ab"),
        (ms(300), Some(ms(700)), Some(ms(710)), Some(8000))
    );
    assert_eq!(facts("web.service"), (ms(10), Some(ms(0)), None, Some(1000)));
    assert_eq!(units.len(), 2);
}

#[test]
fn throttling_is_unknown_while_the_quota_of_a_slice_is_at_work() {
    let (fixture, mut tree) = Fixture::open(&[("a.slice", 0), ("a.slice/job.service", 0)]);
    fixture.account("a.slice", 400, 600);
    fixture.account("a.slice/job.service", 400, 0);
    assert_eq!(read(&mut tree).0["job.service"].throttled, None);
}
