//! Parsing and checking the lines of a recording. What shells and crashes do to a file is
//! tolerated, and any other damage is refused.

use std::borrow::Cow;
use std::io::Read;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;

use super::audit::Audit;
use super::lines::{Ending, Lines};
use crate::record::quantities::QUANTITIES;
use crate::record::quantity::{Field, Quantity, Value};
use crate::record::{Line, Reading, VERSION};
use crate::text::{printable, truncate};

/// A file with this many lines of unknown types before a known one is some other JSON Lines.
const MAX_LEADING_UNKNOWN: u64 = 100;
/// Every real time or percentage is zero or within these, which keeps sums and ratios finite.
const NUMBERS: std::ops::RangeInclusive<f64> = 1e-30..=1e12;
/// What `2>&1` and `nohup` mix into a recording, and what people add to one.
const MESSAGE_PREFIXES: [&[u8]; 5] = [b"cpuscope: ", b"nohup: ", b"#", b"//", b"```"];

pub struct Reader<'a> {
    lines: Lines<'a>,
    audit: Audit,
    /// Whether a line of a known type has been read, which shows that this is a recording.
    recognised: bool,
    /// How many lines were skipped as messages or as being of an unknown type.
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
    pub fn new(source: impl Read + 'a) -> Reader<'a> {
        Reader {
            lines: Lines::new(source),
            audit: Audit::default(),
            recognised: false,
            unknown: 0,
            first_message: None,
            first_mistyped: None,
            torn: None,
        }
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
            let parsed = if is_message { Ok(None) } else { parse(text) };
            match parsed {
                Ok(Some(line)) => {
                    self.recognised = true;
                    self.audit.add(&line, number);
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

    /// The labels of the launched commands whose recording is cut short.
    pub fn cut_short(&self) -> Vec<String> {
        self.audit.cut_short().map(String::from).collect()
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
        let mismatch = self.audit.warning().map(String::from);
        [messages, mistyped, torn, mismatch].into_iter().flatten().collect()
    }

    /// Skips a bad line if it is the last, and may have been cut short. Fails for any other.
    fn forgive_if_torn(&mut self, fault: Fault, ending: Ending) -> Result<()> {
        let (text, number) = (self.lines.line(), self.lines.number());
        let is_line_type = |word: &[u8]| str::from_utf8(word).ok().and_then(Line::parser).is_some();
        let looks_like_ours =
            text.starts_with(b"{") && text.split(|&byte| byte == b'"').any(is_line_type);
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
        [b'{', 0, ..] | [0, b'{', ..] => {
            "it looks like UTF-16 without a byte order mark, so save it as UTF-8"
        }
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
    // Nearly every line starts in one of these ways, which saves parsing it once just to learn its type.
    let head = if text.starts_with(r#"{"type":"reading","#) {
        Head { kind: "reading".into(), version: None }
    } else if text.starts_with(r#"{"type":"process","#) {
        Head { kind: "process".into(), version: None }
    } else {
        serde_json::from_str(text).map_err(|error| json_fault(text, &error))?
    };
    let Some(parser) = Line::parser(&head.kind) else { return Ok(None) };
    if head.kind == "start"
        && let Some(version) = head.version.and_then(|version| version.as_u64())
        && version > VERSION.into()
    {
        return Err(Fault::Newer(version));
    }
    let line = parser(text).map_err(|error| json_fault(text, &error))?;
    check_numbers(&line)?;
    Ok(Some(line))
}

fn json_fault(text: &str, error: &serde_json::Error) -> Fault {
    // A number cut short, such as `0.`, is a syntax error in the last column.
    let is_cut_number = error.is_syntax()
        && error.column() >= text.len()
        && text.ends_with(['.', '-', '+', 'e', 'E']);
    if error.is_eof() || is_cut_number {
        return Fault::Unfinished;
    }
    Fault::Invalid(error.to_string().replace(" at line 1 column ", " at column "))
}

fn check_numbers(line: &Line) -> Result<(), Fault> {
    let rows = match line {
        Line::Start(start) => return check_number("", "interval_s", start.interval_s),
        Line::Reading(reading) => {
            check_fields("", reading, |quantity| quantity.reading)?;
            &reading.by
        }
        Line::Summary(summary) => {
            check_fields("", summary, |quantity| quantity.summary)?;
            for step in summary.steps.iter().flatten() {
                check_number("a step's ", "cpu_s", step.cpu_s)?;
                check_number("a step's ", "waiting_s", step.waiting_s.unwrap_or(0.0))?;
            }
            &summary.by
        }
        Line::Process(process) => {
            check_number("", "own_s", process.own_s)?;
            check_number("", "unseen_children_s", process.unseen_children_s)?;
            check_number("", "waiting_s", process.waiting_s.unwrap_or(0.0))?;
            return check_number("", "estimated_s", process.estimated_s);
        }
        _ => return Ok(()),
    };
    for row in rows.iter().flatten() {
        check_fields("a row's ", row, |quantity| quantity.row)?;
    }
    Ok(())
}

/// Checks each quantity of a reading, a summary or a row. `whose` goes before a key in a message.
fn check_fields<T>(
    whose: &str,
    holder: &T,
    field_of: impl Fn(&Quantity) -> Option<Field<T>>,
) -> Result<(), Fault> {
    for field in QUANTITIES.iter().filter_map(field_of) {
        if let Value::Decimal(number) = (field.get)(holder) {
            check_number(whose, field.key, number)?;
        }
    }
    Ok(())
}

fn check_number(whose: &str, key: &str, number: f64) -> Result<(), Fault> {
    if number == 0.0 || NUMBERS.contains(&number) {
        Ok(())
    } else {
        Err(Fault::Invalid(format!("{whose}{key} cannot be {number:?}")))
    }
}
