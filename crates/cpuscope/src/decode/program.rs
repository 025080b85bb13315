//! The names of a program, from its arguments.

use crate::model::process::Names;

/// Interpreters, with the letters of the options that bring code instead of a file, and of
/// those that take a value.
const INTERPRETERS: [(&[&str], &str, &str); 7] = [
    (&["python", "pythonw", "pypy"], "c", "WXm"),
    (&["sh", "bash", "dash", "zsh", "ksh", "ash", "fish"], "cs", "oO"),
    (&["perl"], "eE", "IMm"),
    (&["ruby"], "e", "IrEC"),
    (&["node", "nodejs"], "ep", "r"),
    (&["php"], "r", "cdS"),
    (&["lua", "luajit", "tclsh"], "e", "l"),
];

fn base_name(path: &str) -> &str {
    path.rsplit(|c| c == '/' || (cfg!(windows) && c == '\\')).next().unwrap_or(path)
}

/// The file name of the script, module or jar that these arguments have an interpreter run.
pub(crate) fn script_name(arguments: &[String]) -> Option<&str> {
    let (program, rest) = arguments.split_first()?;
    let program = base_name(program).to_ascii_lowercase();
    let family =
        program.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let mut rest = rest.iter().map(String::as_str);
    if matches!(family, "java" | "javaw") {
        return rest.skip_while(|&argument| argument != "-jar").nth(1).map(base_name);
    }
    let (kin, brings_code, takes_value) =
        INTERPRETERS.iter().find(|(names, ..)| names.contains(&family))?;
    while let Some(argument) = rest.next() {
        match argument.strip_prefix('-') {
            None => return Some(base_name(argument)).filter(|name| !name.is_empty()),
            Some("" | "-eval" | "-print" | "-command") => return None,
            Some("-require" | "-import" | "-rcfile") => _ = rest.next(),
            Some(long) if long.starts_with('-') => {}
            Some(letters) => {
                // What follows a letter that takes a value is that value.
                match letters.find(|c| brings_code.contains(c) || takes_value.contains(c)) {
                    Some(at) if letters[at..].starts_with(|c| brings_code.contains(c)) => {
                        return None;
                    }
                    Some(at) if kin[0] == "python" && letters[at..].starts_with('m') => {
                        return Some(&letters[at + 1..])
                            .filter(|it| !it.is_empty())
                            .or(rest.next());
                    }
                    Some(at) if at + 1 == letters.len() => _ = rest.next(),
                    _ => {}
                }
            }
        }
    }
    None
}

/// The names of a process whose table entry says `short`, which is cut at `longest` bytes.
#[cfg_attr(windows, allow(dead_code))]
pub(crate) fn names(
    short: &str,
    longest: usize,
    executable: Option<&str>,
    arguments: &[String],
) -> Names {
    let executable =
        executable.map(|path| base_name(path.strip_suffix(" (deleted)").unwrap_or(path)));
    let invoked =
        arguments.first().map(|first| base_name(first)).filter(|name| !name.contains(' '));
    let script = script_name(arguments);
    // A script that was started by its own name follows its interpreter, whatever that is.
    let by_shebang = arguments.iter().skip(1).take(2).map(|argument| base_name(argument));
    let stem = short.trim_end_matches(char::REPLACEMENT_CHARACTER);
    let mut whole = invoked.into_iter().chain(executable).chain(by_shebang);
    let whole =
        whole.find(|name| short.len() >= longest && name.starts_with(stem)).unwrap_or(short);

    // A process that has renamed itself has said what it wants to be called.
    let renamed = invoked != Some(whole) && executable != Some(whole);
    let shown = script.filter(|_| !renamed).unwrap_or(whole);
    let mut aliases: Vec<String> = [Some(whole), executable, invoked, script]
        .into_iter()
        .flatten()
        .map(String::from)
        .collect();
    aliases.retain(|alias| alias != shown && !alias.is_empty());
    aliases.dedup();
    Names { shown: shown.into(), aliases }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(String::from).collect()
    }

    #[test]
    fn scripts_are_told_from_options_and_inline_code() {
        for (line, script) in [
            ("/usr/bin/python3.11 -u -W ignore /srv/worker.py --fast", Some("worker.py")),
            ("python3 -m http.server", Some("http.server")),
            ("python3 -umhttp.server 8000", Some("http.server")),
            ("perl -Mfeature=say job.pl", Some("job.pl")),
            ("ruby -E utf-8 -rjson job.rb", Some("job.rb")),
            ("python3 -uc print(1)", None),
            ("python3 -Xutf8 a.py", Some("a.py")),
            ("bash -eo pipefail ./deploy.sh", Some("deploy.sh")),
            ("sh -c ./deploy.sh", None),
            ("node --require ./hook.js server.js", Some("server.js")),
            ("java -Xmx1g -jar /opt/app.jar", Some("app.jar")),
            ("Python.EXE job.py", Some("job.py")),
            ("vim notes.py", None),
            ("python3 -", None),
        ] {
            assert_eq!(script_name(&words(line)), script, "{line}");
        }
    }

    #[test]
    fn a_cut_name_is_made_whole_and_the_stump_finds_nothing() {
        let long = "a-program-with-a-long-name";
        let found = names(&long[..15], 15, None, &words(&format!("./{long} -v")));
        assert_eq!(found, Names { shown: long.into(), aliases: vec![] });
        let found =
            names(&long[..15], 15, Some("/usr/bin/gawk"), &words(&format!("awk -f /bin/{long}")));
        assert_eq!(&*found.shown, long);
    }

    #[test]
    fn a_script_is_shown_and_its_interpreter_still_finds_it() {
        let found =
            names("python3", 15, Some("/usr/bin/python3.11 (deleted)"), &words("python3 w.py"));
        assert_eq!(&*found.shown, "w.py");
        assert!(
            ["python3", "python3.11"].iter().all(|name| found.aliases.contains(&name.to_string()))
        );
    }

    #[test]
    fn a_file_that_a_program_opens_is_not_its_name() {
        let found = names("vim", 15, Some("/usr/bin/vim"), &words("vim vimrc"));
        assert_eq!(found, Names { shown: "vim".into(), aliases: vec![] });
    }
}
