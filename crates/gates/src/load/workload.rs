//! Settling what will be sent, once the server has listed its tools.

use mcpassay_model::Obstacle;
use mcpassay_wire::List;

use super::{Action, Operation, Request, Threshold};
use crate::Run;
use crate::prelude::*;
use crate::survey::survey;
use crate::visit::Visit;

/// Each has its own histograms, and gets its share of the load.
const MOST_FOUND_TOOLS: usize = 50;

pub async fn operations(visit: &Visit<'_>) -> Result<Vec<Operation>, Obstacle> {
    let settings = &visit.run.plan.load;
    let operations: Vec<_> = match &settings.operations[..] {
        [] => found(visit).await,
        given => given.iter().map(|operation| typed(visit, operation)).collect(),
    };
    let stage = crate::scenarios::Stage::of(visit);
    for scenario in operations.iter().flat_map(Operation::scenarios) {
        if let Some(reason) = stage.reason_to_skip(scenario, visit.revision) {
            let name = text::quote(&scenario.name);
            return Err(Obstacle::new(format!("the scenario {name} cannot be run: {reason}")));
        }
    }
    check_thresholds(&settings.thresholds, &operations).map_err(Obstacle::new)?;
    Ok(operations)
}

/// The tools that may be called and have arguments that work, and the listing.
async fn found(visit: &Visit<'_>) -> Vec<Operation> {
    if !visit.run.plan.inspects() {
        crate::smoke::tools::call_all(visit).await;
    }
    let calls = visit.working_calls.borrow();
    let of_tool = |calls: &[(String, Value)]| {
        let call = |(tool, arguments): &(String, Value)| Request::call(tool, arguments.to_string());
        Operation::of(calls.iter().map(call).collect())
    };
    let mut operations: Vec<_> = calls.chunk_by(|a, b| a.0 == b.0).map(of_tool).collect();
    if let Some(surplus @ 1..) = operations.len().checked_sub(MOST_FOUND_TOOLS) {
        operations.truncate(MOST_FOUND_TOOLS);
        visit.run.ledger.untested(
            mcpassay_model::Gate::Load,
            text::count(surplus, "more tool"),
            &format!("only the first {MOST_FOUND_TOOLS} are put under load"),
            None,
            "Name the tools that matter with --call, or under load.mix in mcpassay.yaml.",
        );
    }
    let list = List::ALL.into_iter().find(|list| visit.opening.declares(list.capability()));
    operations.push(Operation::of(vec![Request::list(list.unwrap_or(List::Tools).method())]));
    operations
}

pub fn definition<'a>(tools: &'a [Value], name: Option<&str>) -> &'a Value {
    tools
        .iter()
        .find(|tool| name.is_some() && tool["name"].as_str() == name)
        .unwrap_or(&Value::Null)
}

/// Gives the cells of a CSV file the types that the tool's schema asks for.
fn typed(visit: &Visit, operation: &Operation) -> Operation {
    let Some(first) = operation.requests().first().filter(|first| first.is_untyped) else {
        return operation.clone();
    };
    let schema = &definition(visit.offer.entries(List::Tools), first.tool())["inputSchema"];
    let retype = |request: &Request| {
        let mut arguments = request.params()["arguments"].take();
        give_types(&mut arguments, schema, schema);
        Request { arguments: Some(arguments.to_string()), is_untyped: false, ..request.clone() }
    };
    let action = Action::Requests(operation.requests().iter().map(retype).collect());
    Operation { action, ..operation.clone() }
}

/// False for an empty cell that cannot be a string, which is best left out.
fn give_types(value: &mut Value, schema: &Value, root: &Value) -> bool {
    fn followed<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
        let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
        pointer.and_then(|pointer| root.pointer(pointer)).unwrap_or(schema)
    }
    let schema = followed(schema, root);
    let branches = ["anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    let choices: Vec<_> =
        [schema].into_iter().chain(branches.map(|it| followed(it, root))).collect();
    match value {
        Value::Object(members) => members.retain(|key, member| {
            let property = choices.iter().find_map(|choice| choice["properties"].get(key));
            give_types(member, property.unwrap_or(&Value::Null), root)
        }),
        Value::Array(items) => items.retain_mut(|item| give_types(item, &schema["items"], root)),
        Value::String(cell) => {
            let types = choices.iter().flat_map(|choice| match &choice["type"] {
                Value::Array(types) => &types[..],
                single => std::slice::from_ref(single),
            });
            let types: Vec<_> = types.filter_map(Value::as_str).collect();
            if types.is_empty() || types.contains(&"string") {
                return true;
            } else if cell.trim().is_empty() {
                return false;
            }
            // Spreadsheets write TRUE and FALSE.
            let parsed =
                serde_json::from_str(cell).or_else(|_| serde_json::from_str(&cell.to_lowercase()));
            if let Ok(parsed) = parsed {
                *value = parsed;
            }
        }
        _ => {}
    }
    true
}

/// Refuses a threshold on an operation that there is not.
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

impl Run {
    /// The workload as it would be sent, without sending it.
    pub async fn workload(&self) -> Option<Vec<Operation>> {
        let mut visit = Visit::new(self, self.detect().await?.client, true);
        visit.offer = survey(&visit, &[List::Tools], false).await;
        let operations = operations(&visit).await;
        visit.leave().await;
        operations.map_err(|obstacle| self.ledger.obstruct(obstacle)).ok()
    }
}
