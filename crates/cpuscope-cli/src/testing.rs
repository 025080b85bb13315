//! Support for unit tests, and the test of the order of the modules.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};
use regex::Regex;

/// Makes a property test try the same cases on every run, unless `PROPTEST_RNG_SEED` is set.
pub fn seeded() -> Config {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| rust_files(&entry.unwrap().path())).collect()
    } else if path.exists() && path.extension().is_some_and(|extension| extension == "rs") {
        vec![path.to_owned()]
    } else {
        Vec::new()
    }
}

#[test]
fn a_module_imports_only_from_those_above_it_in_the_table() {
    let row = Regex::new(r"(?m)^//! \| `(\w+)`").unwrap();
    let rows = row.captures_iter(include_str!("lib.rs"));
    let order: Vec<&str> = rows.map(|row| row.get(1).unwrap().as_str()).collect();
    let import = Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (place, module) in order.iter().enumerate() {
        let mut files = rust_files(&source.join(module));
        files.extend(rust_files(&source.join(format!("{module}.rs"))));
        assert!(!files.is_empty(), "there is no module {module}");
        for file in files {
            for found in import.captures_iter(&fs::read_to_string(&file).unwrap()) {
                for name in found[1].split(|c: char| !c.is_alphanumeric() && c != '_') {
                    assert!(!order[place + 1..].contains(&name), "{file:?} imports {name}");
                }
            }
        }
    }
}
