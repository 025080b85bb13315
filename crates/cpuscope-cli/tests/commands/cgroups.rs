//! Quotas and `--cgroup`: version 2 on fixture directories, and the machine's own version for real.

use crate::support::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use workload::Load;

/// Replaces a file in one step, as the kernel seems to.
fn publish(path: PathBuf, text: &str) {
    fs::write(path.with_extension("new"), text).unwrap();
    fs::rename(path.with_extension("new"), path).unwrap();
}

fn account(directory: &Path, user_ms: u64, system_ms: u64, throttled_ms: u64) {
    let [usage, user, system, throttled] =
        [user_ms + system_ms, user_ms, system_ms, throttled_ms].map(|ms| ms * 1000);
    let text = format!(
        "usage_usec {usage}\nuser_usec {user}\nsystem_usec {system}\nnr_periods 9\n\
         nr_throttled 9\nthrottled_usec {throttled}\n"
    );
    publish(directory.join("cpu.stat"), &text);
}

fn fixture(directory: &Path, max: &str, members: &[&Load]) {
    fs::create_dir_all(directory).unwrap();
    let pids: String = members.iter().map(|load| format!("{}\n", load.pid())).collect();
    publish(directory.join("cgroup.procs"), &pids);
    publish(directory.join("cpu.max"), max);
    account(directory, 3000, 1000, 500);
}

#[test]
fn a_followed_cgroup_that_is_made_anew_counts_from_zero_and_is_a_restart() {
    let (top, load) = (tempfile::tempdir().unwrap(), Load::start());
    let [service, old, new] = ["service", "old", "new"].map(|name| top.path().join(name));
    fixture(&service, "max 100000\n", &[&load]);
    fixture(&new, "max 100000\n", &[&load]);
    account(&new, 30, 10, 0);
    let mut watch =
        Watch::start(cpuscope("watch --follow --interval 200ms --cgroup").arg(&service));
    fs::rename(&service, old).unwrap();
    fs::rename(new, &service).unwrap();
    let mut lines = std::iter::repeat_with(|| watch.line()).take(100);
    assert!(lines.any(|line| line["event"] == "restarted"));
    assert_eq!(number(&watch.reading(), "cpu_s"), 0.04);
}

#[test]
fn an_old_cgroup_that_takes_over_a_name_is_flagged_and_makes_no_spike() {
    let (top, load) = (tempfile::tempdir().unwrap(), Load::start());
    let [service, old] = ["service", "old"].map(|name| top.path().join(name));
    fixture(&old, "max 100000\n", &[&load]);
    let follow = format!("watch {} --follow --interval 50ms --cgroup", load.pid());
    let mut watch = Watch::start(cpuscope(&follow).arg(&service));
    fs::rename(old, &service).unwrap();
    let mut readings = std::iter::repeat_with(|| watch.reading()).take(100);
    let first = readings.find(|reading| reading["source"] == "cgroup").unwrap();
    assert!(number(&first, "cpu_s") < 1.0 && first["complete"] == false, "{first}");
}

#[test]
fn a_directory_that_is_no_cgroup_or_whose_account_is_garbled_gives_no_number() {
    let top = tempfile::tempdir().unwrap();
    cpuscope("get --cgroup").arg(top.path()).finish().refuses(3, &["no cgroup"]);
    fixture(top.path(), "max 100000\n", &[]);
    let mut watch = Watch::start(cpuscope("watch --interval 10ms --cgroup").arg(top.path()));
    publish(top.path().join("cpu.stat"), "usage_usec lots\n");
    watch.finish().exits(1).says(&["cannot read cgroup"]);
}

#[test]
fn a_cgroup_with_no_account_is_polled_and_says_so() {
    let (top, mut load) = (tempfile::tempdir().unwrap(), Load::spinning(1));
    fixture(top.path(), "max 100000\n", &[&load]);
    publish(top.path().join("cpu.stat"), "nr_periods 0\n");
    let mut get = cpuscope("get --window 200ms --format json --cgroup");
    let reading = true_reading(&mut load, 1, || get.arg(top.path()).finish().reading());
    assert!(reading["complete"] == false && reading["source"] != "cgroup", "{reading}");
}

/// A new cgroup with a quota of 0.2 CPUs, and a leaf below it with none of its own.
struct Quota {
    /// One for each hierarchy: that with the quota comes first.
    parents: Vec<PathBuf>,
}

impl Quota {
    fn create(stem: &str) -> Quota {
        let (root, name) = (Path::new("/sys/fs/cgroup"), unique(&format!("cpuscope-{stem}")));
        let version_2 = root.join("cgroup.controllers").exists();
        let hierarchies = if version_2 { &[""][..] } else { &["cpu", "cpuacct"] };
        let mut parents: Vec<PathBuf> =
            hierarchies.iter().map(|h| root.join(h).canonicalize().unwrap().join(&name)).collect();
        parents.dedup();
        let quota = Quota { parents };
        quota.parents.iter().for_each(|parent| fs::create_dir_all(parent.join("leaf")).unwrap());
        let file = if version_2 { "cpu.max" } else { "cpu.cfs_quota_us" };
        fs::write(quota.parents[0].join(file), "20000").unwrap();
        quota
    }

    fn admit(&self, load: &Load) {
        for parent in &self.parents {
            fs::write(parent.join("leaf/cgroup.procs"), load.pid().to_string()).unwrap();
        }
    }
}

/// The kernel's own figure.
fn throttled_s(cgroup: &Path) -> f64 {
    let stat = fs::read_to_string(cgroup.join("cpu.stat")).unwrap();
    let value = |key| stat.lines().find_map(|line| line.strip_prefix(key)?.parse::<f64>().ok());
    value("throttled_usec ").map_or_else(|| value("throttled_time ").unwrap() / 1e9, |us| us / 1e6)
}

impl Drop for Quota {
    fn drop(&mut self) {
        for parent in &self.parents {
            _ = fs::remove_dir(parent.join("leaf"));
            _ = fs::remove_dir(parent);
        }
    }
}

#[test]
#[ignore = "needs root"]
fn a_real_quota_on_an_ancestor_is_the_limit_and_its_delay_is_throttling_rather_than_waiting() {
    let quota = Quota::create("quota");
    let mut load = Load::spawn(workload::Program::new().command(&format!("{} obey", pin())));
    quota.admit(&load);
    load.run("thread spinner [ spin 60000 ]");
    let leaf = quota.parents[0].join("leaf");
    for target in [format!("{}", load.pid()), format!("--cgroup {}", leaf.display())] {
        let (before, start) = (throttled_s(&quota.parents[0]), std::time::Instant::now());
        let mut get = cpuscope_as_nobody(&format!("get {target} --why --window 1s --format json"));
        let reading = true_reading(&mut load, 1, || get.finish().reading());
        let of = |key| number(&reading, key);
        assert!(reading["quota_cores"] == 0.2 && reading["limit_cores"] == 0.2, "{reading}");
        assert!((of("percent_of_limit") - of("percent_of_core") * 5.0).abs() < 0.01, "{reading}");
        // The kernel books each stretch when it ends, up to a period late.
        let most = throttled_s(&quota.parents[0]) - before;
        let least = most - (start.elapsed().as_secs_f64() - of("window_s")) - 0.2;
        assert!((least..=most + 0.001).contains(&of("throttled_s")), "{most}: {reading}");
        let accounted = of("cpu_s") + of("waiting_s") + of("throttled_s");
        assert!((0.6..1.3).contains(&(accounted / of("window_s"))), "{reading}");
    }
    let text = cpuscope(&format!("get {} --why --window 1s", load.pid())).finish().exits(0).stdout;
    assert!(text.contains("The 0.2-CPU quota of ") && text.contains("throttled"), "{text}");
}

#[test]
#[ignore = "needs root"]
fn a_real_cgroup_counts_even_the_children_that_the_kernel_discards() {
    let quota = Quota::create("total");
    let mut load = Load::start();
    quota.admit(&load);
    let name = quota.parents[0].file_name().unwrap().to_str().unwrap();
    let arguments = format!("watch --cgroup /{name} --interval 50ms");
    let mut watched = Watched::start(&mut load, &mut cpuscope(&arguments));
    load.run("ignore-sigchld repeat 10 [ child [ burn 10 report ] wait ]");
    let (readings, truth) = watched.catch_up(&mut load);
    check_total(&readings, (0..10).fold(truth, |truth, _| truth.and(load.next_report())));
    assert!(readings.iter().all(|reading| reading["complete"] == true), "{readings:?}");
}

#[test]
#[ignore = "needs root"]
fn a_real_quota_below_a_cgroup_is_throttling_too() {
    let quota = Quota::create("below");
    let (parent, leaf) = (&quota.parents[0], quota.parents[0].join("leaf"));
    if parent.join("cpu.max").exists() {
        fs::write(parent.join("cpu.max"), "max").unwrap();
        fs::write(parent.join("cgroup.subtree_control"), "+cpu").unwrap();
        fs::write(leaf.join("cpu.max"), "20000").unwrap();
    } else {
        fs::write(parent.join("cpu.cfs_quota_us"), "-1").unwrap();
        fs::write(leaf.join("cpu.cfs_quota_us"), "20000").unwrap();
    }
    let mut load = Load::spawn(workload::Program::new().command(&format!("{} obey", pin())));
    quota.admit(&load);
    load.run("thread spinner [ spin 60000 ]");
    let (before, start) = (throttled_s(&leaf), std::time::Instant::now());
    let mut get = cpuscope_as_nobody("get --why --window 1s --format json --cgroup");
    let reading = get.arg(parent).finish().reading();
    let most = throttled_s(&leaf) - before;
    let least = most - (start.elapsed().as_secs_f64() - number(&reading, "window_s")) - 0.2;
    assert!((least..=most + 0.001).contains(&number(&reading, "throttled_s")), "{most}: {reading}");
}

/// Runs `command` in a mount namespace of its own, where no cgroup is mounted.
fn without_cgroup_mounts(command: &Command) -> Command {
    let script = r#"umount -l /sys/fs/cgroup && exec "$@""#;
    let mut hidden = Command::new("unshare");
    hidden.args(["-m", "sh", "-c", script, "sh"]);
    hidden.arg(command.get_program()).args(command.get_args());
    hidden.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // This is how `cpuscope_as_nobody` reaches the program.
    hidden.stdin(fs::File::open(CPUSCOPE).unwrap());
    hidden
}

#[test]
#[ignore = "needs root"]
fn a_real_quota_out_of_sight_is_found_through_the_target_or_else_unknown() {
    let quota = Quota::create("sight");
    let load = Load::spinning(1);
    quota.admit(&load);
    let get = format!("get {} --why --window 300ms --format json", load.pid());

    let reading = without_cgroup_mounts(&cpuscope(&get)).finish().reading();
    assert!(reading["limit_cores"] == 0.2 && reading["throttled_s"].is_number(), "{reading}");

    // Another user may not look through the target's root directory.
    let reading = without_cgroup_mounts(&cpuscope_as_nobody(&get)).finish().reading();
    for key in ["limit_cores", "percent_of_limit", "quota_cores", "throttled_s"] {
        assert!(reading[key].is_null(), "{reading}");
    }
    let doctor = without_cgroup_mounts(&cpuscope("doctor")).finish().exits(0).stdout;
    assert!(doctor.contains("throttling are unknown"), "{doctor}");
}
