//! From evidence to findings: one short rule for each kind.
//!
//! Each rule rests on a fact that a healthy twin of the program lacks. Without such a fact there is
//! no finding, and the breakdown by pool has to do.

mod asleep;
mod case;
mod finding;
mod on_cpu;
#[cfg(test)]
mod tests;

pub use finding::{Finding, FindingKind};

use super::evidence::{BlindSpot, Evidence};

type Rule = fn(&Evidence) -> Option<Finding>;

/// Of two hindrances with the same share, the earlier here comes first.
const HINDRANCES: [Rule; 10] = [
    asleep::stopped,
    on_cpu::quota,
    asleep::memory,
    asleep::output,
    asleep::lock,
    asleep::peer,
    asleep::disk,
    asleep::child,
    on_cpu::serial,
    on_cpu::cpu,
];

impl Evidence {
    /// What limited the target, with the most important first. It is empty if nothing stands out.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = HINDRANCES.iter().filter_map(|rule| rule(self)).collect();
        findings.sort_by(|a, b| b.share.total_cmp(&a.share));
        // What keeps a busy target from running says more than that it is busy.
        if findings.iter().all(|finding| finding.kind != FindingKind::Serial) {
            findings.extend(on_cpu::busy(self));
        }
        if findings.iter().all(|finding| finding.kind == FindingKind::Cpu) {
            findings.extend(asleep::wakeups(self));
        }
        if findings.is_empty() {
            findings.extend(asleep::idle(self));
        }
        findings
    }

    /// Sentences for people on what could not be seen, and on what was seen but shows no cause.
    /// They hold names that processes chose, so escape them before you show them.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks: Vec<String> =
            self.blind_spot.map(explain).map(String::from).into_iter().collect();
        let findings = self.findings();
        if findings.iter().all(|finding| finding.kind == FindingKind::Cpu) {
            if let Some(peer) = self.unanswered() {
                remarks.push(self.remark_on(peer));
            } else if self.is_fed_by_peers() {
                let remark =
                    "Data arrives on connections that it made, so their peers may set its pace.";
                remarks.push(remark.to_owned());
            }
            let queued = self.mean(self.queued_us);
            if queued >= 0.5 {
                remarks.push(format!(
                    "Work is waiting: its queue of connections was {queued:.1} long."
                ));
            }
        }
        remarks
    }
}

fn explain(blind_spot: BlindSpot) -> &'static str {
    match blind_spot {
        BlindSpot::OtherUser => "Why it sleeps can be seen only by its own user or by root.",
        BlindSpot::OnlyRoot => "Why it sleeps can be seen only by root.",
        BlindSpot::Capability => "Why it sleeps can be seen only with CAP_SYS_PTRACE.",
        BlindSpot::OtherNetwork => {
            "Its connections are in another network namespace, so a wait for a peer looks like \
             waiting for input. To see them, run cpuscope there, as with nsenter --net."
        }
        BlindSpot::Sockets => {
            "This system does not show its connections, so a wait for a peer looks like waiting \
             for input."
        }
        BlindSpot::System => "This system does not tell what its sleeping threads wait for.",
    }
}
