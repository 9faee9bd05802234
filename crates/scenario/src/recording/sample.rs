//! Trying each tool, resource and prompt twice, to learn what a scenario can expect of it.

use mcpassay_engine::Run;
use mcpassay_engine::context::{GateContext, Tool};
use mcpassay_engine::passive::error_codes::UNKNOWN_PREFIX;
use mcpassay_engine::planner::Arguments;
use mcpassay_engine::prelude::*;
use mcpassay_engine::uri_template::Template;
use mcpassay_wire::List;

use super::Outline;
use super::candidates::{self, Places};
use super::sample_runner::SampleRunner;

/// What was learned of one tool, resource, template or prompt.
pub struct Sample {
    pub list: List,
    pub name: String,
    pub description: Option<String>,
    /// Whether it is a tool that is not marked read-only.
    pub may_write: bool,
    /// Why it was not tried at all, and how to change that.
    pub skip_reason: Option<String>,
    pub sample_calls: Vec<SampleCall>,
}

/// One request, and what came of it.
pub struct SampleCall {
    pub title: String,
    pub method: &'static str,
    pub params: Value,
    /// Whether it is wrong on purpose.
    pub is_unhappy: bool,
    pub sample_outcome: SampleOutcome,
}

pub enum SampleOutcome {
    Works(Outline),
    Refused,
    /// The server is to blame, and the step should fail until it is fixed.
    Faulty(String),
    /// There is no telling what to expect, for this reason.
    Unknown(String),
}

/// Samples what `is_wanted` accepts. None if the server could not be reached or listed.
pub async fn sample_all(
    run: &Run,
    mut is_wanted: impl FnMut(List, &str) -> bool,
) -> Option<Vec<Sample>> {
    let cx = GateContext::connect(run, &List::ALL).await?;
    let runner = SampleRunner::new(&cx).await?;
    let mut samples = Vec::new();
    for list in [List::Prompts, List::Resources, List::Templates] {
        let reads = run.server.options().limits.reads;
        for (index, (name, entry)) in cx.listings.named(list).enumerate() {
            if index == reads {
                let reason = format!("only the first {reads} were tried");
                run.store.untested(
                    mcpassay_model::GateId::SCENARIOS,
                    list.method().to_owned(),
                    &reason,
                    None,
                    "Raise --limit reads=N.",
                );
                break;
            }
            if is_wanted(list, name) {
                samples.push(sample_entry(&runner, list, name, entry).await);
            }
        }
    }
    // What only reads goes first, so that it does not come to depend on what is written.
    let mut tools = cx.tools();
    tools.retain(|tool| is_wanted(List::Tools, tool.name));
    tools.sort_by_key(|tool| (!tool.is_read_only, tool.name));
    let places = Places::likely(&cx);
    for tool in &tools {
        if !tool.is_read_only && tool.skip_reason.is_none() {
            runner.start_afresh().await;
        }
        samples.push(sample_tool(&runner, tool, &places).await);
    }
    runner.start_afresh().await;
    for sample in &mut samples {
        runner.repeat(sample).await;
    }
    runner.start_afresh().await;
    (!cx.listings.is_incomplete()).then_some(samples)
}

fn blank(list: List, name: &str, entry: &Value) -> Sample {
    let description = entry["description"].as_str().map(|words| {
        text::shorten(words.trim().lines().next().unwrap_or_default(), 200).into_owned()
    });
    Sample {
        list,
        name: name.to_owned(),
        description,
        may_write: false,
        skip_reason: None,
        sample_calls: Vec::new(),
    }
}

fn untried(title: &str, method: &'static str, params: Value, is_unhappy: bool) -> SampleCall {
    SampleCall {
        title: title.to_owned(),
        method,
        params,
        is_unhappy,
        sample_outcome: SampleOutcome::Unknown(String::new()),
    }
}

async fn sample_entry(runner: &SampleRunner<'_>, list: List, name: &str, entry: &Value) -> Sample {
    let cx = runner.cx;
    let (examples, scratch_dir) = (&cx.run.plan.examples, &cx.run.scratch_dir);
    let lasting =
        |values| Places::own().put_into(&Value::Object(values), &scratch_dir.harmless.folder);
    let missing = format!("{UNKNOWN_PREFIX}{}", list.noun().replace(' ', "-"));
    let read = |title, uri: String, is_unhappy| {
        untried(title, "resources/read", json!({"uri": uri}), is_unhappy)
    };
    let get = |title: &str, name: &str, arguments: &Value, is_unhappy| {
        untried(title, "prompts/get", json!({"name": name, "arguments": arguments}), is_unhappy)
    };
    let not_found = "rejects a URI that does not exist";
    // No template of the server's is likely to give this one.
    let elsewhere = || read(not_found, format!("mcpassay://{missing}"), true);
    let (happy, is_known_good, unhappy) = match (list, Template::parse(name)) {
        (List::Prompts, _) => {
            let arguments = entry["arguments"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|argument| argument["required"] == true);
            let required = scratch_dir.strings(arguments.filter_map(|argument| {
                Some((argument["name"].as_str()?, &argument["description"]))
            }));
            let example = examples.prompts.get(name).and_then(|examples| examples.first());
            let bare = (!required.is_empty()).then(|| {
                get("rejects a request without its required arguments", name, &json!({}), true)
            });
            let unknown = get("rejects a prompt that does not exist", &missing, &json!({}), true);
            let is_known_good = example.is_some() || required.is_empty();
            let arguments = example.cloned().unwrap_or_else(|| lasting(required));
            (
                get("gives its messages", name, &arguments, false),
                is_known_good,
                bare.into_iter().chain([unknown]).collect(),
            )
        }
        (List::Templates, Ok(template)) => {
            let expand =
                |values: Value| template.expand(&values.as_object().cloned().unwrap_or_default());
            let listed = cx.listings.named(List::Resources).map(|(uri, _)| uri);
            let known = examples
                .resources
                .iter()
                .map(String::as_str)
                .chain(listed)
                .find(|uri| template.could_give(uri));
            let invented = || {
                expand(lasting(
                    scratch_dir.strings(template.variables().map(|name| (name, &Value::Null))),
                ))
            };
            let absent =
                expand(template.variables().map(|name| (name, missing.as_str())).collect());
            (
                read("can be read", known.map_or_else(invented, str::to_owned), false),
                known.is_some(),
                vec![read(not_found, absent, true), elsewhere()],
            )
        }
        _ => {
            let is_known_good = list == List::Resources && !name.starts_with("https://");
            // A server that fetches what it is asked for must not be sent to a neighbouring address.
            let beside = name
                .split_once(':')
                .filter(|(scheme, _)| !["http", "https", "file"].contains(scheme));
            let beside = beside.map(|_| read(not_found, format!("{name}/{missing}"), true));
            (
                read("can be read", name.to_owned(), false),
                is_known_good,
                beside.into_iter().chain([elsewhere()]).collect::<Vec<_>>(),
            )
        }
    };
    let mut sample = blank(list, name, entry);
    sample.sample_calls.extend(runner.first_to_succeed(vec![happy], is_known_good).await);
    sample.sample_calls.extend(runner.first_to_succeed(unhappy, false).await);
    sample
}

async fn sample_tool(runner: &SampleRunner<'_>, tool: &Tool<'_>, places: &[Places]) -> Sample {
    let cx = runner.cx;
    let mut sample =
        Sample { may_write: !tool.is_read_only, ..blank(List::Tools, tool.name, tool.definition) };
    let call = |title: &str, arguments: &Value, is_unhappy| {
        untried(title, "tools/call", json!({"name": tool.name, "arguments": arguments}), is_unhappy)
    };
    let (scratch_dir, own) = (&cx.run.scratch_dir, [Places::own()]);
    let examples = cx.run.plan.calls.examples_of(tool.name).to_vec();
    let generated = cx
        .run
        .plan
        .calls
        .arguments(tool.name, tool.definition, scratch_dir, |_| false)
        .map(Arguments::into_first);
    let mut candidates: Vec<Value> = Vec::new();
    for places in if tool.is_read_only { places } else { &own } {
        let arguments = generated
            .iter()
            .map(|arguments| places.put_into(arguments, &scratch_dir.harmless.folder));
        candidates
            .extend(Vec::from_iter(arguments.filter(|arguments| !candidates.contains(arguments))));
    }
    let plain = examples.first().or(candidates.first()).cloned().unwrap_or(json!({}));
    let happy = |arguments: &Value| call("gives a result", arguments, false);

    if let Some(skip_reason) = &tool.skip_reason {
        sample.skip_reason = Some(skip_reason.reason.to_owned());
        let invalid = candidates::invalid(cx, tool, &plain).into_iter().take(1);
        sample.sample_calls = [happy(&plain)]
            .into_iter()
            .chain(invalid.map(|(title, arguments)| call(&title, &arguments, true)))
            .collect();
        return sample;
    }
    for example in &examples {
        sample.sample_calls.extend(runner.first_to_succeed(vec![happy(example)], true).await);
    }
    match generated {
        _ if !examples.is_empty() => {}
        Ok(_) => sample
            .sample_calls
            .extend(runner.first_to_succeed(candidates.iter().map(happy).collect(), false).await),
        Err(why) => sample.sample_calls.push(SampleCall {
            sample_outcome: SampleOutcome::Unknown(format!(
                "no arguments could be generated: {why}"
            )),
            ..happy(&plain)
        }),
    }
    let valid =
        sample.sample_calls.first().map_or(&plain, |sample_call| &sample_call.params["arguments"]);
    let invalid = candidates::invalid(cx, tool, valid);
    let mut unhappy: Vec<_> =
        invalid.iter().map(|(title, arguments)| call(title, arguments, true)).collect();
    if unhappy.is_empty() {
        unhappy.push(call("rejects arguments that are not an object", &"text".into(), true));
    }
    sample.sample_calls.extend(runner.first_to_succeed(unhappy, false).await);
    sample
}
