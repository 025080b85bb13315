//! Pid files, however they were saved.

/// The PIDs in a file: all of them if every line that is not blank holds one, and otherwise that
/// on the first such line. PostgreSQL, for one, goes on with a path, a time and a port.
///
/// An error completes the words "the file …".
pub(crate) fn parse(bytes: &[u8]) -> Result<Vec<u32>, String> {
    // This takes the text as UTF-8, unless a byte order mark says that it is UTF-16.
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let blank = |c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}' | '\u{200b}' | '\x1a');
    let lines = text.split(['\n', '\r']).map(|line| line.trim_matches(blank));
    let mut lines = lines.filter(|line| !line.is_empty());
    let Some(first_line) = lines.next() else { return Ok(Vec::new()) };
    let first = pid_in(first_line).ok_or_else(|| fault_of(first_line))?;
    let others: Option<Vec<u32>> = lines.map(pid_in).collect();
    let mut pids = vec![first];
    for pid in others.unwrap_or_default() {
        if !pids.contains(&pid) {
            pids.push(pid);
        }
    }
    Ok(pids)
}

fn pid_in(line: &str) -> Option<u32> {
    let is_number = line.bytes().all(|byte| byte.is_ascii_digit());
    line.parse().ok().filter(|&pid| is_number && pid != 0)
}

fn fault_of(first_line: &str) -> String {
    if first_line.contains('\0') {
        return "has zero bytes in its first line, like UTF-16 without a byte order mark; save it as UTF-8"
            .to_owned();
    }
    let start: String = first_line.chars().take(40).collect();
    format!("starts with {start:?}, which is not a PID; its first line must be the number alone")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    #[test]
    fn a_blank_file_names_nothing() {
        assert_eq!([parse(b""), parse(b" \r\n")], [Ok(vec![]), Ok(vec![])]);
    }

    #[test]
    fn later_lines_count_only_if_each_is_a_pid() {
        assert_eq!(parse(b"12\r\n\r\n 34\r\n12\r\n56"), Ok(vec![12, 34, 56]));
        assert_eq!(parse(b"12\n/var/lib/postgresql\n1700000000\n5432\n"), Ok(vec![12]));
    }

    #[test]
    fn what_is_not_clearly_a_pid_is_refused_with_the_cause() {
        for (bytes, cause) in [
            (&b"0\n"[..], "\"0\""),
            (b"-1\n", "\"-1\""),
            (b"+7\n", "\"+7\""),
            (b"12 34\n", "\"12 34\""),
            (b"1,234\n", "\"1,234\""),
            (b"99999999999\n", "\"99999999999\""),
            (b"1\x002\x00\n\x00", "UTF-16 without a byte order mark"),
            (b"\x001\x002\x00\n", "UTF-16 without a byte order mark"),
            (b"\x1b[31m", "\\u{1b}[31m"),
        ] {
            let error = parse(bytes).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn every_way_of_saving_gives_the_pid(
            pid in 1u32..,
            before in "(\u{feff})?(\r?\n)?[ \t]{0,4}",
            after in "[ \t]{0,2}(\r|\r?\n(/var/lib/data\n5432\n)?)?",
            encoding in 0..3,
        ) {
            let text = format!("{before}{pid}{after}");
            let marked = format!("\u{feff}{text}");
            let bytes: Vec<u8> = match encoding {
                0 => text.into_bytes(),
                1 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            };
            prop_assert_eq!(parse(&bytes), Ok(vec![pid]));
        }
    }
}
