//! Linting a saved list of tools, with no server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mcpassay_engine::draft::named;
use mcpassay_engine::passive::shapes;
use mcpassay_engine::passive::shapes::tools::{self, KnownTools};
use mcpassay_engine::passive::{Scope, Seen};
use mcpassay_engine::prelude::*;
use mcpassay_engine::store::FindingStore;
use mcpassay_engine::{Plan, RevisionChoice, listing, record};
use mcpassay_model::{GateId, Limits, Revision, RunRecord, Surface};
use mcpassay_schema::Bounds;
use mcpassay_wire::json::Parsed;
use mcpassay_wire::{Channel, List, Listing, Pairing, Received, Stop};

use super::LintInput;

/// The record is not yet masked.
pub fn lint_saved(surface: Surface, plan: &Plan, limits: &Limits) -> RunRecord {
    let began = Instant::now();
    let store = Arc::new(FindingStore::new(plan));
    let revision = match plan.revisions {
        RevisionChoice::Only(revision) => revision,
        _ => surface.revisions.first().copied().unwrap_or(Revision::NEWEST_LEGACY),
    };
    let field =
        |key| surface.server[key].as_str().map(|text| text::shorten(text, 200).into_owned());
    store.entries().server.name = field("name");
    store.entries().server.version = field("version");
    store.entries().server.revisions.push(revision);

    let recorder =
        CheckRecorder { store: store.clone(), revision: Some(revision), transport: None };
    let bounds = Bounds { max_subschemas: limits.schema_size };
    let scope =
        Scope { recorder, opening: Arc::default(), bounds, redactor: plan.redactor.clone() };
    let known = KnownTools::default();
    for (index, tool) in surface.tools.iter().enumerate() {
        check_definition(&scope, revision, index, tool, &known);
    }
    let listing =
        Listing { entries: surface.tools, pages: 1, first_page: Vec::new(), stop: Stop::LastPage };
    listing::check_unique(&scope.recorder, List::Tools, &listing);

    if store.is_scoring {
        let input = LintInput {
            tools: &listing.entries,
            instructions: surface.instructions,
            ..LintInput::default()
        };
        super::check(&store, plan, &input);
    }
    let mut entries = store.entries();
    let gate = entries.gates.entry(GateId::LINT).or_default();
    (gate.duration, gate.has_finished) = (began.elapsed(), true);
    drop(entries);
    record::assemble(&store, plan, "", false)
}

/// Shows one tool to the passive rules, as if it had just arrived.
fn check_definition(
    scope: &Scope,
    revision: Revision,
    index: usize,
    tool: &Value,
    known: &KnownTools,
) {
    let entry = json!({"tool": tool});
    let message = Received {
        at: Duration::ZERO,
        raw: entry.to_string().into(),
        parsed: Parsed { value: entry, ..Parsed::default() },
        channel: Channel::Stdout,
        framing: None,
        batch_index: None,
        pairing: Pairing::None,
    };
    let seen = Seen { message: &message, revision, recorder: &scope.recorder, scope };
    let subject = tool["name"]
        .as_str()
        .map_or_else(|| format!("tool number {}", index + 1), |name| named("tool", name));
    tools::definition(&seen.root(&shapes::SHAPE).optional("tool").about(subject).object(), known);
}
