//! Pid files, however they were saved.

/// The PID on the first line that is not blank, if there is such a line. An error completes the
/// words "the file …".
pub(crate) fn parse(bytes: &[u8]) -> Result<Option<u32>, String> {
    // This takes the text as UTF-8, unless a byte order mark says that it is UTF-16.
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let blank = |c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}' | '\u{200b}' | '\x1a');
    let mut lines = text.split(['\n', '\r']).map(|line| line.trim_matches(blank));
    let Some(line) = lines.find(|line| !line.is_empty()) else { return Ok(None) };
    let is_number = line.bytes().all(|byte| byte.is_ascii_digit());
    match line.parse() {
        Ok(pid @ 1..) if is_number => Ok(Some(pid)),
        _ if line.contains('\0') => Err(
            "has zero bytes in its first line, like UTF-16 without a byte order mark; save it as UTF-8"
                .to_owned(),
        ),
        _ => {
            let start: String = line.chars().take(40).collect();
            Err(format!(
                "starts with {start:?}, which is not a PID; its first line must be the number alone"
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    #[test]
    fn a_blank_file_names_nothing() {
        assert_eq!([parse(b""), parse(b" \r\n")], [Ok(None), Ok(None)]);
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
            prop_assert_eq!(parse(&bytes), Ok(Some(pid)));
        }
    }
}
