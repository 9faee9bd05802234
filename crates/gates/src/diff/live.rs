//! Taking the surface of a running server, to save it or to compare it.

use std::collections::BTreeMap;

use mcpassay_engine::baseline::behavior::is_success;
use mcpassay_engine::context::{GateContext, Tool};
use mcpassay_engine::draft::named;
use mcpassay_engine::listing::{is_denied, list_all};
use mcpassay_engine::planner::{EXAMPLE_HELP, NO_ARGUMENTS};
use mcpassay_engine::prelude::*;
use mcpassay_engine::surface::entries::by_name;
use mcpassay_engine::surface::{protocol, shape};
use mcpassay_engine::{RevisionChoice, Run, call_outcome};
use mcpassay_model::diff::{Change, Kind, Shape};
use mcpassay_model::{GateId, Revision, RunError, Surface};
use mcpassay_wire::{Closing, Failure, List};

use super::{rules, verdict};
use crate::diff::DiffGate;

/// The surface as it is stored. Tools whose shapes could not be taken are listed as not tested.
pub async fn snapshot(run: &Run, with_shapes: bool) -> Option<Surface> {
    let detection = run.detect().await?;
    let mut cx = GateContext::new(run, detection.client.clone(), true);
    cx.listings = list_all(&cx, &List::ALL, false).await;
    let mut surface = cx.surface();
    if let Some(surface) = surface.as_mut().filter(|_| with_shapes) {
        let mut shapes = BTreeMap::new();
        let listed = by_name(surface, List::Tools);
        for tool in sorted(cx.tools()) {
            let Some(stored) = listed.get(tool.name) else { continue };
            if let Ok(shape) = sample(&cx, &tool, stored).await {
                shapes.insert(tool.name.to_owned(), shape);
            }
        }
        surface.shapes = shapes;
    }
    cx.session.close().await;
    while let Some(client) = run.open_next(&detection).await {
        client.close(Closing::Brief).await;
    }
    Some(Surface { revisions: run.store.entries().server.revisions.clone(), ..surface? })
}

/// One call may bear on the next, so their order must not be the server's whim.
fn sorted(mut tools: Vec<Tool>) -> Vec<Tool> {
    tools.sort_by_key(|tool| tool.name);
    tools
}

pub async fn run(cx: &GateContext<'_>) {
    let run = cx.run;
    let Some(baseline) = run.plan.gate::<DiffGate>().baseline.as_ref().filter(|_| cx.is_first)
    else {
        return;
    };
    let Some(mut new) = cx.surface() else {
        let run_error = RunError::new("a list did not arrive whole, so nothing could be compared");
        return run
            .store
            .stop_with(run_error.help("`mcpassay smoke` shows what is wrong with it."));
    };
    let recorder = CheckRecorder { revision: None, ..cx.recorder.clone() };
    // A file that was not saved by us may hold a secret that the live surface has masked.
    let mut old = baseline.surface.clone();
    old.mask(&run.plan.redactor);
    let mut seen = Vec::new();
    if recorder.wants(&rules::SHAPE) {
        resample(cx, &old, &mut new, &mut seen).await;
    }
    match run.plan.revisions {
        RevisionChoice::Only(_) => new.unknown.push("revisions"),
        _ if old.knows("revisions") => try_revisions(cx, &old, &mut new, &mut seen).await,
        _ => {}
    }
    cx.step("comparing");
    verdict::check(&recorder, &baseline.name, &old, &new, seen, run.scratch_dir.bounds);
}

/// Calls again each tool whose shape the snapshot has.
async fn resample(cx: &GateContext<'_>, old: &Surface, new: &mut Surface, seen: &mut Vec<Change>) {
    let listed = by_name(old, List::Tools);
    for tool in sorted(cx.tools()) {
        let Some((stored, before)) = listed.get(tool.name).zip(old.shapes.get(tool.name)) else {
            continue;
        };
        match sample(cx, &tool, stored).await {
            Ok(shape) => drop(new.shapes.insert(tool.name.to_owned(), shape)),
            // A tool that changes things may rightly refuse to do so twice.
            Err(Some((arguments, why)))
                if tool.is_read_only && before.arguments.contains(&arguments) =>
            {
                let message =
                    format!("a call that gave a result for the snapshot now fails: {why}");
                let change =
                    Change::new(Kind::Undecided, &named("tool", tool.name), "result", message);
                seen.push(change);
            }
            Err(_) => {}
        }
    }
}

/// Calls a tool with the user's examples, or else with arguments made from its `stored` definition.
/// An error holds the arguments and the reason, if a call was made.
async fn sample(
    cx: &GateContext<'_>,
    tool: &Tool<'_>,
    stored: &Value,
) -> Result<Shape, Option<(Value, String)>> {
    let run = cx.run;
    let leave = |reason: &str, detail, help: &str| {
        run.store.untested(GateId::DIFF, named("tool", tool.name), reason, detail, help);
    };
    if let Some(skip_reason) = &tool.skip_reason {
        leave(skip_reason.reason, None, skip_reason.help);
        return Err(None);
    }
    let cases = cx.arguments(tool.name, stored).map(|it| it.cases).map_err(|why| {
        leave(NO_ARGUMENTS, Some(why), EXAMPLE_HELP);
        None
    })?;
    cx.step(&format!("calling {}", tool.name));
    let (mut results, mut arguments) = (Vec::new(), Vec::new());
    for case in &cases {
        let Some(exchange) = cx.call_tool(tool, case).await else {
            leave("the server had crashed or hung too often", None, "Run `mcpassay smoke`.");
            return Err(None);
        };
        let mut shown = cx.steady(case);
        run.plan.redactor.mask_json(&mut shown);
        shown.sort_all_objects();
        let Some(result) = exchange.result().filter(|_| is_success(&exchange)) else {
            let why = call_outcome::detail(&exchange);
            leave("gave no result to take the shape of", why.clone(), EXAMPLE_HELP);
            return Err(why.filter(|_| !is_denied(&exchange)).map(|why| (shown, why)));
        };
        if exchange.message().is_some_and(|it| it.parsed.cut.is_some())
            || shape::is_too_large(result)
        {
            leave("its result is too large to take the shape of", None, EXAMPLE_HELP);
            return Err(None);
        }
        results.push(result.clone());
        arguments.push(shown);
    }
    let shape = shape::infer(&Vec::from_iter(&results));
    let masked = |text: String| run.plan.redactor.mask(&text).into_owned();
    Ok(Shape {
        arguments,
        content: shape.content.into_iter().map(masked).collect(),
        fields: shape.fields.into_iter().map(|(path, types)| (masked(path), types)).collect(),
    })
}

/// Opens each other revision of the snapshot, to see whether the server still speaks it.
async fn try_revisions(
    cx: &GateContext<'_>,
    old: &Surface,
    new: &mut Surface,
    seen: &mut Vec<Change>,
) {
    let older = Revision::KNOWN.into_iter().rev().filter(|it| *it < cx.revision);
    let mut refused = Vec::new();
    for revision in older.filter(|it| old.revisions.contains(it)) {
        // A second process may need a port or a lock that the first holds.
        cx.session.close().await;
        cx.step(&format!("trying {revision}"));
        match cx.run.server.open(revision).await {
            Ok(client) => {
                let spoken = client.revision();
                client.close(Closing::Brief).await;
                refused.extend((spoken != revision).then_some(revision));
            }
            Err(rejection)
                if rejection.exchange.as_ref().is_some_and(|exchange| {
                    !is_denied(exchange)
                        && exchange.status().is_none_or(|status| status < 500)
                        && matches!(exchange.failure(), None | Some(Failure::NoReply(_)))
                }) =>
            {
                refused.push(revision);
            }
            Err(rejection) => {
                let why = rejection.run_error.message;
                let message =
                    format!("revision {revision} was neither accepted nor rejected: {why}");
                let path = format!("revisions/{revision}");
                seen.push(Change::new(Kind::Undecided, "server", &path, message));
            }
        }
        // What became of it is in `seen`, which knows more than a comparison of two lists.
        new.revisions.push(revision);
    }
    seen.extend(refused.into_iter().map(protocol::dropped));
}
