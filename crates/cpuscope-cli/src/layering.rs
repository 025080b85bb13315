//! The tests that keep the modules in layers: in the order of the table in `lib.rs`, and with no
//! import cycle at any depth.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

static USE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u:(pub(?:\(\w+\))? )?\b)use ([^;]*);").unwrap());
static USE_TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)[\w:]+|[{},]").unwrap());

/// A module, or an item in it, as the names that lead there from the root of the crate.
type ModulePath = Vec<String>;
type Graph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

/// The source of each file, without comments and tests.
struct Crate(BTreeMap<ModulePath, String>);

impl Crate {
    fn read(directory: &Path) -> Crate {
        let mut files = Crate(BTreeMap::new());
        files.add_directory(directory, &[]);
        files
    }

    fn add_directory(&mut self, directory: &Path, module: &[String]) {
        for entry in fs::read_dir(directory).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            let child = [module, &[name.to_owned()]].concat();
            if path.is_dir() {
                self.add_directory(&path, &child);
            } else if path.extension().is_some_and(|it| it == "rs") && name != "tests" {
                let source = fs::read_to_string(&path).unwrap();
                let before_tests = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
                let code = before_tests.lines().filter(|line| !line.trim_start().starts_with("//"));
                let own = if name == "mod" || name == "lib" { module.to_vec() } else { child };
                self.0.insert(own, code.collect::<Vec<_>>().join("\n"));
            }
        }
    }

    /// The file that defines what `path` names, when it is written in `module`.
    fn resolve(&self, module: &[String], path: &str) -> ModulePath {
        let mut found = module.to_vec();
        for name in path.split("::") {
            let child = [&found[..], &[name.to_owned()]].concat();
            match name {
                "crate" => found.clear(),
                "super" => _ = found.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => found = child,
                _ => {
                    let source = &self.0[&found];
                    let exports =
                        if source.contains("pub use") { uses(source, true) } else { Vec::new() };
                    let export = exports.iter().find(|it| it.rsplit("::").next() == Some(name));
                    return export.map_or(found.clone(), |export| self.resolve(&found, export));
                }
            }
        }
        found
    }

    /// Each import, as an edge between the two modules that are siblings, or parent and child.
    /// So two folders that import from each other are a cycle too. Re-exports are no imports.
    fn graph(&self) -> Graph {
        let inline_path = Regex::new(r"(?-u)\b[a-z_]+(::\w+)+").unwrap();
        let mut graph = Graph::new();
        for (module, source) in &self.0 {
            let rest = USE.replace_all(source, "");
            let inline = inline_path.find_iter(&rest).map(|path| path.as_str().to_owned());
            for path in uses(source, false).into_iter().chain(inline) {
                let target = self.resolve(module, &path);
                let shared = module.iter().zip(&target).take_while(|(a, b)| a == b).count();
                let lifted = |path: &[String]| path[..path.len().min(shared + 1)].to_vec();
                if target != *module {
                    graph.entry(lifted(module)).or_default().insert(lifted(&target));
                }
            }
        }
        graph
    }
}

/// The paths in the `pub use` items of a file, or else in its plain `use` items.
fn uses(source: &str, are_public: bool) -> Vec<String> {
    let mut paths = Vec::new();
    for item in USE.captures_iter(source).filter(|it| it.get(1).is_some() == are_public) {
        let mut prefixes = Vec::new();
        for token in USE_TOKEN.find_iter(&item[2]).map(|token| token.as_str()) {
            match token {
                "{" | "," => {}
                "}" => _ = prefixes.pop(),
                _ if token.ends_with("::") => prefixes.push(token),
                _ => paths.push(prefixes.concat() + token),
            }
        }
    }
    paths
}

/// The edges that are left once every module that is in no cycle has been peeled off.
fn cycles(mut graph: Graph) -> Vec<String> {
    loop {
        let before = graph.clone();
        for targets in graph.values_mut() {
            targets.retain(|target| before.contains_key(target));
        }
        let is_imported = |module: &_| before.values().any(|targets| targets.contains(module));
        graph.retain(|module, targets| !targets.is_empty() && is_imported(module));
        if graph == before {
            break;
        }
    }
    let edges = graph.iter().flat_map(|(from, targets)| targets.iter().map(move |to| (from, to)));
    edges.map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::"))).collect()
}

fn this_crate() -> Graph {
    Crate::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).graph()
}

#[test]
fn a_module_imports_only_from_those_above_it_in_the_table() {
    let row = Regex::new(r"(?m)^//! \| `(\w+)`").unwrap();
    let rows = row.captures_iter(include_str!("lib.rs"));
    let order: Vec<ModulePath> = rows.map(|row| vec![row[1].to_owned()]).collect();
    let graph = this_crate();
    assert!(graph[&order[order.len() - 1]].contains(&order[0]), "no import was found");
    for (place, module) in order.iter().enumerate() {
        for target in graph.get(module).into_iter().flatten().filter(|it| it.len() == 1) {
            assert!(order[..place].contains(target), "{module:?} imports {target:?}");
        }
    }
}

#[test]
fn there_is_no_import_cycle() {
    let cycles = cycles(this_crate());
    assert!(cycles.is_empty(), "these imports form cycles:\n{}", cycles.join("\n"));
}

#[test]
fn a_cycle_is_found_deep_down_and_through_a_re_export() {
    let cycles_with = |leaf: &str| {
        let files = [
            ("", ""),
            ("a", ""),
            ("a/b", "pub use one::One; pub struct Own; fn f() { two::g() }"),
            ("a/b/one", "use super::{two::{self, g}};"),
            ("a/b/two", leaf),
        ];
        let path = |name: &str| name.split_terminator('/').map(String::from).collect();
        cycles(Crate(files.map(|(name, code)| (path(name), code.to_owned())).into()).graph())
    };
    assert!(cycles_with("use std::fmt;").is_empty());
    assert_eq!(
        cycles_with("use super::One;"),
        ["a::b::one -> a::b::two", "a::b::two -> a::b::one"]
    );
    assert_eq!(
        cycles_with("fn g(_: crate::a::b::Own) {}"),
        ["a::b -> a::b::two", "a::b::two -> a::b"]
    );
}
