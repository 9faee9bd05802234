//! Linting a saved list of tools, with no server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mcpassay_model::{Gate, Limits, Revision, RunRecord, Surface};
use mcpassay_schema::Bounds;
use mcpassay_wire::json::Parsed;
use mcpassay_wire::{Channel, List, Listing, Pairing, Received, Stop};

use super::Material;
use crate::fault::named;
use crate::ledger::Ledger;
use crate::passive::shapes::tools::{self, KnownTools};
use crate::passive::{Scope, Seen, shapes};
use crate::prelude::*;
use crate::{Plan, RevisionChoice, record, survey};

/// The record is not yet masked.
pub fn lint_saved(surface: Surface, plan: &Plan, limits: &Limits) -> RunRecord {
    let began = Instant::now();
    let ledger = Arc::new(Ledger::new(plan));
    let revision = match plan.revisions {
        RevisionChoice::Only(revision) => revision,
        _ => surface.revisions.first().copied().unwrap_or(Revision::NEWEST_LEGACY),
    };
    let field =
        |key| surface.server[key].as_str().map(|text| text::shorten(text, 200).into_owned());
    ledger.entries().server.name = field("name");
    ledger.entries().server.version = field("version");
    ledger.entries().server.revisions.push(revision);

    let sheet = Sheet { ledger: ledger.clone(), revision: Some(revision), transport: None };
    let bounds = Bounds { max_subschemas: limits.schema_size };
    let scope = Scope { sheet, opening: Arc::default(), bounds, redactor: plan.redactor.clone() };
    let known = KnownTools::default();
    for (index, tool) in surface.tools.iter().enumerate() {
        judge_definition(&scope, revision, index, tool, &known);
    }
    let listing =
        Listing { entries: surface.tools, pages: 1, first_page: Vec::new(), stop: Stop::LastPage };
    survey::judge_unique(&scope.sheet, List::Tools, &listing);

    if ledger.is_scoring {
        let material = Material {
            tools: listing.entries,
            instructions: surface.instructions,
            ..Material::default()
        };
        super::judge(&ledger, &plan.lint, &material);
    }
    let mut entries = ledger.entries();
    let gate = entries.gates.entry(Gate::Lint).or_default();
    (gate.duration, gate.has_finished) = (began.elapsed(), true);
    drop(entries);
    record::assemble(&ledger, plan, "", false)
}

/// Shows one tool to the passive rules, as if it had just arrived.
fn judge_definition(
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
    let seen = Seen { message: &message, revision, sheet: &scope.sheet, scope };
    let subject = tool["name"]
        .as_str()
        .map_or_else(|| format!("tool number {}", index + 1), |name| named("tool", name));
    tools::definition(&seen.root(&shapes::SHAPE).optional("tool").about(subject).object(), known);
}
