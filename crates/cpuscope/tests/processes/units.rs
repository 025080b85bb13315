//! Units and containers, in real cgroups that are named as systemd and the engines name theirs.

use crate::support::*;
use cpuscope::{ErrorKind, Source, Target};
use std::fs;
use std::path::{Path, PathBuf};
use workload::Load;

/// A cgroup and its ancestors, below one of the test's own. Dropping it removes them all.
struct Layout {
    top: PathBuf,
    leaf: PathBuf,
}

impl Layout {
    fn create(hierarchy: &Path, test: &str, path: &str) -> Layout {
        let top = hierarchy.join(unique(test));
        let layout = Layout { leaf: top.join(path), top };
        fs::create_dir_all(&layout.leaf).unwrap();
        layout
    }

    fn start_load(&self) -> Load {
        let load = Load::start();
        fs::write(self.leaf.join("cgroup.procs"), load.pid().to_string()).unwrap();
        load
    }
}

impl Drop for Layout {
    fn drop(&mut self) {
        for directory in self.leaf.ancestors().take_while(|it| it.starts_with(&self.top)) {
            let _ = fs::remove_dir(directory);
        }
    }
}

/// Those of version 1 and version 2 that this machine has.
fn hierarchies() -> Vec<&'static Path> {
    let all = ["/sys/fs/cgroup/cpuacct", "/sys/fs/cgroup/unified", "/sys/fs/cgroup"].map(Path::new);
    let mounted: Vec<_> = all.into_iter().filter(|top| top.join("cgroup.procs").exists()).collect();
    assert!(!mounted.is_empty());
    mounted
}

/// Follows `target` through a life in each of two cgroups.
fn check_restart(test: &str, target: &Target, paths: [&str; 2]) {
    for hierarchy in hierarchies() {
        fails(target.clone().counter().build(), ErrorKind::NotFound, &[&target.to_string()]);
        let mut counter = eager(target.clone().counter().follow(true));
        for (life, path) in paths.into_iter().enumerate() {
            fails(try_read(&mut counter), ErrorKind::NotFound, &[]);
            let layout = Layout::create(hierarchy, test, path);
            let mut load = layout.start_load();
            let most = load.run("burn 30 child [ burn 30 ] wait").with_children();
            let usage = read(&mut counter);
            Truth { least: ms(60), most: most + ms(5) }.check(&usage);
            assert_eq!((usage.source(), usage.is_restart()), (Source::Cgroup, life > 0), "{path}");
            load.finish();
            drop(layout);
            assert!(read(&mut counter).is_final());
        }
    }
}

#[test]
#[ignore = "needs root"]
fn a_unit_is_found_again_wherever_it_restarts() {
    let name = unique("shop");
    let paths =
        ["system.slice", "shop.slice/shop-web.slice"].map(|it| format!("{it}/{name}.service"));
    check_restart("units", &Target::unit(name), [&paths[0], &paths[1]]);
}

/// An id of twelve digits or more is never asked of an engine.
#[test]
#[ignore = "needs root"]
fn a_container_is_found_by_its_short_id_with_either_driver() {
    let id = format!("c0ffee{:06x}{:052}", std::process::id(), 0);
    for layouts in [
        ["docker/ID", "system.slice/docker-ID.scope"],
        ["libpod_parent/libpod-ID", "machine.slice/libpod-ID.scope/container"],
        [
            "kubepods/burstable/pod1f-2e/ID",
            "kubepods.slice/kubepods-pod1f.slice/cri-containerd-ID.scope",
        ],
    ] {
        let paths = layouts.map(|layout| layout.replace("ID", &id));
        check_restart("containers", &Target::container(&id[..12]), [&paths[0], &paths[1]]);
    }
}
