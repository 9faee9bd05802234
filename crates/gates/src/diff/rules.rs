//! A rule for each kind of change.

use mcpassay_engine::prelude::*;
use mcpassay_model::diff::Kind;

rules! {
    gate: DIFF;
    REMOVED: "diff-removed", Error, ALL, ANY => {
        source: "https://semver.org/#spec-item-8",
        expects: "Every tool, prompt, resource and template of the snapshot is still offered.",
        why: "Saved prompts, allow-lists and programs name it, and fail from the moment of the deploy.",
        repair: "Put it back and mark it deprecated, or release a major version and save the snapshot again.",
    }
    RENAMED: "diff-renamed", Error, ALL, ANY => {
        source: "https://semver.org/#spec-item-8",
        expects: "Everything in the snapshot keeps its name.",
        why: "A request names what it wants, so whoever knows only the old name is rejected.",
        repair: "Serve the old name too for a while, or release a major version and save the snapshot again.",
    }
    INPUT: "diff-input-narrowed", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "Arguments that fitted the snapshot's schema still fit, and no declared argument is gone.",
        why: "Clients keep the old schema for as long as they run, and programs keep it for good. Their calls are rejected, or an argument is silently dropped.",
        repair: "Keep taking the old arguments, and make new ones optional. Or release a major version and save the snapshot again.",
    }
    OUTPUT: "diff-output-widened", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#output-schema",
        expects: "A tool's `outputSchema` promises all that it did in the snapshot.",
        why: "Clients validate results against the schema that they know, and programs read the fields that it promised.",
        repair: "Keep the old fields and their types, and put what is new in new fields. Or release a major version and save the snapshot again.",
    }
    SHAPE: "diff-result-shape", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#structured-content",
        expects: "A tool's real results keep the fields and types that `snapshot --shapes` recorded.",
        why: "No schema announces the change, so whatever reads the field gets nothing, and no error either.",
        repair: "Send the old field too, or release a major version and save the snapshot again. An `outputSchema` would make the contract plain.",
    }
    SAFETY: "diff-less-safe", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "A tool that was read-only stays so, and one that was not destructive does not become so.",
        why: "Users have approved the tool for good on the strength of the old annotations.",
        repair: "Restore the annotation if it still holds. If not, put the new behaviour in a tool with another name.",
    }
    PROTOCOL: "diff-protocol-dropped", Error, ALL, ANY => {
        source: "https://semver.org/#spec-item-8",
        expects: "The server still speaks the snapshot's revisions, and keeps its capabilities.",
        why: "Clients that need one of them cannot connect, or lose a feature.",
        repair: "Keep serving it, or release a major version and save the snapshot again.",
    }
    WORDING: "diff-description-changed", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "Descriptions and instructions read as they did in the snapshot.",
        why: "They are the model's only manual, so other words mean other choices of tool and of arguments.",
        repair: "Read the new text as the model will, run the evals, and save the snapshot again.",
    }
    BEHAVIOUR: "diff-behaviour-changed", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "Defaults, hints and media types are as they were in the snapshot.",
        why: "An old request is still valid, but may now do or give something else.",
        repair: "Check that no client leans on the old behaviour, and save the snapshot again.",
    }
    UNDECIDED: "diff-undecided", Warning, ALL, ANY => {
        source: "https://json-schema.org/draft/2020-12/json-schema-validation",
        expects: "Every change can be shown to be compatible.",
        why: "No value was found that the change breaks, and no proof that there is none.",
        repair: "Review the change yourself, and save the snapshot again.",
    }
    COMPATIBLE: "diff-compatible", Note, ALL, ANY => {
        source: "https://semver.org/#spec-item-7",
        expects: "The snapshot holds all that the server offers.",
        why: "The change breaks nobody, but what is not in the snapshot is not guarded by it.",
        repair: "Save the snapshot again with `mcpassay snapshot --update`.",
    }
}

pub fn of(kind: Kind) -> &'static Rule {
    match kind {
        Kind::Removed => &REMOVED,
        Kind::Renamed => &RENAMED,
        Kind::Input => &INPUT,
        Kind::Output => &OUTPUT,
        Kind::Shape => &SHAPE,
        Kind::Safety => &SAFETY,
        Kind::Protocol => &PROTOCOL,
        Kind::Wording => &WORDING,
        Kind::Behaviour => &BEHAVIOUR,
        Kind::Undecided => &UNDECIDED,
        Kind::Added | Kind::Improved | Kind::Cosmetic => &COMPATIBLE,
    }
}
