//! The project file's keys for canary.

use std::path::PathBuf;
use std::time::Duration;

use mcpassay_gates::latency::ChosenCall;
use serde_json::{Value, json};

use super::latency::{calls, calls_schema, paths, value};
use super::schema::{amount, fields, list};
use super::sections::{Loading, Section};
use crate::cli::values;
use crate::files::{FileError, Node};

pub(super) const SECTIONS: &[Section] = &[Section { key: "canary", read, schema }];

#[derive(Clone, Debug, Default)]
pub struct CanarySection {
    pub calls: Vec<ChosenCall>,
    pub scenarios: Vec<PathBuf>,
    pub recordings: Vec<PathBuf>,
    pub min_similarity: Option<f64>,
    pub max_slowdown: Option<Duration>,
}

impl CanarySection {
    pub fn names_inputs(&self) -> bool {
        !(self.calls.is_empty() && self.scenarios.is_empty() && self.recordings.is_empty())
    }
}

fn read(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    let section =
        node.fields(&["calls", "scenarios", "recordings", "min_similarity", "max_slowdown"])?;
    project.canary = CanarySection {
        calls: calls(&section, vars)?,
        scenarios: paths(&section, "scenarios", vars, &project.folder())?,
        recordings: paths(&section, "recordings", vars, &project.folder())?,
        min_similarity: value(&section, "min_similarity", vars, values::share)?,
        max_slowdown: value(&section, "max_slowdown", vars, values::span)?,
    };
    Ok(())
}

fn schema() -> Value {
    let path = json!({"type": "string"});
    fields(
        "What `canary` sends to both servers, and how far they may differ.",
        json!({
            "calls": calls_schema("Calls to make on both."),
            "scenarios": list("Files or folders of scenarios to run on both.", path.clone()),
            "recordings": list("Files of `mcpassay record`, whose requests go to both.", path),
            "min_similarity": amount("The share of an answer that must agree. The default is 0.85."),
            "max_slowdown": amount("How much later NEW may answer. The default is 500ms."),
        }),
    )
}
