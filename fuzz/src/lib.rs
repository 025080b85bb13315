//! What each fuzz target does with its bytes. Besides not panicking, each parser keeps a promise.

// The library's parsers are private, and free of the OS, so they are compiled in again here.
#[allow(dead_code, unused_imports)]
#[path = "../../crates/cpuscope/src"]
mod library {
    pub mod decode;
    pub mod error;
    pub mod model;
    pub mod options;
}

use cpuscope_cli::for_tests::{report_text, values};
use library::decode::{
    cgroup, cgroup_names, cgroup_owner, engines, locks, macos, memory, pid_file, proc_stat,
    program, sock_diag, wchan, windows, windows_snapshot,
};
use library::{error, error::Error, model, options::Source};
use std::time::Duration;

pub fn proc_files(bytes: &[u8]) {
    let units = proc_stat::Units { ticks_per_second: 100, page_bytes: 4096, has_startcode: true };
    if let Some(stat) = proc_stat::Stat::parse(bytes, units) {
        let own = stat.info(1).own;
        assert_eq!(own.split().total(), own.total);
    }
    let _ = (
        wchan::state(b'S', &String::from_utf8_lossy(bytes)),
        proc_stat::schedstat(bytes),
        proc_stat::thread_group(bytes),
        proc_stat::stolen_and_busy(bytes),
        proc_stat::system_call(bytes),
        locks::holder(&String::from_utf8_lossy(bytes), 1),
        memory::accessible_pages(bytes, 4096),
        sock_diag::messages(bytes).flatten().filter_map(sock_diag::traffic).count(),
    );
    if let [short, arguments @ ..] = &proc_stat::arguments(bytes)[..] {
        let names = program::names(short, 15, arguments.last().map(String::as_str), arguments);
        assert!(names.aliases.iter().all(|alias| !alias.is_empty()));
    }
}

pub fn cgroup_files(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (first, second) = text.split_once('\0').unwrap_or((&text, ""));
    assert!(cgroup::quota(first).is_none_or(|cpus| cpus > 0.0 && cpus.is_finite()));
    let _ = (cgroup::throttled(first), cgroup::pressure_us(first));
    for times in cgroup::usage_v2(first).into_iter().chain(cgroup::usage_v1(first, second)) {
        assert_eq!(times.split().total(), times.total);
    }
    for mount in cgroup::mounts(first) {
        let directory =
            cgroup::membership(second, mount.hierarchy).and_then(|name| mount.directory(name));
        assert!(directory.is_none_or(|directory| mount.name(&directory).is_some()));
    }
}

/// The names of units and containers, unit files, and what engines answer and are started with.
pub fn units_and_engines(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (name, file) = text.split_once('\0').unwrap_or((&text, ""));
    let unit = cgroup_names::whole_unit_name(name);
    let _ = (
        cgroup_names::triggered_unit(&unit, file),
        cgroup_names::template_of(&unit),
        cgroup_names::slice_of_instances(&unit, file.is_empty()),
        cgroup_names::unit_of(name),
        cgroup_names::user_of(name),
        cgroup_owner::owner_of_process(&text),
        cgroup_owner::owner_of_account(name),
        engines::docker_names(bytes),
    );
    assert!(cgroup_names::container_id(name).is_none_or(cgroup_names::is_hexadecimal));
    let arguments = proc_stat::arguments(bytes);
    let _ = (
        engines::monitored_container(&arguments),
        engines::attends_a_container(&arguments),
        engines::attended_name(&arguments),
    );
}

/// The Windows snapshot and command lines, and macOS's arguments.
pub fn process_tables(bytes: &[u8]) {
    for layout in [windows_snapshot::Layout::WIDE, windows_snapshot::Layout::NARROW] {
        let listing = windows_snapshot::Listing { bytes, address: 0, layout };
        for (count, record) in listing.processes().enumerate() {
            assert!(count < bytes.len());
            let _ = (
                record.name(),
                record.cpu(),
                record.working_set(),
                record.parent(listing.find(record.creator())),
            );
            assert!(record.threads().count() <= bytes.len());
        }
    }
    let words = windows::split_command_line(&String::from_utf8_lossy(bytes));
    let _ = program::hosted_names(&words.iter().map(String::as_str).collect::<Vec<_>>());
    let _ = macos::arguments(bytes);
}

pub fn pid_files(bytes: &[u8]) {
    match pid_file::parse(bytes) {
        Ok(pids) => assert!(!pids.contains(&0)),
        Err(message) => assert!(!message.contains(char::is_control)),
    }
}

pub fn recordings(bytes: &[u8]) {
    if let Some(text) = report_text(bytes) {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
    }
}

pub fn option_values(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    assert!(
        values::interval(&text).ok().is_none_or(|interval| interval >= Duration::from_millis(1))
    );
    assert!(
        values::percent(&text).ok().is_none_or(|percent| percent >= 0.0 && percent.is_finite())
    );
    assert_ne!(values::count(&text), Ok(0));
}
