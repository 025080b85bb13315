//! Command lines, shortened so that the part that tells them apart still shows.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::{printable, truncate, width};

const SOURCE_EXTENSIONS: [&str; 22] = [
    "c", "C", "cc", "cpp", "cxx", "c++", "cppm", "m", "mm", "cu", "S", "f", "f90", "F90", "adb",
    "pas", "rs", "go", "swift", "hs", "ml", "zig",
];

/// A program's name, and its command line with the program first if that is known.
pub type Command<'a> = (&'a str, Option<Vec<&'a str>>);

pub fn command<'a>(name: &'a str, words: Option<&'a [String]>) -> Command<'a> {
    (name, words.map(|words| words.iter().map(String::as_str).collect()))
}

/// Each command as printable text of at most `columns`. One that is too long keeps the arguments
/// that are rarest among the commands of its program, as in `cc1 … parser.c`.
pub fn shorten_commands(commands: &[Command], columns: usize, unicode: bool) -> Vec<String> {
    let programs = programs_of(commands);
    let gap = if unicode { "…" } else { "..." };
    let shorten = |(name, command): &Command| {
        let text = match command {
            Some(command) => programs[name].shorten(name, command, columns, gap),
            None => format!("{} (arguments not seen)", printable(name)),
        };
        truncate(&text, columns).into_owned()
    };
    commands.iter().map(shorten).collect()
}

/// For each command, the index in its command line of the argument that best tells it from the
/// others, such as a compiler's source file. `None` if it has only options and temporary names.
pub fn telling_arguments(commands: &[Command]) -> Vec<Option<usize>> {
    let programs = programs_of(commands);
    let telling = |(name, command): &Command| {
        let arguments = command.as_ref()?.get(1..)?;
        let index = *programs[name].most_telling(arguments).first()?;
        let word = arguments[index];
        if word.starts_with('-') || looks_generated(word) { None } else { Some(index + 1) }
    };
    commands.iter().map(telling).collect()
}

/// A word as one would type it in a shell, so that `sh -c 'a b'` does not read as `sh -c a b`.
pub fn quoted(word: &str) -> Cow<'_, str> {
    let is_special = |c: char| c.is_whitespace() || "'\"`$;&|<>()".contains(c);
    if !word.is_empty() && !word.contains(is_special) {
        Cow::Borrowed(word)
    } else if word.contains('\'') && !word.contains(['"', '`', '$', '\\']) {
        Cow::Owned(format!("\"{word}\""))
    } else {
        Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
    }
}

fn programs_of<'a>(commands: &[Command<'a>]) -> HashMap<&'a str, Program<'a>> {
    let mut programs: HashMap<&str, Program> = HashMap::new();
    for (name, command) in commands {
        if let Some(command) = command {
            programs.entry(name).or_default().add(command);
        }
    }
    programs
}

/// What the commands of one program have in common.
#[derive(Default)]
struct Program<'a> {
    commands: usize,
    /// In how many of the commands each word occurs.
    occurrences: HashMap<&'a str, usize>,
}

impl<'a> Program<'a> {
    fn add(&mut self, command: &[&'a str]) {
        self.commands += 1;
        for word in command.iter().copied().collect::<HashSet<_>>() {
            *self.occurrences.entry(word).or_default() += 1;
        }
    }

    fn shorten(&self, name: &str, command: &[&str], columns: usize, gap: &str) -> String {
        let Some((program, arguments)) = command.split_first() else {
            return printable(name).into_owned();
        };
        // A process that has set its own title has it all in the first word.
        let program = if program.contains(' ') { program } else { file_name(program) };
        let program = printable(program);
        let mut shown: Vec<Option<String>> =
            arguments.iter().map(|word| Some(shown_as(word))).collect();
        let whole = join(&program, &shown, gap);
        if width(&whole) <= columns {
            return whole;
        }
        shown.fill(None);
        for index in self.most_telling(arguments) {
            let is_first = shown.iter().all(Option::is_none);
            let word = shown_as(arguments[index]);
            shown[index] = Some(word.clone());
            let excess = width(&join(&program, &shown, gap)).saturating_sub(columns);
            if excess > 0 && is_first {
                shown[index] = Some(cut(&word, width(&word).saturating_sub(excess), gap));
            } else if excess > 0 {
                shown[index] = None;
            }
        }
        join(&program, &shown, gap)
    }

    /// The indexes of the few arguments that are worth showing, best first.
    fn most_telling(&self, arguments: &[&str]) -> Vec<usize> {
        let occurrences = |index: usize| self.occurrences[arguments[index]];
        let mut seen = HashSet::new();
        let mut indexes: Vec<usize> =
            (0..arguments.len()).filter(|&index| seen.insert(arguments[index])).collect();
        keep_if_any(&mut indexes, |index| !looks_generated(arguments[index]));
        keep_if_any(&mut indexes, |index| occurrences(index) < self.commands);
        let follows = |index: usize, option: &str| index > 0 && arguments[index - 1] == option;
        // GCC repeats the source as the base name of its dumps, in a form that may name no file.
        let is_source =
            |index: usize| is_source_file(arguments[index]) && !follows(index, "-dumpbase");
        // A compile is known by its source, and any other step by what it makes.
        keep_if_any(&mut indexes, |index| is_source(index) || follows(index, "-o"));
        keep_if_any(&mut indexes, is_source);
        keep_if_any(&mut indexes, |index| !arguments[index].starts_with('-'));
        indexes.sort_by_key(|&index| {
            let is_option_value = index > 0 && arguments[index - 1].starts_with('-');
            let has_extension = file_name(arguments[index]).contains('.');
            (occurrences(index), is_option_value && !has_extension)
        });
        indexes.truncate(3);
        indexes
    }
}

fn shown_as(argument: &str) -> String {
    quoted(&printable(argument)).into_owned()
}

/// A compile also names its by-products, such as `parser.d` and `parser.lo`, which are just as rare.
fn is_source_file(word: &str) -> bool {
    let Some((stem, extension)) = file_name(word).rsplit_once('.') else { return false };
    !stem.is_empty() && !word.starts_with('-') && SOURCE_EXTENSIONS.contains(&extension)
}

/// Keeps those that are `wanted`, unless that would leave none.
fn keep_if_any(indexes: &mut Vec<usize>, wanted: impl Fn(usize) -> bool) {
    if indexes.iter().any(|&index| wanted(index)) {
        indexes.retain(|&index| wanted(index));
    }
}

/// Whether a word is a temporary file or holds a hash. Those differ, but tell a reader nothing.
pub fn looks_generated(word: &str) -> bool {
    let path = word.rsplit('=').next().unwrap_or(word);
    let directory = &path[..path.len() - file_name(path).len()];
    let is_temporary =
        ["/tmp/", "/T/", "\\Temp\\"].iter().any(|temporary| directory.ends_with(temporary));
    let has_hash = file_name(word).split(|c: char| !c.is_ascii_hexdigit()).any(|it| it.len() >= 16);
    (is_temporary && !is_source_file(word)) || has_hash
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Cuts a word to `columns`. A path keeps its end, and a script or a sentence its start.
fn cut(word: &str, columns: usize, gap: &str) -> String {
    if word.contains(' ') {
        return truncate(word, columns).into_owned();
    }
    let room = columns.saturating_sub(width(gap));
    let mut start = word.len();
    for (index, _) in word.char_indices().rev() {
        if width(&word[index..]) > room {
            break;
        }
        start = index;
    }
    format!("{gap}{}", &word[start..])
}

/// Puts one `gap` for each stretch of arguments that is left out.
fn join(program: &str, arguments: &[Option<String>], gap: &str) -> String {
    let mut words = vec![program];
    for argument in arguments {
        match argument {
            Some(word) => words.push(word),
            None if words.last() == Some(&gap) => {}
            None => words.push(gap),
        }
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shortened(lines: &[String], columns: usize) -> Vec<String> {
        let commands: Vec<Command> =
            lines.iter().map(|it| ("p", Some(it.split(' ').collect()))).collect();
        shorten_commands(&commands, columns, true)
    }

    #[test]
    fn the_part_that_differs_shows_and_temporary_files_do_not() {
        let cc1 = |file: &str, temporary: &str| {
            format!(
                "/usr/lib/gcc/cc1 -quiet -imultiarch x86_64-linux-gnu {file} -dumpbase {file} -O2 \
                 -o /tmp/{temporary}.s"
            )
        };
        let lines = [cc1("parser.c", "ccA1"), cc1("lexer.c", "ccB2")];
        assert_eq!(shortened(&lines, 40), ["cc1 … parser.c …", "cc1 … lexer.c …"]);
        assert_eq!(shortened(&["/bin/gzip -9 a\x1b".into()], 40), [r"gzip -9 a\x1b"]);
    }

    #[test]
    fn a_compile_is_known_by_its_source_and_not_by_its_by_products() {
        let cc1 = |name: &str| {
            format!(
                "cc1 -quiet -MD .libs/{name}.d -MF .deps/{name}.Tpo -MT {name}.lo -D PIC {name}.c \
                 -dumpbase-ext .c -o /tmp/cc{name}.s"
            )
        };
        assert_eq!(shortened(&[cc1("scanner"), cc1("parser")], 56)[0], "cc1 … scanner.c …");
        assert_eq!(shortened(&[cc1("scanner")], 56), ["cc1 … scanner.c …"]);
    }

    #[test]
    fn a_link_is_known_by_its_output_and_a_compile_by_one_source() {
        let ld = "ld -plugin /usr/lib/gcc/liblto_plugin.so -pie -o app /lib/Scrt1.o a.o b.o -lc";
        assert_eq!(shortened(&[ld.into()], 56), ["ld … app …"]);
        let cc1 = "cc1 -quiet -imultiarch x86_64-linux-gnu mk/b.c -dumpbase y.c -o /tmp/cc1.s";
        assert_eq!(shortened(&[cc1.into()], 56), ["cc1 … mk/b.c …"]);
    }

    #[test]
    fn words_keep_their_quoting() {
        let words = ["-O2", "a b", "", "it's", "'$x"].map(quoted);
        assert_eq!(words, ["-O2", "'a b'", "''", "\"it's\"", r"''\''$x'"]);
    }

    #[test]
    fn a_long_path_keeps_its_end_and_any_width_is_kept_to() {
        let lines = ["a", "b"].map(|file| format!("cc -c /{}/{file}.c", "日".repeat(50)));
        assert_eq!(shortened(&lines, 16)[1], "cc … …日日日/b.c");
        for columns in 0..30 {
            assert!(shortened(&lines, columns).iter().all(|text| width(text) <= columns));
        }
    }
}
