//! A recording's lines, checked. Tolerant of what shells and crashes do, strict about the rest.

use std::borrow::Cow;
use std::io::Read;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;

use super::lines::{Ending, Lines};
use crate::record::{Line, Reading, Row, Summary, VERSION};
use crate::text::{printable, truncate};

/// A file with this many lines of unknown types before a known one is some other JSON Lines.
const MAX_LEADING_UNKNOWN: u64 = 100;
/// Every real time or percentage is zero or within these, which keeps sums and ratios finite.
const NUMBERS: std::ops::RangeInclusive<f64> = 1e-30..=1e12;
/// What `2>&1` and `nohup` mix into a recording, and what people add to one.
const MESSAGE_PREFIXES: [&[u8]; 4] = [b"cpuscope: ", b"nohup: ", b"#", b"```"];

pub struct Reader<'a> {
    lines: Lines<'a>,
    recognised: bool,
    unknown: u64,
    first_message: Option<u64>,
    /// A line with all the keys of a reading, but another type.
    first_mistyped: Option<u64>,
    torn: Option<u64>,
}

enum Fault {
    /// The text stops short, as when the writer was killed.
    Unfinished,
    Invalid(String),
    Newer(u64),
}

impl<'a> Reader<'a> {
    pub fn new(source: impl Read + 'a) -> Result<Reader<'a>> {
        let lines = Lines::new(source)?;
        Ok(Reader {
            lines,
            recognised: false,
            unknown: 0,
            first_message: None,
            first_mistyped: None,
            torn: None,
        })
    }

    /// The next line of a known type, or `None` at the end.
    pub fn next_line(&mut self) -> Result<Option<Line>> {
        while let Some(ending) = self.lines.advance()? {
            let (text, number) = (self.lines.line(), self.lines.number());
            if ending == Ending::TooLong {
                if self.recognised || text.starts_with(b"{") {
                    bail!("line {number} is over 1 MiB long, which no line of a recording is");
                }
                return Err(another_kind(text));
            }
            let is_message = MESSAGE_PREFIXES.iter().any(|prefix| text.starts_with(prefix));
            match if is_message { Ok(None) } else { parse(text) } {
                Ok(Some(line)) => {
                    self.recognised = true;
                    return Ok(Some(line));
                }
                Ok(None) => {
                    if is_message {
                        self.first_message.get_or_insert(number);
                    } else if serde_json::from_slice::<Reading>(text).is_ok() {
                        self.first_mistyped.get_or_insert(number);
                    }
                    self.unknown += 1;
                    if !self.recognised && self.unknown > MAX_LEADING_UNKNOWN {
                        return Err(another_kind(text));
                    }
                }
                Err(fault) => self.forgive_if_torn(fault, ending)?,
            }
        }
        if !self.recognised && self.unknown > 0 {
            return Err(another_kind(b""));
        }
        Ok(None)
    }

    /// What was passed over, for the user to know.
    pub fn warnings(&self) -> Vec<String> {
        let messages = self
            .first_message
            .map(|n| format!("skipped messages or comments among the data, first on line {n}"));
        let torn =
            self.torn.map(|n| format!("skipped line {n}, the last, because it is unfinished"));
        let mistyped = self
            .first_mistyped
            .map(|n| format!("skipped readings whose type is not \"reading\", first on line {n}"));
        [messages, mistyped, torn].into_iter().flatten().collect()
    }

    fn forgive_if_torn(&mut self, fault: Fault, ending: Ending) -> Result<()> {
        let (text, number) = (self.lines.line(), self.lines.number());
        let looks_like_ours = ["start", "reading", "event", "summary"].iter().any(|kind| {
            text.starts_with(b"{")
                && memchr::memmem::find(text, format!("\"{kind}\"").as_bytes()).is_some()
        });
        // A power cut can leave zeros or other rubbish after the last whole line.
        let is_rubbish = || serde_json::from_slice::<serde::de::IgnoredAny>(text).is_err();
        let (may_be_torn, reason) = match fault {
            Fault::Newer(version) => bail!(
                "it is a version {version} recording, and this cpuscope reads up to version {VERSION}: \
                 install a newer cpuscope"
            ),
            _ if !self.recognised && !looks_like_ours => return Err(another_kind(text)),
            Fault::Unfinished => (true, "it is unfinished".to_owned()),
            Fault::Invalid(reason) => (ending == Ending::EndOfFile && is_rubbish(), reason),
        };
        if may_be_torn && self.lines.advance()?.is_none() {
            self.torn = Some(number);
            return Ok(());
        }
        let reason = printable(&reason);
        bail!("line {number} is damaged ({}): mend or delete that line", truncate(&reason, 160))
    }
}

fn another_kind(first_line: &[u8]) -> anyhow::Error {
    let remedy = match first_line {
        [0x1f, 0x8b, ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [0xfd, b'7', b'z', ..]
        | [b'P', b'K', 3, 4, ..] => "it is compressed, so unpack it into `cpuscope report -`",
        b"{" | [b'[', ..] => {
            "if it was reformatted, put each JSON object back on a line of its own"
        }
        _ => "make one with `--record FILE` or `cpuscope watch --format json`",
    };
    anyhow!("not a cpuscope recording: {remedy}")
}

/// `None` for a type that this release does not know.
fn parse(bytes: &[u8]) -> Result<Option<Line>, Fault> {
    #[derive(Deserialize)]
    struct Head<'a> {
        #[serde(rename = "type", borrow)]
        kind: Cow<'a, str>,
        version: Option<serde_json::Value>,
    }

    let text = str::from_utf8(bytes).map_err(|error| match error.error_len() {
        None => Fault::Unfinished,
        Some(_) => Fault::Invalid("it is not UTF-8".to_owned()),
    })?;
    if !text.starts_with('{') {
        return Err(Fault::Invalid("it is not a JSON object".to_owned()));
    }
    // Nearly every line starts so. Going straight to the struct parses it once, where the tagged
    // enum would first copy it into a tree.
    let head = if text.starts_with(r#"{"type":"reading","#) {
        Head { kind: "reading".into(), version: None }
    } else {
        from_json(text)?
    };
    let line = match &*head.kind {
        "reading" => Line::Reading(from_json(text)?),
        "start" => match head.version.and_then(|version| version.as_u64()) {
            Some(version) if version > VERSION.into() => return Err(Fault::Newer(version)),
            _ => Line::Start(from_json(text)?),
        },
        "event" => Line::Event(from_json(text)?),
        "summary" => Line::Summary(from_json(text)?),
        _ => return Ok(None),
    };
    match &line {
        Line::Start(start) => check([("interval_s", Some(start.interval_s))])?,
        Line::Reading(reading) => check_reading(reading)?,
        Line::Summary(summary) => check_summary(summary)?,
        Line::Event(_) => {}
    }
    Ok(Some(line))
}

fn from_json<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Fault> {
    serde_json::from_str(text).map_err(|error| {
        // A number cut short, such as `0.`, is a syntax error in the last column.
        let cut_number = error.is_syntax()
            && error.column() >= text.len()
            && text.ends_with(['.', '-', '+', 'e', 'E']);
        if error.is_eof() || cut_number {
            return Fault::Unfinished;
        }
        Fault::Invalid(error.to_string().replace(" at line 1 column ", " at column "))
    })
}

fn check_reading(r: &Reading) -> Result<(), Fault> {
    check([
        ("window_s", Some(r.window_s)),
        ("cpu_s", Some(r.cpu_s)),
        ("user_s", r.user_s),
        ("system_s", r.system_s),
        ("percent_of_core", Some(r.percent_of_core)),
        ("percent_of_machine", r.percent_of_machine),
        ("percent_of_limit", r.percent_of_limit),
        ("limit_cores", r.limit_cores),
        ("quota_cores", r.quota_cores),
        ("uncertainty_s", r.uncertainty_s),
        ("waiting_s", r.waiting_s),
        ("throttled_s", r.throttled_s),
    ])?;
    check_rows(r.by.as_deref())
}

fn check_summary(s: &Summary) -> Result<(), Fault> {
    check([
        ("duration_s", Some(s.duration_s)),
        ("cpu_s", Some(s.cpu_s)),
        ("user_s", s.user_s),
        ("system_s", s.system_s),
        ("mean_percent_of_core", Some(s.mean_percent_of_core)),
        ("p50_percent_of_core", Some(s.p50_percent_of_core)),
        ("p95_percent_of_core", Some(s.p95_percent_of_core)),
        ("peak_percent_of_core", Some(s.peak_percent_of_core)),
        ("peak_uncertainty_percent_of_core", s.peak_uncertainty_percent_of_core),
        ("waiting_s", s.waiting_s),
        ("throttled_s", s.throttled_s),
    ])?;
    check_rows(s.by.as_deref())
}

fn check_rows(rows: Option<&[Row]>) -> Result<(), Fault> {
    rows.unwrap_or_default().iter().try_for_each(|row| check([("a row's cpu_s", Some(row.cpu_s))]))
}

fn check<const N: usize>(numbers: [(&str, Option<f64>); N]) -> Result<(), Fault> {
    for (key, value) in numbers {
        if let Some(value) = value.filter(|value| *value != 0.0 && !NUMBERS.contains(value)) {
            return Err(Fault::Invalid(format!("{key} cannot be {value:?}")));
        }
    }
    Ok(())
}
