//! The names of a process.
//!
//! A process answers to the name in the process table (its `comm`), to its executable, to the
//! name that it was started by, to what it runs if it is a runtime, and to the first word of a
//! title that it has written over its arguments. Anyone may read all of those but the executable,
//! so that is used for the name to show only when nothing else can complete a `comm`.

mod runtimes;
mod stand_ins;

pub(crate) use runtimes::{hosted_names, is_runtime};

use crate::model::process::Names;

/// Ends a name that may have been cut short.
const CUT_MARK: char = '…';

/// Names that programs give their main thread. The kernel takes that for the name of the process.
const MAIN_THREADS: [&str; 3] = ["MainThread", "node-MainThread", "GeckoMain"];

/// First words of titles that differ from the command that starts the program.
const COMMANDS_OF_TITLES: [(&str, &str); 2] = [("celeryd", "celery"), ("PM2", "pm2")];

fn base_name(path: &str) -> &str {
    path.rsplit(|c| c == '/' || (cfg!(windows) && c == '\\')).next().unwrap_or(path)
}

/// Whether a process that has the name `name` is one that `wanted` asks for. A name that was cut
/// short stands for every name that it may have been.
pub(crate) fn answers_to(name: &str, wanted: &str) -> bool {
    name == wanted || name.strip_suffix(CUT_MARK).is_some_and(|stump| wanted.starts_with(stump))
}

/// The first word of the title that a process has put in place of its first argument, as in
/// `nginx: worker process` or `[celeryd: celery@host:MainProcess]`.
#[cfg_attr(windows, allow(dead_code))]
pub(crate) fn first_word_of_title(first_argument: &str) -> Option<&str> {
    let (word, _) = first_argument.split_once([' ', ':'])?;
    let word = word.trim_start_matches(['[', '(']).trim_end_matches([']', ')']);
    let is_name = word.starts_with(char::is_alphanumeric) && !word.contains(['/', '\\']);
    is_name.then_some(word)
}

/// The commands that start a framework build of Python on macOS. Each executes
/// `Versions/3.12/.../Python`, and puts that path in place of its own name.
fn commands_of_framework_python(path: &str) -> Vec<String> {
    let version = path.split('/').skip_while(|folder| *folder != "Versions").nth(1);
    match version {
        Some(version) if base_name(path) == "Python" => {
            let major = version.split('.').next().unwrap_or(version);
            ["", major, version].map(|suffix| format!("python{suffix}")).into()
        }
        _ => Vec::new(),
    }
}

/// The names of a process whose `comm` the kernel cuts at `longest` bytes.
#[cfg_attr(windows, allow(dead_code))]
pub(crate) fn names(
    comm: &str,
    longest: usize,
    executable: Option<&str>,
    arguments: &[String],
) -> Names {
    let executable =
        executable.map(|path| base_name(path.strip_suffix(" (deleted)").unwrap_or(path)));
    match stand_ins::see_through(comm, executable, arguments) {
        Some(real) => own_names(&real.name, usize::MAX, None, &real.arguments),
        None => own_names(comm, longest, executable, arguments),
    }
}

/// The names of a process that was started by a name of its own. `executable` is a file name.
fn own_names(comm: &str, longest: usize, executable: Option<&str>, arguments: &[String]) -> Names {
    let may_be_cut = comm.len() >= longest;
    // The cut may have gone through a character.
    let stump = comm.trim_end_matches(char::REPLACEMENT_CHARACTER);
    let completes_comm = |name: &str| name == comm || (may_be_cut && name.starts_with(stump));

    let first = arguments.first().map_or("", String::as_str);
    // A file name can have a space in it too.
    let title = if executable == Some(first) { None } else { first_word_of_title(first) };
    let mut words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    // Some programs join their arguments into one. A path with a space in it looks the same.
    if title.is_some() || (words.len() == 1 && !completes_comm(base_name(first))) {
        words = first.split_ascii_whitespace().collect();
    }
    let invoked = title.or(words.first().map(|word| base_name(word)));
    let hosted = hosted_names(&words);
    let command = COMMANDS_OF_TITLES.iter().find(|(word, _)| Some(*word) == title);
    let command = command.map(|(_, command)| *command);

    // A script that was started by its own name follows its interpreter, whatever that is.
    let by_shebang = words.iter().skip(1).take(2).map(|word| base_name(word));
    let mut candidates = invoked.into_iter().chain(by_shebang).chain(executable);
    let whole_comm = candidates.find(|name| completes_comm(name));
    let is_thread_name =
        MAIN_THREADS.contains(&comm) || (whole_comm.is_none() && invoked.is_some_and(is_runtime));

    let shown = if let Some(name) = hosted.first() {
        name.to_string()
    } else if let Some(word) = title
        && comm != first
    {
        command.unwrap_or(word).to_owned()
    } else if let Some(program) = invoked
        && is_thread_name
    {
        program.to_owned()
    } else if let Some(whole) = whole_comm {
        whole.to_owned()
    } else if comm.len() == longest || (may_be_cut && stump != comm) {
        format!("{stump}{CUT_MARK}")
    } else {
        comm.to_owned()
    };

    let mut aliases: Vec<String> = Vec::new();
    let framework = commands_of_framework_python(first);
    let others = [Some(whole_comm.unwrap_or(comm)), executable, invoked, command];
    for alias in
        others.into_iter().flatten().chain(hosted).chain(framework.iter().map(String::as_str))
    {
        if !alias.is_empty() && alias != shown && !aliases.iter().any(|known| known == alias) {
            aliases.push(alias.to_owned());
        }
    }
    Names { shown: shown.into(), aliases }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    /// The names on Linux, where `|` separates the arguments.
    fn names_of(comm: &str, executable: Option<&str>, line: &str) -> Names {
        let arguments: Vec<String> = line.split_terminator('|').map(String::from).collect();
        names(&comm[..comm.len().min(15)], 15, executable, &arguments)
    }

    fn is_found(names: &Names, wanted: &str) -> bool {
        let mut all = names.aliases.iter().map(String::as_str).chain([&*names.shown]);
        all.any(|name| answers_to(name, wanted))
    }

    #[test]
    fn a_user_who_cannot_read_the_executable_gets_the_same_answer() {
        let gunicorn = "gunicorn: worker [shop:app]";
        let celery = "[celeryd: celery@host:MainProcess] -active- (worker)";
        let long = "a-program-with-a-long-name";
        for (comm, executable, line, shown, also) in [
            (gunicorn, "python3.11", gunicorn, "gunicorn", ""),
            (celery, "python3.11", celery, "celery", "celeryd"),
            ("php-fpm8.2", "php-fpm8.2", "php-fpm: pool www  ", "php-fpm", "php-fpm8.2"),
            ("postgres", "postgres", "postgres: 15/main: checkpointer ", "postgres", ""),
            ("nginx", "nginx", "nginx: master process /usr/sbin/nginx", "nginx", ""),
            ("bundle", "ruby3.1", "sidekiq 7.2.0 shop [0 of 5 busy]", "sidekiq", "bundle"),
            ("npm start", "node", "npm start", "npm start", "npm"),
            ("ray::IDLE", "python3", "ray::IDLE", "ray::IDLE", "ray"),
            ("redis-server", "redis-check-rdb", "/bin/redis-server *:6379", "redis-server", ""),
            ("node /app/server.js", "node", "node /app/server.js", "server.js", "node"),
            ("MainThread", "node", "node|build.js", "build.js", "node"),
            ("MainThread", "node", "node|-e|1", "node", ""),
            ("MainThread", "packed", "./packed", "packed", ""),
            ("event-loop", "python3", "python3|w.py", "w.py", "event-loop"),
            ("python3", "python3.11 (deleted)", "python3|w.py", "w.py", "python3"),
            ("java", "java", "java|-cp|a.jar|shop.Broker", "shop.Broker", "Broker"),
            ("systemd", "systemd", "/sbin/init|splash", "systemd", "init"),
            ("My App", "My App", "/opt/My App", "My App", ""),
            (long, long, "./a-program-with-a-long-name|-v", long, ""),
            (long, "gawk", "awk|-f|/bin/a-program-with-a-long-name", long, "awk"),
            ("Isolated Web Content", "firefox", "firefox|-x", "Isolated Web Co…", "firefox"),
            ("ksoftirqd/0", "", "", "ksoftirqd/0", ""),
        ] {
            for executable in [None, Some(executable)] {
                let names = names_of(comm, executable, line);
                assert_eq!(&*names.shown, shown, "{line}");
                assert!(also.is_empty() || is_found(&names, also), "{line}: {names:?}");
            }
        }
    }

    #[test]
    fn the_executable_finds_a_process_where_it_can_be_read() {
        let names = names_of("python3", Some("/usr/bin/python3.11 (deleted)"), "python3|w.py");
        assert!(is_found(&names, "python3.11"));
    }

    #[test]
    fn a_link_to_an_open_file_and_a_loader_are_not_names() {
        let glibc = "ld-linux-x86-64.so.2";
        for (comm, executable, line, shown) in [
            ("exe", "/opt/chat", "/proc/self/exe|--type=renderer", "chat"),
            ("exe", "/opt/chat", "/proc/self/exe --type=renderer", "chat"),
            ("exe", "/opt/chat", "", "chat"),
            ("exe", "/bin/dockerd", "docker-untar|/", "docker-untar"),
            ("exe", "/bin/python3", "/proc/812/exe|w.py", "w.py"),
            ("3", "/opt/chat", "/dev/fd/3", "chat"),
            ("3", "/bin/python3.11", "python3|/dev/fd/3", "python3"),
            ("6", "/bin/runc", "/proc/self/fd/6|init", "runc"),
            ("renderer", "/opt/chat", "/proc/self/exe", "renderer"),
            ("2048", "/bin/gawk", "awk|-f|/games/2048", "2048"),
            ("exe", "/tmp/exe", "./exe", "exe"),
            (glibc, glibc, "/lib64/ld-linux-x86-64.so.2|/opt/chat|-v", "chat"),
            (glibc, glibc, "ld-linux-x86-64.so.2|--library-path|/l|--inhibit-cache|./chat", "chat"),
            (glibc, glibc, "ld-linux-x86-64.so.2|--argv0|py|/bin/python3|w.py", "w.py"),
            (glibc, glibc, "ld-linux-x86-64.so.2|--version", glibc),
            ("ld-musl-x86_64.so.1", "libc.so", "/lib/ld-musl-x86_64.so.1|--|/opt/chat", "chat"),
            ("ld.gold", "ld.gold", "ld.gold|main.o", "ld.gold"),
        ] {
            assert_eq!(&*names_of(comm, Some(executable), line).shown, shown, "{line}");
        }
        assert!(!is_found(&names_of("exe", Some("/opt/chat"), "/proc/self/exe"), "exe"));
    }

    #[test]
    fn a_framework_python_answers_to_the_commands_that_start_it() {
        let line =
            "/Python.framework/Versions/3.12/Resources/Python.app/Contents/MacOS/Python|w.py";
        let names = names_of("Python", None, line);
        assert_eq!(&*names.shown, "w.py");
        assert!(is_found(&names, "python3") && is_found(&names, "python3.12"), "{names:?}");
    }

    #[test]
    fn a_stump_finds_a_process_only_if_its_whole_name_is_unknown() {
        let long = "a-program-with-a-long-name";
        let known = names_of(long, None, long);
        assert_eq!(known, Names { shown: long.into(), aliases: vec![] });
        let unknown = names_of(long, None, "");
        assert!(is_found(&unknown, long) && is_found(&unknown, &long[..15]));
        assert!(!is_found(&unknown, &long[..14]));
    }

    #[test]
    fn what_a_program_works_on_is_not_its_name() {
        for (comm, line, word) in [
            ("vim", "vim|vimrc", "vimrc"),
            ("postgres", "postgres: alice shop [local] idle", "alice"),
            ("sshd", "sshd: alice@pts/0", "0"),
            ("server", "/opt/my app/server", "my"),
        ] {
            assert!(!is_found(&names_of(comm, None, line), word), "{line}");
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn any_process_has_names_without_repeats(
            comm in "\\PC{0,15}",
            line in "(node|java|python3|busybox|é)([ |:](-|--|@)?[a-zé./=]{0,5}){0,5}",
        ) {
            let arguments: Vec<String> = line.split('|').map(String::from).collect();
            let names = names(&comm, 15, None, &arguments);
            prop_assert!(names.aliases.iter().all(|alias| *alias != *names.shown));
        }
    }
}
