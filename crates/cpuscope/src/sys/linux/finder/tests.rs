//! The finders on plain directories that are laid out as cgroups are, with scripts for engines.

use super::*;
use std::fs;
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

/// Another process writes the script. One that we had open for writing while another test forked
/// could not be run.
fn engine(root: &TempDir, name: &str, script: &str) -> PathBuf {
    let path = root.path().join(name);
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
    let mut shell = std::process::Command::new("sh");
    assert!(shell.args(["-c", write]).arg(&path).arg(script).status().unwrap().success());
    path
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
    let finder = |name| UnitFinder { tops: tops.clone(), ..UnitFinder::new(name) };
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
    let finder = |name| UnitFinder { tops: tops.clone(), ..UnitFinder::new(name) };
    assert_eq!(finder("sync").find().unwrap(), root.path().join(sync));
    let mut dbus = finder("dbus");
    assert_eq!(dbus.find().unwrap(), root.path().join(system));
    fs::remove_dir(root.path().join(system)).unwrap();
    fails(&mut dbus, ErrorKind::NotFound, &["dbus.service"]);
    fails(&mut finder("dbus"), ErrorKind::InvalidInput, &["user@1.service", "user@2.service"]);
}

#[test]
fn an_id_needs_no_engine() {
    let podman = format!("first/machine.slice/libpod-{}.scope", id("abcd1"));
    let monitor = format!("first/machine.slice/libpod-conmon-{}.scope", id("abcd1"));
    let pod = format!("second/kubepods/burstable/pod1f-2e/{}", id("abcd2"));
    let (root, tops) = tree(&[&format!("{podman}/container"), &monitor, &pod]);
    let finder = |wanted: &str| ContainerFinder {
        tops: tops.clone(),
        engines: vec![root.path().join("missing")],
        ..ContainerFinder::new(wanted)
    };
    for (wanted, directory) in [
        ("abcd1".to_owned(), &podman),
        (id("abcd1"), &podman),
        (format!("containerd://{}", id("abcd2")), &pod),
    ] {
        assert_eq!(finder(&wanted).find().unwrap(), root.path().join(directory));
    }
    fails(&mut finder("abcd"), ErrorKind::InvalidInput, &["abcd10000000, abcd20000000"]);
    fails(&mut finder("web"), ErrorKind::NotFound, &["abcd10000000", "give an id"]);
}

#[test]
fn a_name_is_asked_of_each_engine_and_again_when_its_container_is_replaced() {
    let directory = |start| format!("first/docker/{}", id(start));
    let (root, tops) = tree(&[&directory("cafe"), &directory("01")]);
    let listing = root.path().join("listing");
    fs::write(&listing, format!("{} web\n{} cafe\n", id("cafe"), id("01"))).unwrap();
    let engines = vec![
        engine(&root, "docker", "exit 1"),
        engine(&root, "podman", &format!("cat {}", listing.display())),
    ];
    let finder = |wanted| ContainerFinder {
        tops: tops.clone(),
        engines: engines.clone(),
        ..ContainerFinder::new(wanted)
    };
    fails(&mut finder("db"), ErrorKind::NotFound, &["cafe00000000 (web)", "docker ps` failed"]);
    let mut cafe = finder("cafe");
    assert_eq!(cafe.find().unwrap(), root.path().join(directory("01")));

    fs::remove_dir(root.path().join(directory("01"))).unwrap();
    fs::write(&listing, format!("{} web\n", id("cafe"))).unwrap();
    fails(&mut cafe, ErrorKind::NotFound, &["no container cafe"]);
    fs::create_dir(root.path().join(directory("02"))).unwrap();
    fails(&mut cafe, ErrorKind::NotFound, &["no container cafe"]);
    fs::write(&listing, format!("{} web\n{} cafe\n", id("cafe"), id("02"))).unwrap();
    assert_eq!(cafe.find().unwrap(), root.path().join(directory("02")));
}
