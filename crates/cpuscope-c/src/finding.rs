//! Findings, whose texts the counter keeps for as long as the caller may read them.

use crate::results::Growable;
use std::ffi::{CString, c_char};
use std::ptr;

/// Something that limited a target, with its culprit and what to try next.
///
/// The texts are UTF-8, and last until the counter gives another reading or is freed. They hold names
/// that processes chose, so escape them before you show them.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Finding {
    /// Set this to `sizeof(cpuscope_finding)`. It works as in `cpuscope_usage`.
    pub size: u32,
    /// The culprit's process, or 0.
    pub pid: u32,
    /// The part of the working threads' time that it accounts for, from 0 to 1.
    pub share: f64,
    /// What it says, such as "busy", "serial", "peer" or "quota".
    pub kind: *const c_char,
    /// One sentence for people. The wording may change.
    pub text: *const c_char,
    /// The culprit's name, or null.
    pub name: *const c_char,
    /// The culprit's address and port, or null.
    pub address: *const c_char,
    /// A command or a step to try, or null.
    pub next: *const c_char,
}

/// cbindgen:ignore
impl Growable for Finding {
    const ARGUMENT: &str = "finding";
    const FIRST_SIZE: u32 = 16 + 5 * size_of::<usize>() as u32;
}

pub(crate) struct KeptFinding {
    pid: u32,
    share: f64,
    /// In the order of the fields of `Finding`.
    texts: [Option<CString>; 5],
}

impl KeptFinding {
    pub fn new(finding: &cpuscope::Finding) -> KeptFinding {
        let who = finding.who().cloned().unwrap_or_default();
        let (name, address) = (who.name.as_deref(), who.address.as_deref());
        let texts =
            [Some(finding.kind().name()), Some(finding.text()), name, address, finding.next()];
        KeptFinding {
            pid: who.pid.unwrap_or(0),
            share: finding.share(),
            texts: texts.map(|it| it.map(c_string)),
        }
    }

    pub fn view(&self) -> Finding {
        let [kind, text, name, address, next] =
            self.texts.each_ref().map(|it| pointer_to(it.as_ref()));
        Finding { size: 0, pid: self.pid, share: self.share, kind, text, name, address, next }
    }
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

pub(crate) fn pointer_to(text: Option<&CString>) -> *const c_char {
    text.map_or(ptr::null(), |text| text.as_ptr())
}
