//! Programs that run other programs, and how to find in their arguments what they run.

use super::base_name;
use super::stand_ins::is_link_to_open_file;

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
    /// It has commands of its own, so only a word with one of the `endings` is a script.
    has_subcommands: bool,
    /// The subcommands that run a script. What follows any other is only worked on.
    running_subcommands: &'static str,
}

const PLAIN: Runtime = Runtime {
    names: "",
    bundles_letters: true,
    naming_options: "",
    inline_options: "",
    valued_options: "",
    endings: "",
    has_subcommands: false,
    running_subcommands: "",
};

const JAVASCRIPT: &str = ".js .mjs .cjs .jsx .ts .mts .cts .tsx";

const RUNTIMES: &[Runtime] = &[
    Runtime {
        names: "python pythonw pypy platform-python",
        naming_options: "-m",
        inline_options: "-c",
        valued_options: "-W -X --check-hash-based-pycs --jit",
        ..PLAIN
    },
    Runtime {
        names: "sh bash dash zsh ksh ash",
        inline_options: "-c -s",
        valued_options: "-o -O +o +O --rcfile --init-file",
        ..PLAIN
    },
    Runtime {
        names: "fish",
        inline_options: "-c --command",
        valued_options: "-C -d -f -o -p --init-command --debug --features --debug-output --profile",
        ..PLAIN
    },
    Runtime {
        names: "pwsh powershell",
        bundles_letters: false,
        inline_options: "-c -Command -command",
        endings: ".ps1",
        has_subcommands: true,
        ..PLAIN
    },
    Runtime {
        names: "cmd",
        endings: ".bat .cmd",
        has_subcommands: true,
        running_subcommands: "/c /k /d /q /s call",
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
    // Lua runs a script after the code of `-e`.
    Runtime { names: "lua luajit", valued_options: "-e -l -j", ..PLAIN },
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
        running_subcommands: "inspect",
        ..PLAIN
    },
    Runtime {
        names: "deno",
        valued_options: "--preload --require --import",
        endings: JAVASCRIPT,
        has_subcommands: true,
        running_subcommands: "run serve",
        ..PLAIN
    },
    Runtime {
        names: "bun",
        inline_options: "-e -p --eval --print",
        valued_options: "-r --preload --require --import",
        endings: JAVASCRIPT,
        has_subcommands: true,
        running_subcommands: "run",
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
        valued_options: "--startup-hook",
        endings: ".dll .exe",
        has_subcommands: true,
        running_subcommands: "exec",
        ..PLAIN
    },
];

/// Programs whose first argument says which of their built-in programs to be.
const MULTI_CALL: &str = "busybox toybox";

fn lists(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// A program's file name without its version or `.exe`: `python` for `/usr/bin/python3.11`.
/// A version can follow a dash, as in `node-22`, and can end in the letters of a build, as in
/// `python3.14t`.
fn family(program: &str) -> String {
    let name = base_name(program).to_ascii_lowercase();
    let name = name.trim_end_matches(".exe");
    let is_version = |c: char| c.is_ascii_digit() || c == '.';
    let without_letters = name.trim_end_matches(char::is_alphabetic);
    let has_build_letters = name.len() - without_letters.len() <= 2
        && without_letters.ends_with(|c: char| c.is_ascii_digit());
    let name = if has_build_letters { without_letters } else { name };
    name.trim_end_matches(is_version).trim_end_matches('-').to_owned()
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
    let hosted = hosted.filter(|path| !is_link_to_open_file(path));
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

fn is_class_or_jar(word: &str) -> bool {
    let last_part = word.rsplit('.').next().unwrap_or(word);
    last_part == "jar" || last_part.starts_with(char::is_uppercase)
}

/// What an option means for the search for a script.
enum Meaning<'a> {
    /// It names what is run, with this value or else with the next argument.
    Names(Option<&'a str>),
    Inline,
    TakesNextArgument,
    /// The next argument may be its value.
    Unknown,
    /// More arguments are in a file, as after Java's `@`.
    ArgumentFile,
    Nothing,
}

impl Runtime {
    fn find_hosted<'a>(&self, arguments: &[&'a str]) -> Option<&'a str> {
        let mut may_be_value = false;
        let mut follows_argument_file = false;
        let mut rest = arguments.iter().copied();
        while let Some(argument) = rest.next() {
            if argument == "--" {
                return rest.next().filter(|it| !self.has_subcommands || self.has_ending(it));
            }
            let Some(meaning) = self.meaning_of(argument) else {
                if lists(self.running_subcommands, &argument.to_ascii_lowercase()) {
                    may_be_value = false;
                    continue;
                }
                if self.has_subcommands && !self.has_ending(argument) {
                    if !std::mem::take(&mut may_be_value) {
                        return None;
                    }
                    continue;
                }
                // The file may have named the main class, and this is then an argument for that.
                if follows_argument_file && !is_class_or_jar(argument) {
                    return None;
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
                Meaning::ArgumentFile => follows_argument_file = true,
                Meaning::Nothing => {}
            }
        }
        None
    }

    fn has_ending(&self, word: &str) -> bool {
        let word = word.to_ascii_lowercase();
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
        if argument.starts_with('@') {
            return Some(Meaning::ArgumentFile);
        }
        // A shell turns an option off with `+`.
        if argument.starts_with('+') {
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
            // Punctuation starts the value of the letter before it, as in `perl -d:Trace`.
            if !letter.is_alphanumeric() {
                return Some(Meaning::Nothing);
            }
            // What follows a letter that takes a value is that value.
            let value = Some(&letters[at + letter.len_utf8()..]).filter(|rest| !rest.is_empty());
            if let Some(meaning) = self.look_up(&format!("-{letter}"), value) {
                return Some(meaning);
            }
        }
        Some(Meaning::Unknown)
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
            ("python3.14t worker.py", "worker.py"),
            ("python3.6dm worker.py", "worker.py"),
            ("/usr/libexec/platform-python3.6 /usr/sbin/tuned", "tuned"),
            ("node-22 app.js", "app.js"),
            ("node2nix package.json", ""),
            ("lua5.1 -e CODE /path/busted", "busted"),
            ("lua5.1 -e CODE", ""),
            ("luajit -j off x.lua", "x.lua"),
            ("java @args.txt nogui", ""),
            ("java @args.txt -jar forge.jar nogui", "forge.jar"),
            ("deno run -r main.ts", "main.ts"),
            ("deno run -c deno.json main.ts", "main.ts"),
            ("deno fmt main.ts", ""),
            ("bun add highlight.js", ""),
            ("bun -r ./hook.js run app.ts", "app.ts"),
            ("node inspect app.js", "app.js"),
            ("ruby -W:no-deprecated app.rb", "app.rb"),
            ("perl -d:Trace job.pl", "job.pl"),
            ("perl -0777ne print notes", ""),
            ("fish -C foo s.fish", "s.fish"),
            ("bash -C s.sh", "s.sh"),
            ("bash /dev/fd/63", ""),
            ("powershell.exe -NoProfile -ExecutionPolicy Bypass -File job.ps1", "job.ps1"),
            ("pwsh -Command Get-Content job.ps1", ""),
            ("cmd.exe /D /C BUILD.BAT all", "BUILD.BAT"),
            ("cmd.exe /c type build.bat", ""),
        ] {
            let arguments: Vec<&str> = line.split(' ').collect();
            assert_eq!(hosted_names(&arguments).join(" "), expected, "{line}");
        }
    }
}
