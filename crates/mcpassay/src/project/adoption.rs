//! The project file's keys for adopting mcpassay step by step, and for the fuzz gate's budget.

use std::path::PathBuf;

use serde_json::json;

use super::schema::{fields, text};
use super::sections::{Loading, Section};
use super::servers::duration;
use crate::files::{FileError, Node};

pub(super) const SECTIONS: &[Section] = &[
    Section {
        key: "accepted",
        read: |loading, node| path(loading, node).map(|path| loading.project.accepted = Some(path)),
        schema: || text("The file of accepted findings. The default is mcpassay-accepted.yaml."),
    },
    Section {
        key: "rule_set",
        read: |loading, node| path(loading, node).map(|path| loading.project.rule_set = Some(path)),
        schema: || {
            text("A file from `mcpassay rules --save`. Rules that are newer than it do not run.")
        },
    },
    Section {
        key: "fuzz",
        read: fuzz,
        schema: || {
            let cases = json!({"description": "Stop after this many cases.", "type": ["integer", "string"], "minimum": 1});
            fields(
                "The fuzz gate's budget.",
                json!({"cases": cases, "duration": text("Stop after this long, such as 30s.")}),
            )
        },
    },
];

fn path(loading: &mut Loading, node: &Node) -> Result<PathBuf, FileError> {
    match loading.vars.text(node)? {
        name if name.is_empty() => Err(node.expected("the name of a file")),
        name => Ok(loading.project.folder().join(name)),
    }
}

fn fuzz(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    let section = node.fields(&["cases", "duration"])?;
    if let Some(node) = section.get("cases") {
        let cases = vars.text(&node)?.parse().ok().filter(|cases| *cases > 0);
        project.fuzz.cases = Some(cases.ok_or_else(|| node.expected("a whole number above zero"))?);
    }
    if let Some(node) = section.get("duration") {
        project.fuzz.duration = Some(duration(&node, &vars.text(&node)?)?);
    }
    Ok(())
}
