//! What the live view measures, and how it shows that.

use cpuscope::{By, Source};

use super::axes::Zoom;
use crate::args::Detail;
use crate::scale::Scale;
use crate::tui::theme::Theme;

/// One way to measure the targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    pub tree: bool,
    pub by: By,
    pub why: bool,
}

impl Mode {
    /// With no `--by`, a view shows the breakdown that suits the target. Any breakdown brings
    /// the "why" line with it.
    pub fn for_view(tree: bool, by: Option<By>, why: bool) -> Mode {
        let by = by.unwrap_or(if tree { By::Program } else { By::Thread });
        Mode { tree, by, why: why || by != By::None }
    }

    pub fn detail(self, source: Source) -> Detail {
        Detail { by: Some(self.by), why: self.why, source, ..Detail::default() }
    }
}

/// How the readings are shown. Options set these at first, and keys change them.
#[derive(Clone, Debug)]
pub struct Settings {
    pub theme: Theme,
    pub mode: Mode,
    pub scale: Scale,
    pub zoom: Zoom,
    /// The intervals between the right edge and the latest reading.
    pub back: i64,
    /// How many rows of the breakdown were asked for. Otherwise the screen's height decides.
    pub most_rows: Option<usize>,
    pub is_verbose: bool,
    pub is_recording: bool,
    pub is_paused: bool,
    /// Whether this is the final picture, which stays in the scrollback.
    pub is_final: bool,
    /// A message in answer to a key.
    pub notice: Option<String>,
    /// A message from the start of the measurement. It stays until a key is pressed.
    pub warning: Option<String>,
}

impl Settings {
    pub fn new(mode: Mode, scale: Scale) -> Settings {
        Settings {
            theme: Theme::detect(),
            mode,
            scale,
            zoom: Zoom::default(),
            back: 0,
            most_rows: None,
            is_verbose: false,
            is_recording: false,
            is_paused: false,
            is_final: false,
            notice: None,
            warning: None,
        }
    }
}
