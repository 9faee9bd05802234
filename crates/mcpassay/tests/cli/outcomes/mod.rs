//! Telling a crash from a rejection, a missing service and a success.

mod replies;
mod sdks;

use crate::support::RunOutput;

/// What the smoke gate made of a tool, in the word with which test tools' names start.
fn verdict(out: &RunOutput, tool: &str) -> &'static str {
    let subject = format!("tool {tool}");
    let finding =
        out.findings().find(|it| it["subject"] == subject && it["rule"] == "smoke-tool-works");
    let gaps = out.record["not_tested"].as_array().unwrap();
    match (finding, gaps.iter().find(|it| it["subject"] == subject && it["gate"] == "smoke")) {
        (Some(finding), _) if finding["severity"] == "error" => "crashes",
        (Some(_), _) => "doubtful",
        (_, Some(gap)) if gap["reason"] == "needs something that this run lacks" => "lacks",
        (_, Some(_)) => "rejects",
        (None, None) => "works",
    }
}
