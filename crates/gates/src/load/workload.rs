//! Settling what will be sent, once the server has listed its tools.

use mcpassay_engine::Run;
use mcpassay_engine::baseline::Baseline;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_model::RunError;
use mcpassay_wire::List;

use super::{Action, Operation, Request, Threshold, cells};
use crate::load::LoadGate;

/// Each has its own histograms, and gets its share of the load.
const MAX_FOUND_TOOLS: usize = 50;

pub async fn operations(cx: &GateContext<'_>) -> Result<Vec<Operation>, RunError> {
    let settings = cx.run.plan.gate::<LoadGate>();
    let operations: Vec<_> = match &settings.operations[..] {
        [] => found(cx).await?,
        given => given.iter().map(|operation| typed(cx, operation)).collect::<Result<_, _>>()?,
    };
    let scenario_context = mcpassay_scenario::ScenarioContext::of(cx);
    for scenario in operations.iter().flat_map(Operation::scenarios) {
        if let Some(reason) = scenario_context.reason_to_skip(scenario, cx.revision) {
            let name = text::quote(&scenario.name);
            return Err(RunError::new(format!("the scenario {name} cannot be run: {reason}")));
        }
    }
    check_thresholds(&settings.thresholds, &operations).map_err(RunError::new)?;
    Ok(operations)
}

/// The tools that may be called and have arguments that work, and the listing.
async fn found(cx: &GateContext<'_>) -> Result<Vec<Operation>, RunError> {
    let own = match cx.baseline.is_collected {
        true => None,
        false => Some(Baseline::of_tools(cx).await),
    };
    let calls = &own.as_ref().unwrap_or(&cx.baseline).working_calls;
    let of_tool = |calls: &[(String, Value)]| {
        let call = |(tool, arguments): &(String, Value)| Request::call(tool, arguments.to_string());
        Operation::of(calls.iter().map(call).collect())
    };
    let mut operations: Vec<_> = calls.chunk_by(|a, b| a.0 == b.0).map(of_tool).collect();
    // Beside other gates, those say why no tool works.
    let is_alone = cx.run.plan.gates == [mcpassay_model::GateId::LOAD];
    if is_alone && operations.is_empty() && cx.tools().iter().any(|tool| tool.skip_reason.is_none())
    {
        return Err(RunError::new("no tool worked in a trial call, so only the listing would be under load")
            .help("Name a call that works with --call TOOL --args JSON, or pass --no-calls to load only the listing."));
    }
    if let Some(surplus @ 1..) = operations.len().checked_sub(MAX_FOUND_TOOLS) {
        operations.truncate(MAX_FOUND_TOOLS);
        cx.run.store.untested(
            mcpassay_model::GateId::LOAD,
            text::count(surplus, "more tool"),
            &format!("only the first {MAX_FOUND_TOOLS} are put under load"),
            None,
            "Name the tools that matter with --call, or under load.mix in mcpassay.yaml.",
        );
    }
    let list = List::ALL.into_iter().find(|list| cx.opening.declares(list.capability()));
    operations.push(Operation::of(vec![Request::list(list.unwrap_or(List::Tools).method())]));
    Ok(operations)
}

pub fn definition<'a>(tools: &'a [Value], name: Option<&str>) -> &'a Value {
    tools
        .iter()
        .find(|tool| name.is_some() && tool["name"].as_str() == name)
        .unwrap_or(&Value::Null)
}

/// Gives the cells of a CSV file the types that the tool's schema asks for.
fn typed(cx: &GateContext, operation: &Operation) -> Result<Operation, RunError> {
    let Some(first) = operation.requests().first().filter(|first| first.is_untyped) else {
        return Ok(operation.clone());
    };
    let schema = &definition(cx.listings.entries(List::Tools), first.tool())["inputSchema"];
    let retype = |(index, request): (usize, &Request)| {
        let arguments =
            cells::typed(request.params()["arguments"].take(), schema).map_err(|problem| {
                let message =
                    format!("in row {} of the data for {}, {problem}", index + 1, operation.name);
                RunError::new(message).help("Write it as JSON would, such as 1200, 0.5 or true.")
            })?;
        Ok(Request { arguments: Some(arguments.to_string()), is_untyped: false, ..request.clone() })
    };
    let requests =
        operation.requests().iter().enumerate().map(retype).collect::<Result<_, RunError>>()?;
    Ok(Operation { action: Action::Requests(requests), ..operation.clone() })
}

/// Rejects a threshold on an operation that there is not.
pub fn check_thresholds(thresholds: &[Threshold], operations: &[Operation]) -> Result<(), String> {
    let names: Vec<_> = operations.iter().flat_map(Operation::rows).map(|row| row.name).collect();
    for threshold in thresholds {
        if let Some(name) = threshold.operation.as_ref().filter(|name| !names.contains(name)) {
            return Err(format!(
                "the threshold {} is about {}, but the operations are {}",
                text::quote(&threshold.text),
                text::quote(name),
                text::shorten(&names.join(", "), 300)
            ));
        }
    }
    Ok(())
}

/// The workload as it would be sent, without sending it.
pub async fn workload(run: &Run) -> Option<Vec<Operation>> {
    let cx = GateContext::connect(run, &[List::Tools]).await?;
    let operations = operations(&cx).await;
    cx.session.close().await;
    operations.map_err(|run_error| run.store.stop_with(run_error)).ok()
}
