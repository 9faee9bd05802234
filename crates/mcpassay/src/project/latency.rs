//! The project file's keys for latency, and the readers that `canary` and `monitor` share with them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use mcpassay_gates::latency::ChosenCall;
use serde_json::{Value, json};

use super::schema::{amount, fields, list, text};
use super::sections::{Loading, Section};
use crate::cli::args::duration;
use crate::cli::values;
use crate::files::{Fields, FileError, Variables};

pub(super) const SECTIONS: &[Section] = &[Section { key: "latency", read, schema }];

#[derive(Clone, Debug, Default)]
pub struct LatencySection {
    pub calls: Vec<ChosenCall>,
    pub baseline: Option<PathBuf>,
    pub max_ratio: Option<f64>,
    pub floor: Option<Duration>,
    pub duration: Option<Duration>,
    pub pace: Option<Duration>,
    pub warm_up_samples: Option<usize>,
}

fn read(
    Loading { project, vars, .. }: &mut Loading,
    node: &crate::files::Node,
) -> Result<(), FileError> {
    let section = node.fields(&[
        "calls",
        "baseline",
        "max_ratio",
        "floor",
        "duration",
        "pace",
        "warm_up_samples",
    ])?;
    project.latency = LatencySection {
        calls: calls(&section, vars)?,
        baseline: value(&section, "baseline", vars, |path| Ok(project.folder().join(path)))?,
        max_ratio: value(&section, "max_ratio", vars, values::ratio)?,
        floor: value(&section, "floor", vars, values::span)?,
        duration: value(&section, "duration", vars, duration)?,
        pace: value(&section, "pace", vars, values::span)?,
        warm_up_samples: value(&section, "warm_up_samples", vars, values::count::<0>)?,
    };
    Ok(())
}

/// Reads a key as the flag of the same name is read.
pub(super) fn value<T>(
    section: &Fields,
    key: &str,
    vars: &mut Variables,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, FileError> {
    let Some(node) = section.get(key) else { return Ok(None) };
    parse(&vars.text(&node)?).map(Some).map_err(|why| node.error_showing(format!("{key}: {why}")))
}

pub(super) fn calls(section: &Fields, vars: &mut Variables) -> Result<Vec<ChosenCall>, FileError> {
    let mut calls = Vec::new();
    for item in section.items("calls")? {
        let call = super::fixtures::call(&item, vars)?;
        calls.push(ChosenCall::new(&call.tool, &call.arguments));
    }
    Ok(calls)
}

pub(super) fn paths(
    section: &Fields,
    key: &str,
    vars: &mut Variables,
    folder: &Path,
) -> Result<Vec<PathBuf>, FileError> {
    section.items(key)?.iter().map(|item| Ok(folder.join(vars.text(item)?))).collect()
}

pub(super) fn calls_schema(description: &str) -> Value {
    let arguments = json!({"description": "The arguments.", "type": ["object", "string", "null"]});
    let mut call =
        fields("A tool and its arguments.", json!({"call": text("The tool."), "with": arguments}));
    call["required"] = json!(["call"]);
    list(description, json!({"anyOf": [{"type": "string"}, call]}))
}

fn schema() -> Value {
    fields(
        "What `latency` times, and how much slower is too slow.",
        json!({
            "calls": calls_schema("The calls to time, beside the handshake and the listing."),
            "baseline": text("The file to compare with, which `latency --update` writes."),
            "max_ratio": amount("Fail at this many times the baseline. The default is 1.5."),
            "floor": amount("Ignore differences under this. The default is 5ms."),
            "duration": amount("Stop sampling after this long. The default is 30s."),
            "pace": amount("The least time from the start of one sample to the next."),
            "warm_up_samples": amount("Samples of each operation that are thrown away. The default is 10."),
        }),
    )
}
