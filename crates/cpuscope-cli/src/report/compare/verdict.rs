//! The sentences that lead a comparison: which side costs more, and who is behind that.

use super::rows::{self, LABEL_COLUMNS};
use super::sample::{Change, Sample, percent_range};
use super::totals::{are_runs, cpu_time, mean_rate};
use crate::doc::{Block, Phrase};
use crate::facts::{Figure, Unit};
use crate::report::track::Track;
use crate::statistics::{Method, SAME_WITHIN, Verdict};
use crate::text::{printable, truncate};

/// A program is named as a cause if it has this share of the change.
const NOTABLE_SHARE: f64 = 0.1;
const MAX_NAMED: usize = 5;

/// Each side is a track with its label.
pub fn blocks(base: (&Track, &str), new: (&Track, &str), method: Method) -> Vec<Block> {
    let are_runs = are_runs(&[base.0, new.0]);
    let (figure, what, unit): (fn(&_) -> Figure, _, _) =
        if are_runs { (cpu_time, "CPU time", "") } else { (mean_rate, "CPU", " of a core") };
    let sample = |track: &Track| Sample::of_runs(track.runs_or_whole(), |run| Some(figure(run)));
    let (Some(before), Some(after)) = (sample(base.0), sample(new.0)) else { return Vec::new() };
    let [base_name, new_name] = [base.1, new.1].map(Phrase::name);

    let are_repeated = base.0.is_repeated() && new.0.is_repeated();
    let change = Change::between(Some(&before), Some(&after), method);
    let is_same = change.interval().is_some_and(|it| Verdict::of(it, None) == Verdict::Same);
    let claim = match change {
        _ if is_same => {
            let claim = new_name.then(format!(" used the same {what} as ")).then(base_name);
            claim.then(format!(", to within {}%", 100.0 * SAME_WITHIN))
        }
        Change::Same => new_name.then(format!(" used the same {what} as ")).then(base_name),
        Change::Unknown => {
            let lead = Phrase::from("Cannot tell whether ").then(new_name);
            lead.then(format!(" used more {what} than ")).then(base_name)
        }
        Change::Noise(_) => {
            let lead = Phrase::from("Inconclusive: no clear change in ").then(what).then(" from ");
            lead.then(base_name).then(" to ").then(new_name)
        }
        Change::Shown { is_increase, ratio, .. } => {
            let mut claim = new_name.then(" used ");
            if let Some(ratio) = ratio {
                claim = claim.then(Figure::new(100.0 * ratio, Unit::Share)).then(" ");
            }
            let direction = if is_increase { "more" } else { "less" };
            claim.then(format!("{direction} {what} than ")).then(base_name)
        }
    };
    let figures = Phrase::from(after.figure()).then(unit).then(" against ").then(before.figure());
    let doubt = match change.interval() {
        Some(interval) => Some(format!(" (95% interval {})", percent_range(interval))),
        None if are_runs && !are_repeated => Some(" (from a single run)".to_owned()),
        None => None,
    };
    let mut blocks = vec![Block::Answer(claim.then(": ").then(figures).then(doubt))];
    // Without repeated runs, chance may be all that is behind it.
    if are_repeated && !is_same && matches!(change, Change::Shown { .. }) {
        let causes = causes(base.0, new.0, after.typical() - before.typical(), method);
        blocks.extend(
            causes.map(|it| Block::Sentence(Phrase::from("Behind it: ").then(it).then("."))),
        );
    }
    blocks
}

/// Lists the programs whose own change is shown, and is a notable part of `change_s`.
pub fn causes(base: &Track, new: &Track, change_s: f64, method: Method) -> Option<Phrase> {
    let (_, all) = rows::by_name(&[base, new]);
    let mut causes = Vec::new();
    for named in &all {
        let (before, after) = (named.samples[0].as_ref(), named.samples[1].as_ref());
        if let Change::Shown { is_increase, size, .. } =
            Change::between(before, after, method.for_details())
            && is_increase == (change_s > 0.0)
            && size.value >= NOTABLE_SHARE * change_s.abs()
        {
            causes.push((size, truncate(&printable(&named.name), LABEL_COLUMNS).into_owned()));
        }
    }
    causes.sort_by(|a, b| b.0.value.total_cmp(&a.0.value).then_with(|| a.1.cmp(&b.1)));
    let each = causes.into_iter().take(MAX_NAMED);
    let each = each.map(|(size, name)| Phrase::name(&name).then(" ").then(size));
    each.reduce(|list, next| list.then(", ").then(next))
}
