//! Programs that run other programs, and how to find in their arguments what they run.

use super::base_name;

/// How to read the arguments of an interpreter or a virtual machine. Each list holds words with
/// spaces between them.
struct Runtime {
    /// Its file names, without a version or `.exe`.
    names: &'static str,
    /// One dash can start several options of a letter each, as in `python -uc`.
    bundles_letters: bool,
    /// Options whose value is what it runs.
    naming_options: &'static str,
    /// Options that make it run code that has no name.
    inline_options: &'static str,
    /// Other options that take the next argument as their value.
    valued_options: &'static str,
    /// The endings of what it runs. They are given where its options are too many to know them
    /// all, and then tell a script from the value of an unknown option.
    endings: &'static str,
    /// It has subcommands, so only a word with one of the `endings` is a script.
    has_subcommands: bool,
}

const PLAIN: Runtime = Runtime {
    names: "",
    bundles_letters: true,
    naming_options: "",
    inline_options: "",
    valued_options: "",
    endings: "",
    has_subcommands: false,
};

const JAVASCRIPT: &str = ".js .mjs .cjs .jsx .ts .mts .cts .tsx";

const RUNTIMES: [Runtime; 11] = [
    Runtime {
        names: "python pythonw pypy",
        naming_options: "-m",
        inline_options: "-c",
        valued_options: "-W -X --check-hash-based-pycs --jit",
        ..PLAIN
    },
    Runtime {
        names: "sh bash dash zsh ksh ash fish",
        inline_options: "-c -s --command",
        valued_options: "-o -O +o +O --rcfile --init-file --init-command",
        ..PLAIN
    },
    Runtime { names: "perl", inline_options: "-e -E", valued_options: "-I -M -m", ..PLAIN },
    Runtime {
        names: "ruby",
        inline_options: "-e",
        valued_options: "-I -r -E -C --encoding --external-encoding --internal-encoding --enable \
            --disable",
        ..PLAIN
    },
    Runtime {
        names: "php",
        naming_options: "-f --file",
        inline_options: "-r --run",
        valued_options: "-c -d -S -t -z --php-ini --define --server --docroot --zend-extension",
        ..PLAIN
    },
    Runtime { names: "lua luajit", inline_options: "-e", valued_options: "-l", ..PLAIN },
    Runtime { names: "tclsh", bundles_letters: false, valued_options: "-encoding", ..PLAIN },
    Runtime {
        names: "node nodejs",
        inline_options: "-e -p --eval --print --run",
        valued_options: "-r -C --require --import --loader --experimental-loader --conditions \
            --env-file --env-file-if-exists --title --input-type --inspect-port --watch-path \
            --disable-warning --unhandled-rejections --dns-result-order --max-http-header-size \
            --diagnostic-dir --report-dir --cpu-prof-dir --heap-prof-dir --redirect-warnings \
            --icu-data-dir --openssl-config --test-reporter --test-reporter-destination \
            --test-name-pattern --test-global-setup --allow-fs-read --allow-fs-write",
        endings: JAVASCRIPT,
        ..PLAIN
    },
    Runtime {
        names: "deno bun",
        inline_options: "-e --eval --print eval",
        valued_options: "-r --preload --require --import",
        endings: JAVASCRIPT,
        has_subcommands: true,
        ..PLAIN
    },
    Runtime {
        names: "java javaw",
        bundles_letters: false,
        naming_options: "-m --module",
        valued_options: "-cp -classpath --class-path -p --module-path --upgrade-module-path \
            --add-modules --add-opens --add-exports --add-reads --patch-module --limit-modules \
            --enable-native-access --source -d --describe-module",
        ..PLAIN
    },
    Runtime {
        names: "dotnet mono",
        bundles_letters: false,
        inline_options: "build publish run test",
        valued_options: "--startup-hook",
        endings: ".dll .exe",
        has_subcommands: true,
        ..PLAIN
    },
];

/// Programs whose first argument says which of their built-in programs to be.
const MULTI_CALL: &str = "busybox toybox";

fn lists(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// A program's file name without its version or `.exe`: `python` for `/usr/bin/python3.11`.
fn family(program: &str) -> String {
    let name = base_name(program).to_ascii_lowercase();
    let is_version = |c: char| c.is_ascii_digit() || c == '.';
    name.trim_end_matches(".exe").trim_end_matches(is_version).to_owned()
}

fn runtime_of(family: &str) -> Option<&'static Runtime> {
    RUNTIMES.iter().find(|runtime| lists(runtime.names, family))
}

/// Whether `program` runs other programs, so that its arguments are worth reading.
pub(crate) fn is_runtime(program: &str) -> bool {
    let family = family(program);
    lists(MULTI_CALL, &family) || runtime_of(&family).is_some()
}

/// The names of what these arguments have a runtime run, the one to show first. That is a script,
/// a module, a main class, a jar or a dll.
pub(crate) fn hosted_names<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    let Some((program, rest)) = arguments.split_first() else { return Vec::new() };
    let family = family(program);
    if lists(MULTI_CALL, &family) {
        let Some(applet) = rest.first().filter(|it| !it.starts_with('-')) else {
            return Vec::new();
        };
        let mut names = if lists(MULTI_CALL, applet) { Vec::new() } else { hosted_names(rest) };
        names.push(base_name(applet));
        return names;
    }
    let hosted = runtime_of(&family).and_then(|runtime| runtime.find_hosted(rest));
    let Some(name) = hosted.map(base_name).filter(|name| !name.is_empty()) else {
        return Vec::new();
    };
    match name.rsplit_once('.') {
        // `jps` shows a main class without its package.
        Some((_, class)) if family.starts_with("java") && class.starts_with(char::is_uppercase) => {
            vec![name, class]
        }
        _ => vec![name],
    }
}

/// What an option means for the search for a script.
enum Meaning<'a> {
    /// It names what is run, with this value or else with the next argument.
    Names(Option<&'a str>),
    Inline,
    TakesNextArgument,
    /// The next argument may be its value.
    Unknown,
    Nothing,
}

impl Runtime {
    fn find_hosted<'a>(&self, arguments: &[&'a str]) -> Option<&'a str> {
        let mut may_be_value = false;
        let mut rest = arguments.iter().copied();
        while let Some(argument) = rest.next() {
            if argument == "--" {
                return rest.next().filter(|it| !self.has_subcommands || self.has_ending(it));
            }
            let Some(meaning) = self.meaning_of(argument) else {
                if self.has_subcommands && !self.has_ending(argument) {
                    continue;
                }
                if !may_be_value || self.has_ending(argument) {
                    return Some(argument);
                }
                // It is either a value or a script without an ending, and we do not guess which.
                let is_script = argument.contains('/') && !rest.any(|later| self.has_ending(later));
                return is_script.then_some(argument);
            };
            may_be_value = false;
            match meaning {
                Meaning::Names(value) => return value.or_else(|| rest.next()),
                Meaning::Inline => return None,
                Meaning::TakesNextArgument => _ = rest.next(),
                Meaning::Unknown => may_be_value = !self.endings.is_empty(),
                Meaning::Nothing => {}
            }
        }
        None
    }

    fn has_ending(&self, word: &str) -> bool {
        self.endings.split_ascii_whitespace().any(|ending| word.ends_with(ending))
    }

    /// `None` for an argument that is not an option.
    fn meaning_of<'a>(&self, argument: &'a str) -> Option<Meaning<'a>> {
        if argument == "-" {
            return Some(Meaning::Inline);
        }
        if let Some(meaning) = self.look_up(argument, None) {
            return Some(meaning);
        }
        // Java reads options from a file after `@`, and a shell turns one off with `+`.
        if argument.starts_with(['@', '+']) {
            return Some(Meaning::Nothing);
        }
        let letters = argument.strip_prefix('-')?;
        if letters.starts_with('-') || !self.bundles_letters {
            return Some(match argument.split_once('=') {
                Some((option, value)) => {
                    self.look_up(option, Some(value)).unwrap_or(Meaning::Nothing)
                }
                None => Meaning::Unknown,
            });
        }
        for (at, letter) in letters.char_indices() {
            // What follows a letter that takes a value is that value.
            let value = Some(&letters[at + letter.len_utf8()..]).filter(|rest| !rest.is_empty());
            if let Some(meaning) = self.look_up(&format!("-{letter}"), value) {
                return Some(meaning);
            }
        }
        Some(Meaning::Nothing)
    }

    /// The meaning of a known option, whose `value` may have come in the same argument.
    fn look_up<'a>(&self, option: &str, value: Option<&'a str>) -> Option<Meaning<'a>> {
        if lists(self.naming_options, option) {
            Some(Meaning::Names(value))
        } else if lists(self.inline_options, option) {
            Some(Meaning::Inline)
        } else if !lists(self.valued_options, option) {
            None
        } else if value.is_some() {
            Some(Meaning::Nothing)
        } else {
            Some(Meaning::TakesNextArgument)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_run_is_told_from_options_their_values_and_inline_code() {
        for (line, expected) in [
            ("/usr/bin/python3.11 -u -W ignore /srv/worker.py --fast", "worker.py"),
            ("python3 -m http.server", "http.server"),
            ("python3 -umhttp.server 8000", "http.server"),
            ("python3 -uc print(1)", ""),
            ("python3 -Xutf8 a.py", "a.py"),
            ("python3 -", ""),
            ("Python.EXE job.py", "job.py"),
            ("perl -Mfeature=say job.pl", "job.pl"),
            ("ruby -E utf-8 -rjson job.rb", "job.rb"),
            ("php -d memory_limit=1G -f cron.php", "cron.php"),
            ("php -S 127.0.0.1:8000 -t public", ""),
            ("bash -eo pipefail ./deploy.sh", "deploy.sh"),
            ("bash --norc +o history deploy", "deploy"),
            ("sh -c ./deploy.sh", ""),
            ("sh -- -odd.sh", "-odd.sh"),
            ("node --require ./hook.js server.js", "server.js"),
            ("node --env-file .env --loader ts-node/esm -C development app.js", "app.js"),
            ("node --max-old-space-size=4096 server", "server"),
            ("node --inspect app.js", "app.js"),
            ("node --enable-source-maps /usr/bin/tsc --watch", "tsc"),
            ("node --option-of-the-future value app.js", ""),
            ("node --option-of-the-future /var/value app.js", ""),
            ("deno run -A --config deno.json main.ts", "main.ts"),
            ("bun install", ""),
            ("java -Xmx1g -jar /opt/app.jar", "app.jar"),
            ("java -jar -Dx=y app.jar", "app.jar"),
            ("java -cp a.jar:b.jar shop.Broker -jar other.jar", "shop.Broker Broker"),
            ("java @options --add-opens java.base/java.io=ALL-UNNAMED Main", "Main"),
            ("java -p mods -m shop/shop.api.Server", "shop.api.Server Server"),
            ("java --module=shop.api", "shop.api"),
            ("java -version", ""),
            ("dotnet /srv/Shop.Api.dll", "Shop.Api.dll"),
            ("dotnet exec --runtimeconfig x.json tool.dll", "tool.dll"),
            ("dotnet test Shop.Tests.dll", ""),
            ("busybox sh nightly.sh", "nightly.sh sh"),
            ("busybox httpd -f", "httpd"),
            ("vim notes.py", ""),
        ] {
            let arguments: Vec<&str> = line.split(' ').collect();
            assert_eq!(hosted_names(&arguments).join(" "), expected, "{line}");
        }
    }
}
