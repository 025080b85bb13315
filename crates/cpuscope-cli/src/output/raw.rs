//! A bare number per reading.

use std::io::{self, Write};

use super::Sink;
use crate::messages::Once;
use crate::record::{Line, round_thousandths};
use crate::scale::Scale;

#[derive(Debug)]
pub struct RawSink<W> {
    out: W,
    scale: Scale,
    caveats: Once,
}

impl<W: Write> RawSink<W> {
    pub fn new(out: W, scale: Scale) -> RawSink<W> {
        RawSink { out, scale, caveats: Once::default() }
    }
}

impl<W: Write> Sink for RawSink<W> {
    fn line(&mut self, line: &Line) -> io::Result<()> {
        let Line::Reading(reading) = line else { return Ok(()) };
        let Some(percent) = self.scale.percent(reading) else {
            let message = format!(
                "the limit of {} is not known; use --scale core or machine",
                reading.target
            );
            return Err(io::Error::other(message));
        };
        // A bare number cannot be marked as a lower bound, so that is said on stderr.
        if let Some(reason) = &reading.incomplete_reason {
            self.caveats
                .say(format!("{} may have used more than is shown: {reason}", reading.target));
        }
        self.out.write_all(format!("{}\n", round_thousandths(percent)).as_bytes())?;
        self.out.flush()
    }
}
