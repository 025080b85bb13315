//! Refusing an option that would do nothing beside the others.

use clap::ArgMatches;
use clap::parser::ValueSource;

use crate::failure::Failure;

/// The options of one command, as they were typed.
struct Given<'a>(&'a ArgMatches);

impl Given<'_> {
    /// False too if the command has no such option.
    fn has(&self, id: &str) -> bool {
        self.0.ids().any(|known| known == id)
            && self.0.value_source(id) == Some(ValueSource::CommandLine)
    }

    fn value(&self, id: &str) -> Option<&str> {
        let typed = if self.has(id) { self.0.get_raw(id) } else { None };
        typed?.next()?.to_str()
    }
}

pub fn refuse_unused(command: &str, matches: &ArgMatches) -> Result<(), Failure> {
    // `top` has other rules, and checks them itself.
    if command == "top" {
        return Ok(());
    }
    let given = Given(matches);
    let format = given.value("format").unwrap_or("text");
    let is_data = matches!(format, "raw" | "csv" | "json");
    let is_recorded = given.has("record");
    // Whatever its format, `watch` ends with a text on stderr.
    let is_watch = command == "watch";
    let is_drawn = command == "report" && given.has("output");
    let (uses_scale, scale_is_for) = match command {
        "run" => (format == "raw" || given.has("max_mean"), "--format raw and --max-mean"),
        "report" => (is_drawn, "the pictures of --output"),
        _ => (
            !matches!(format, "csv" | "json"),
            "text and raw output; JSON and CSV have every scale",
        ),
    };
    let shows_rows = format != "raw" && (command, format) != ("run", "csv");
    // All but `get` have a breakdown by default.
    let has_breakdown = given.value("by").map_or(command != "get", |by| by != "none");
    let or_record = if command == "get" { "" } else { ", or --record" };
    let not_raw = format!("formats other than raw{or_record}");
    let rules = [
        ("verbose", !is_data || is_watch, "text; JSON and CSV always have everything"),
        (
            "rows",
            !is_data || is_drawn || (is_watch && given.has("commands")),
            "text; JSON and CSV have every row",
        ),
        ("rows", has_breakdown || given.has("commands"), "the rows of --by"),
        ("scale", uses_scale, scale_is_for),
        ("by", shows_rows || is_recorded, &format!("a format with rows{or_record}")),
        ("why", format != "raw" || is_recorded, &not_raw),
        ("name", format != "raw" || is_recorded, &not_raw),
        ("commands", format != "raw" || is_recorded || is_watch, &not_raw),
    ];
    for (option, is_used, purpose) in rules {
        if given.has(option) && !is_used {
            return Err(Failure::usage(format!(
                "--{option} would do nothing here: it is for {purpose}"
            )));
        }
    }
    Ok(())
}
