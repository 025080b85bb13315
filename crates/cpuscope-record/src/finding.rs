//! The library's findings, as scripts get them. Texts for people are made from the evidence instead.

use cpuscope::Evidence;
use serde::{Deserialize, Serialize};

use super::rounding::thousandths;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub text: String,
    #[serde(serialize_with = "thousandths")]
    pub share: f64,
    pub who: Option<Culprit>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
}

pub fn findings_of(evidence: &Evidence) -> Vec<Finding> {
    let convert = |finding: &cpuscope::Finding| {
        let who = finding.who().cloned();
        Finding {
            kind: finding.kind().to_string(),
            text: finding.text().to_owned(),
            share: finding.share(),
            who: who.map(|who| Culprit { name: who.name, pid: who.pid, address: who.address }),
            next: finding.next().map(String::from),
        }
    };
    evidence.findings().iter().map(convert).collect()
}
