//! Bytes to lines, whatever encoding and line ends a shell gave them.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::record::MAX_LINE_BYTES;

const BUFFER_BYTES: usize = 1 << 16;
const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Newline,
    EndOfFile,
    /// The line was abandoned at [`MAX_LINE_BYTES`].
    TooLong,
}

pub struct Lines<'a> {
    source: BufReader<Box<dyn Read + 'a>>,
    line: Vec<u8>,
    number: u64,
    /// Whether the last line ended in CR, so that an LF that follows is part of its ending.
    after_cr: bool,
    /// Set at the first end of file. Reading on in a file that is still being written would start
    /// in the middle of a line.
    ended: bool,
}

impl<'a> Lines<'a> {
    /// `source` is taken as UTF-8, unless a byte order mark says that it is UTF-16.
    pub fn new(source: impl Read + 'a) -> Lines<'a> {
        let utf8 = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(source);
        let source = BufReader::with_capacity(BUFFER_BYTES, Box::new(utf8) as Box<dyn Read>);
        Lines { source, line: Vec::new(), number: 0, after_cr: false, ended: false }
    }

    /// Moves to the next line that is not blank.
    pub fn advance(&mut self) -> io::Result<Option<Ending>> {
        while !self.ended {
            let ending = self.read_line()?;
            self.ended = ending != Ending::Newline;
            if ending == Ending::TooLong || !self.line().is_empty() {
                return Ok(Some(ending));
            }
        }
        Ok(None)
    }

    /// The current line, trimmed. Files joined end to end may have a BOM on any line.
    pub fn line(&self) -> &[u8] {
        self.line.strip_prefix(BOM).unwrap_or(&self.line).trim_ascii()
    }

    /// The number of the current line, as an editor counts.
    pub fn number(&self) -> u64 {
        self.number
    }

    fn read_line(&mut self) -> io::Result<Ending> {
        self.line.clear();
        self.number += 1;
        loop {
            let bytes = match self.source.fill_buf() {
                Ok([]) => return Ok(Ending::EndOfFile),
                Ok(bytes) => bytes,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            if std::mem::take(&mut self.after_cr) && bytes[0] == b'\n' {
                self.source.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let length = end.unwrap_or(bytes.len());
            self.line.extend_from_slice(&bytes[..length]);
            if self.line.len() > MAX_LINE_BYTES {
                return Ok(Ending::TooLong);
            }
            if let Some(end) = end {
                self.after_cr = bytes[end] == b'\r';
                self.source.consume(end + 1);
                return Ok(Ending::Newline);
            }
            self.source.consume(length);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives one byte at a time; a zero stands for an end of file that later passes.
    struct Trickle<'a>(&'a [u8], bool);

    impl Read for Trickle<'_> {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            let length = self.0.read(&mut out[..1])?;
            Ok(if self.1 && out[0] == 0 { 0 } else { length })
        }
    }

    fn all(source: impl Read) -> Vec<(u64, String)> {
        let mut lines = Lines::new(source);
        let mut found = Vec::new();
        while lines.advance().unwrap().is_some() {
            found.push((lines.number(), String::from_utf8(lines.line().to_vec()).unwrap()));
        }
        found
    }

    #[test]
    fn characters_and_line_ends_may_be_split_between_reads() {
        let text = "\u{feff}a🦀\r\n\r\nb\rc";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let expected = [(1, "a🦀".to_owned()), (3, "b".to_owned()), (4, "c".to_owned())];
        assert_eq!(all(Trickle(text.as_bytes(), false)), expected);
        assert_eq!(all(Trickle(&utf16, false)), expected);
    }

    #[test]
    fn what_is_written_after_the_end_was_seen_is_left_alone() {
        assert_eq!(
            all(Trickle(b"one\ntw\0o\n", true)),
            [(1, "one".to_owned()), (2, "tw".to_owned())]
        );
    }
}
