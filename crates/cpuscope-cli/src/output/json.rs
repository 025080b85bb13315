//! JSON Lines.

use std::io::{self, Write};

use serde::Serialize;

use super::Sink;
use crate::record::{Line, MAX_LINE_BYTES};
use crate::text::is_unprintable;

/// Writes each line whole, in one write, and flushes it.
#[derive(Debug)]
pub struct JsonSink<W> {
    out: W,
    buffer: Vec<u8>,
}

impl<W: Write> JsonSink<W> {
    pub fn new(out: W) -> JsonSink<W> {
        JsonSink { out, buffer: Vec::new() }
    }

    pub fn get_ref(&self) -> &W {
        &self.out
    }

    /// Writes a [`Line`], or a type of line that no recording holds.
    pub fn write(&mut self, line: &impl Serialize) -> io::Result<()> {
        self.buffer.clear();
        line.serialize(&mut serde_json::Serializer::with_formatter(&mut self.buffer, AsciiOnly))?;
        if self.buffer.len() > MAX_LINE_BYTES {
            return Err(io::Error::other(
                "a line would be over 1 MiB long; use fewer or shorter targets",
            ));
        }
        self.buffer.push(b'\n');
        self.out.write_all(&self.buffer)?;
        self.out.flush()
    }
}

impl<W: Write> Sink for JsonSink<W> {
    fn line(&mut self, line: &Line) -> io::Result<()> {
        self.write(line)
    }
}

/// Escapes all but printable ASCII. Names then cannot steer a terminal, and they survive a shell
/// that decodes our output in a legacy code page, as PowerShell does.
struct AsciiOnly;

impl serde_json::ser::Formatter for AsciiOnly {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(text.as_bytes());
        }
        for c in text.chars() {
            if c.is_ascii() && !is_unprintable(c) {
                out.write_all(&[c as u8])?;
            } else {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    write!(out, "\\u{unit:04x}")?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{MAX_ROWS, Reading, Row, RowKind};

    struct Writes(Vec<Vec<u8>>);

    impl Write for Writes {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.push(bytes.to_vec());
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn the_longest_names_fit_in_a_line_and_a_longer_line_is_not_written() {
        let name = "\u{1}".repeat(120_000);
        let rows = vec![Row::new(RowKind::Named, &name); MAX_ROWS];
        let reading = Reading { by: Some(rows), ..Reading::default() };
        let mut sink = JsonSink::new(Writes(Vec::new()));
        sink.line(&Line::Reading(reading.clone())).unwrap();
        assert!(sink.line(&Line::Reading(Reading { target: name, ..reading })).is_err());
        assert_eq!(sink.out.0.len(), 1);
    }

    #[test]
    fn a_line_is_one_write_of_plain_ascii_that_reads_back() {
        let line = Line::Reading(Reading::new(
            jiff::Timestamp::UNIX_EPOCH,
            "\x1b\x7f\u{9b}\né🦀",
            1.0,
            0.5,
        ));
        let mut sink = JsonSink::new(Writes(Vec::new()));
        sink.line(&line).unwrap();
        let [written] = &sink.out.0[..] else { panic!("several writes") };
        assert!(
            written.strip_suffix(b"\n").unwrap().iter().all(|byte| (0x20..0x7f).contains(byte))
        );
        assert_eq!(serde_json::from_slice::<Line>(written).unwrap(), line);
    }
}
