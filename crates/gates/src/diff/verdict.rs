//! From changes to findings and `details`.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Instant;

use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_engine::store::FindingStore;
use mcpassay_engine::surface::entries::by_name;
use mcpassay_engine::surface::{SavedSurface, compare};
use mcpassay_engine::{Plan, record};
use mcpassay_model::diff::{Bump, Change, Class, DiffDetails, Kind};
use mcpassay_model::{GateId, Limits, RunRecord, Surface};
use mcpassay_schema::Bounds;
use mcpassay_wire::List;

use super::rules;

const MAX_LISTED: usize = 5000;

/// Compares two files, with no server. The record is not yet masked.
pub fn diff_saved(old: &SavedSurface, new: &Surface, plan: &Plan, limits: &Limits) -> RunRecord {
    let began = Instant::now();
    let store = Arc::new(FindingStore::new(plan));
    store.entries().server.name = stated(new, "name");
    store.entries().server.version = stated(new, "version");
    let still_listed = by_name(new, List::Tools);
    for name in old.surface.shapes.keys().filter(|name| !new.shapes.contains_key(*name)) {
        if still_listed.contains_key(name.as_str()) {
            let (reason, help) = (
                "only the old file has the shape of its results",
                "Save the new one with --shapes, or compare with the running server.",
            );
            store.untested(GateId::DIFF, named("tool", name), reason, None, help);
        }
    }
    let recorder = CheckRecorder { store: store.clone(), revision: None, transport: None };
    let bounds = Bounds { max_subschemas: limits.schema_size };
    check(&recorder, &old.name, &old.surface.masked_like(new), new, Vec::new(), bounds);
    let mut entries = store.entries();
    let gate = entries.gates.entry(GateId::DIFF).or_default();
    (gate.duration, gate.has_finished) = (began.elapsed(), true);
    drop(entries);
    record::assemble(&store, plan, "", false)
}

/// `changes` are those that only a running server could show.
pub fn check(
    recorder: &CheckRecorder,
    file: &str,
    old: &Surface,
    new: &Surface,
    mut changes: Vec<Change>,
    bounds: Bounds,
) {
    let new = &new.masked_like(old);
    changes.extend(compare(old, new, bounds));
    changes.retain(|change| recorder.wants(rules::of(change.kind)));
    changes.sort_by_key(|change| Reverse(change.class));
    for rule in rules::RULES {
        mark_unbroken(recorder, rule, old, new);
    }
    changes.iter().for_each(|change| recorder.fail(rules::of(change.kind), draft(change)));

    let count = |class| changes.iter().filter(|change| change.class == class).count();
    let (bump, old_version) = (Bump::due(&changes), stated(old, "version"));
    let details = DiffDetails {
        old: file.to_owned(),
        next_version: old_version.as_deref().and_then(|version| bumped(version, bump)),
        old_version,
        new_version: stated(new, "version"),
        bump,
        breaking: count(Class::Breaking),
        risky: count(Class::Risky),
        compatible: count(Class::Compatible),
        changes: changes.into_iter().take(MAX_LISTED).collect(),
    };
    recorder.store.describe(GateId::DIFF, summary(&details), json!(details));
}

fn mark_unbroken(recorder: &CheckRecorder, rule: &'static Rule, old: &Surface, new: &Surface) {
    let is = |other: &Rule| std::ptr::eq(rule, other);
    let knows = |key| old.knows(key) && new.knows(key);
    if is(&rules::SHAPE) && old.shapes.is_empty() {
        recorder
            .not_applicable(rule, "the snapshot has no shapes; `snapshot --shapes` records them");
    } else if is(&rules::SHAPE) && new.shapes.is_empty() {
        recorder.not_tested(rule, "there is no new result to hold against the snapshot's shapes");
    } else if is(&rules::PROTOCOL) && !knows("capabilities") && !knows("revisions") {
        recorder
            .not_tested(rule, "a plain list has only tools; `mcpassay snapshot` saves the rest");
    } else {
        recorder.pass(rule);
    }
}

fn draft(change: &Change) -> FindingDraft<'static> {
    let mut evidence = Vec::new();
    if let Some(example) = &change.example {
        let label = match change.kind {
            Kind::Output => "ruled out before, allowed now",
            _ => "valid before, invalid now",
        };
        evidence.push(Evidence::observed(format!("{label}: {example}")));
    }
    for (label, text) in [("before", &change.before), ("after", &change.after)] {
        // The message has all of a short text.
        if let Some(text) = text.as_ref().filter(|_| change.message.contains(text::ELLIPSIS)) {
            evidence.push(Evidence::observed(format!("{label}: {text}")));
        }
    }
    FindingDraft::new(&change.subject, &change.message)
        .cause(format!("{} {} {}", change.kind, change.path, change.cause))
        .evidence(evidence)
}

fn stated(surface: &Surface, key: &str) -> Option<String> {
    surface.server[key].as_str().map(|text| text::shorten(text, 200).into_owned())
}

/// Below 1.0.0, each bump moves one place to the right, as Cargo and npm read it.
fn bumped(version: &str, bump: Bump) -> Option<String> {
    let semver::Version { major, minor, patch, pre, .. } =
        version.trim_start_matches('v').parse().ok()?;
    // A version such as 2025.8.21 is a date.
    if !pre.is_empty() || major >= 2000 {
        return None;
    }
    Some(match (bump, major) {
        (Bump::None, _) => return None,
        (Bump::Major, 1..) => format!("{}.0.0", major + 1),
        (Bump::Major, 0) | (Bump::Minor, 1..) => format!("{major}.{}.0", minor.checked_add(1)?),
        _ => format!("{major}.{minor}.{}", patch.checked_add(1)?),
    })
}

fn summary(details: &DiffDetails) -> String {
    let counts = Class::ALL.iter().rev().filter(|class| details.count(**class) > 0);
    let counts: Vec<_> =
        counts.map(|class| format!("{} {class}", text::thousands(details.count(*class)))).collect();
    match counts.is_empty() {
        true => format!("no change since {}", details.old),
        false => {
            format!("{} since {}; a {} bump is due", counts.join(", "), details.old, details.bump)
        }
    }
}
