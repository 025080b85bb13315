//! The finders on plain directories that are laid out as cgroups are, with a mock of Docker.

use super::super::engines::ContainerNames;
use super::*;
use crate::error::ErrorKind;
use crate::sys::CgroupFinder;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Hierarchies called `first` and `second`, with these directories.
fn tree(directories: &[&str]) -> (TempDir, Vec<Top>) {
    let root = tempfile::tempdir().unwrap();
    for directory in directories {
        fs::create_dir_all(root.path().join(directory)).unwrap();
    }
    let top = |name| Top { path: String::new(), directory: root.path().join(name) };
    let tops = vec![top("first"), top("second")];
    (root, tops)
}

fn id(start: &str) -> String {
    format!("{start:0<64}")
}

fn unit_finder(root: &TempDir, tops: &[Top], name: &str) -> UnitFinder {
    let mut finder = UnitFinder::new(name);
    finder.tops = tops.to_vec();
    (finder.system_files, finder.user_files) = (vec![root.path().join("files")], Vec::new());
    finder
}

fn container_finder(root: &TempDir, tops: &[Top], wanted: &str) -> ContainerFinder {
    let mut finder = ContainerFinder::new(wanted);
    finder.tops = tops.to_vec();
    finder.names = Arc::new(Mutex::new(ContainerNames::new(root.path().join("socket"))));
    finder
}

fn accept_request(docker: &UnixListener) -> UnixStream {
    let (mut stream, _) = docker.accept().unwrap();
    assert!(stream.read(&mut [0; 1024]).unwrap() > 0);
    stream
}

fn answer(docker: &UnixListener, start_of_id: &str, name: &str) {
    let list = format!(r#"[{{"Id":"{}","Names":["/{name}"]}}]"#, id(start_of_id));
    let mut stream = accept_request(docker);
    write!(stream, "HTTP/1.0 200 OK\r\n\r\n{list}").unwrap();
    // The child of another test may hold a copy of the socket just now.
    stream.shutdown(std::net::Shutdown::Both).unwrap();
}

#[track_caller]
fn fails(finder: &mut dyn CgroupFinder, kind: ErrorKind, words: &[&str]) {
    let error = finder.find().unwrap_err();
    let message = error.to_string();
    assert!(error.kind() == kind && words.iter().all(|it| message.contains(it)), "{error:?}");
}

#[test]
fn a_unit_is_found_in_the_first_hierarchy_that_has_it() {
    let accounted = "first/system.slice/nginx.service";
    let unaccounted = "second/system.slice/system-postgresql.slice/postgresql@15-main.service";
    let (root, tops) = tree(&[accounted, "second/system.slice/nginx.service", unaccounted]);
    let finder = |name| unit_finder(&root, &tops, name);
    for (name, directory) in [
        ("nginx", accounted),
        ("nginx.service", accounted),
        ("postgresql@15-main", unaccounted),
        ("system.slice", "first/system.slice"),
    ] {
        assert_eq!(finder(name).find().unwrap(), root.path().join(directory));
    }
    fails(&mut finder("postgresql"), ErrorKind::NotFound, &["similar", "postgresql@15-main"]);
    fails(&mut finder("redis"), ErrorKind::NotFound, &["redis.service", "nginx.service"]);
}

#[test]
fn the_unit_of_a_user_never_stands_in_for_that_of_the_system() {
    let system = "first/system.slice/dbus.service";
    let of_user = |uid, unit| format!("first/user.slice/user@{uid}.service/app.slice/{unit}");
    let sync = of_user(1, "sync.service");
    let (root, tops) =
        tree(&[system, &sync, &of_user(1, "dbus.service"), &of_user(2, "dbus.service")]);
    let finder = |name| unit_finder(&root, &tops, name);
    assert_eq!(finder("sync").find().unwrap(), root.path().join(sync));
    let mut dbus = finder("dbus");
    assert_eq!(dbus.find().unwrap(), root.path().join(system));
    fs::remove_dir(root.path().join(system)).unwrap();
    fails(&mut dbus, ErrorKind::NotFound, &["dbus.service"]);
    fails(&mut finder("dbus"), ErrorKind::InvalidInput, &["user@1.service", "user@2.service"]);
}

#[test]
fn aliases_timers_and_patterns_lead_to_the_cgroup_that_does_the_work() {
    let redis = "first/system.slice/redis-server.service";
    let slice = r"first/system.slice/system-my\x2dwork.slice";
    let [one, two] = [1, 2].map(|instance| format!("{slice}/my-work@{instance}.service"));
    let (root, tops) = tree(&[redis, &one, &two, "files"]);
    let file = |name| root.path().join("files").join(name);
    for (alias, own) in
        [("redis.service", "redis-server.service"), ("job@.service", "my-work@.service")]
    {
        fs::write(file(own), "").unwrap();
        symlink(own, file(alias)).unwrap();
    }
    fs::write(file("tick@.timer"), "[Timer]\r\n#Unit=no.service\r\nUnit = job@%i.service\r\n")
        .unwrap();
    let finder = |name| unit_finder(&root, &tops, name);
    for (name, directory) in [
        ("redis", redis),
        ("redis.timer", redis),
        ("job@1", &one),
        ("tick@2.timer", &two),
        ("my-work@*", slice),
        ("-.slice", "first"),
    ] {
        assert_eq!(finder(name).find().unwrap(), root.path().join(directory), "{name}");
    }
    fails(&mut finder("red*"), ErrorKind::InvalidInput, &["redis-server"]);
    fails(&mut finder("my-*"), ErrorKind::InvalidInput, &["my-work@1", "my-work@2"]);
    fails(&mut finder("backup.timer"), ErrorKind::NotFound, &["no unit backup.service"]);
    fails(&mut finder("multi-user.target"), ErrorKind::InvalidInput, &["has no cgroup"]);
}

#[test]
fn a_unit_that_comes_and_goes_between_two_looks_is_noticed() {
    let (root, tops) = tree(&["first/system.slice"]);
    let mut finder = unit_finder(&root, &tops, "job");
    finder.find().unwrap_err();
    for (unit, missed) in [("job", true), ("other", false)] {
        let directory = root.path().join(format!("first/system.slice/{unit}.service"));
        fs::create_dir(&directory).unwrap();
        fs::remove_dir(&directory).unwrap();
        finder.find().unwrap_err();
        assert_eq!(finder.has_missed_a_run(), missed);
    }
}

#[test]
fn a_container_that_restarts_and_dies_between_two_looks_is_noticed() {
    let scope = |start| format!("first/machine.slice/libpod-{}.scope", id(start));
    let (root, tops) = tree(&[&scope("abcd1")]);
    let mut finder = container_finder(&root, &tops, &id("abcd1"));
    fs::remove_dir_all(finder.find().unwrap()).unwrap();
    finder.find().unwrap_err();
    assert!(!finder.has_missed_a_run());
    for (start, missed) in [("abcd1", true), ("abcd2", false)] {
        let directory = root.path().join(scope(start));
        fs::create_dir(&directory).unwrap();
        fs::remove_dir(&directory).unwrap();
        finder.find().unwrap_err();
        assert_eq!(finder.has_missed_a_run(), missed);
    }
}

#[test]
fn an_id_needs_no_engine() {
    let podman = format!("first/machine.slice/libpod-{}.scope", id("abcd1"));
    let monitor = format!("first/machine.slice/libpod-conmon-{}.scope", id("abcd1"));
    let pod = format!("second/kubepods/burstable/pod1f-2e/{}", id("abcd2"));
    let (root, tops) = tree(&[&format!("{podman}/container"), &monitor, &pod]);
    let finder = |wanted: &str| container_finder(&root, &tops, wanted);
    for (wanted, directory) in [
        ("abcd1".to_owned(), &podman),
        (id("abcd1"), &podman),
        (format!("containerd://{}", id("abcd2")), &pod),
    ] {
        assert_eq!(finder(&wanted).find().unwrap(), root.path().join(directory));
    }
    fails(&mut finder("abcd"), ErrorKind::InvalidInput, &["abcd10000000", "abcd20000000"]);
    fails(&mut finder("web"), ErrorKind::NotFound, &["abcd10000000", "give an id"]);
}

#[test]
fn a_name_comes_before_an_id_and_a_slow_answer_is_collected_by_a_later_look() {
    let directory = |start| format!("first/docker/{}", id(start));
    let (root, tops) = tree(&[&directory("cafe"), &directory("01")]);
    let docker = UnixListener::bind(root.path().join("socket")).unwrap();
    let mut cafe = container_finder(&root, &tops, "cafe");
    thread::scope(|scope| {
        scope.spawn(|| answer(&docker, "01", "cafe"));
        assert_eq!(cafe.find().unwrap(), root.path().join(directory("01")));
    });

    fs::rename(root.path().join(directory("01")), root.path().join(directory("02"))).unwrap();
    thread::sleep(Duration::from_secs(1));
    let start = Instant::now();
    fails(&mut cafe, ErrorKind::NotFound, &["no container cafe"]);
    assert!(start.elapsed() < Duration::from_secs(4), "it waited for Docker");
    answer(&docker, "02", "cafe");
    assert_eq!(cafe.find().unwrap(), root.path().join(directory("02")));
}

#[test]
fn a_docker_that_is_absent_mute_or_endless_is_a_failure_and_not_an_absence() {
    let (root, tops) = tree(&[&format!("first/system.slice/docker-{}.scope", id("ab"))]);
    let fails_with = |cause| {
        let words = [cause, "give the container's id", "ab0000000000"];
        fails(&mut container_finder(&root, &tops, "web"), ErrorKind::Other, &words);
    };
    fails_with("No such file");
    let docker = UnixListener::bind(root.path().join("socket")).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| std::io::copy(&mut std::io::repeat(b' '), &mut accept_request(&docker)));
        fails_with("over 16 MiB");
    });
    fails_with("did not answer");
}
