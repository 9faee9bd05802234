//! The `scenarios` section of the project file.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::schema::{fields, list};
use super::sections::{Loading, Section};
use crate::cli::values::whole_number;
use crate::files::{FileError, Node};

const MOST_JOBS: usize = 256;

pub(super) const SECTIONS: &[Section] = &[Section { key: "scenarios", read, schema }];

#[derive(Clone, Debug, Default)]
pub struct ScenariosSection {
    /// Empty for the usual folder.
    pub paths: Vec<PathBuf>,
    pub jobs: Option<usize>,
    pub min_coverage: Option<f64>,
}

fn read(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    let section = node.fields(&["paths", "jobs", "min_coverage"])?;
    for item in section.items("paths")? {
        project.scenarios.paths.push(project.folder().join(vars.text(&item)?));
    }
    if let Some(node) = section.get("jobs") {
        project.scenarios.jobs =
            Some(jobs(&vars.text(&node)?).map_err(|it| node.error_showing(it))?);
    }
    if let Some(node) = section.get("min_coverage") {
        let least = percentage(&vars.text(&node)?).map_err(|it| node.error_showing(it))?;
        project.scenarios.min_coverage = Some(least);
    }
    Ok(())
}

pub fn jobs(text: &str) -> Result<usize, String> {
    whole_number(text, 1, MOST_JOBS)
}

/// `0.8` is refused, since as a percentage it would let nearly anything pass.
pub fn percentage(text: &str) -> Result<f64, String> {
    match text.trim_end_matches('%').parse::<f64>() {
        Ok(share) if share > 0.0 && share < 1.0 && !text.ends_with('%') => {
            Err(format!("this is a percentage; write {:.0}, or {text}%", share * 100.0))
        }
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent),
        _ => Err("expected a percentage from 0 to 100".to_owned()),
    }
}

fn schema() -> Value {
    fields(
        "Where the scenarios are, and how they run.",
        json!({
            "paths": list("Files and folders. The default is mcp-tests.", json!({"type": "string"})),
            "jobs": {"description": "How many files run at once.", "type": ["integer", "string"], "minimum": 1, "maximum": MOST_JOBS},
            "min_coverage": {"description": "The least percentage of tools, resources and prompts that scenarios must use.", "type": ["number", "string"], "minimum": 0, "maximum": 100},
        }),
    )
}
