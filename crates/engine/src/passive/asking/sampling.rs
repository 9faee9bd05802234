//! Requests for a model's words.

use std::collections::HashSet;

use mcpassay_schema::{Undeclared, Validator, Verdict};

use crate::passive::node::Node;
use crate::passive::shapes::content;
use crate::prelude::*;

/// Each one costs the compiling of a schema.
const MAX_VALIDATED: usize = 4;

rules! {
    gate: CONFORMANCE;
    SHAPE: "sampling-message-shape", Error, ALL, ANY => {
        source: "2026-07-28/client/sampling#messages",
        expects: "A sampling request has an integer `maxTokens`, and `messages` from `user` or `assistant` with well-formed content.",
        why: "Clients reject the request, so the tool behind it fails.",
        repair: "Always set `maxTokens`, write content as a block such as `{\"type\": \"text\", \"text\": \"...\"}`, and put instructions in `systemPrompt`.",
    }
    TOOLS_DECLARED: "sampling-tools-declared", Error, revision::SAMPLING_TOOLS, ANY => {
        source: "2026-07-28/client/sampling#tools-in-sampling",
        expects: "A sampling request offers tools only to a client that declared `sampling.tools`.",
        why: "Any other client has to reject the request.",
        repair: "Look for `sampling.tools` among the client's capabilities, and without it leave out `tools` and `toolChoice`.",
    }
    INCLUDE_CONTEXT: "sampling-include-context", Warning, revision::SAMPLING_TOOLS, ANY => {
        source: "2026-07-28/client/sampling#capabilities",
        expects: "A sampling request does not ask for context with `includeContext`.",
        why: "`thisServer` and `allServers` are deprecated, and most clients ignore them, so the model lacks what you counted on.",
        repair: "Leave `includeContext` out, and put what the model needs in `messages`.",
    }
    RESULTS_ALONE: "sampling-tool-results-alone", Error, revision::SAMPLING_TOOLS, ANY => {
        source: "2026-07-28/client/sampling#tool-result-messages",
        expects: "A message that holds a `tool_result` holds no other kind of block.",
        why: "Several model APIs give tool results a role of their own, so the client cannot pass a mixed message on.",
        repair: "Send the results in one message, and any text in the next.",
    }
    USE_ANSWERED: "sampling-tool-use-answered", Error, revision::SAMPLING_TOOLS, ANY => {
        source: "2026-07-28/client/sampling#tool-use-and-result-balance",
        expects: "Each `tool_use` has its `tool_result` in the next message, and each result has its use in the one before.",
        why: "Model APIs reject a history in which the two do not pair up.",
        repair: "Follow the assistant's message with one user message that has a result for every use, with `toolUseId` set to its `id`.",
    }
    RESULT_SCHEMA: "sampling-tool-result-schema", Warning, revision::SAMPLING_TOOLS, ANY => {
        source: "2026-07-28/schema#toolresultcontent",
        expects: "The `structuredContent` of a `tool_result` fits the `outputSchema` of the tool that was offered.",
        why: "The model was told to expect that shape, and a client may validate it.",
        repair: "Change the value or the schema so that they agree.",
    }
}

/// `declared` is the client's `sampling` capability.
pub fn request(request: &Node, declared: &Value) {
    let params = request.under(&SHAPE).required("params").object();
    settings(&params);
    let context = params.optional("includeContext").one_of(&["none", "thisServer", "allServers"]);
    let wish = context.as_str().unwrap_or("none");
    params.seen.recorder.check(&INCLUDE_CONTEXT, wish == "none", || {
        context
            .draft(&format!("is \"{wish}\", which is deprecated"))
            .at_most_if(declared["context"].is_object(), Severity::Note)
    });

    let with_tools = params.with(revision::SAMPLING_TOOLS);
    let (tools, choice) = (with_tools.optional("tools"), with_tools.optional("toolChoice"));
    let listings = if tools.value().is_some() { &tools } else { &choice };
    // A client with no sampling at all is another rule's case.
    if declared.is_object() {
        params.seen.recorder.check(
            &TOOLS_DECLARED,
            listings.value().is_none() || declared["tools"].is_object(),
            || listings.draft("is sent to a client that did not declare sampling.tools"),
        );
    }
    choice.object().optional("mode").one_of(&["auto", "none", "required"]);
    for tool in tools.items().map(|tool| tool.object()) {
        tool.required("name").string();
        tool.required("inputSchema").object();
    }
    history(&params.required("messages"), tools.value().unwrap_or(&Value::Null));
}

fn settings(params: &Node) {
    params.required("maxTokens").integer();
    params.optional("systemPrompt").string();
    params.optional("temperature").number();
    params.optional("metadata").object();
    params.optional("stopSequences").items().for_each(|stop| _ = stop.string());
    let preferences = params.optional("modelPreferences").object();
    preferences.optional("hints").items().for_each(|it| _ = it.object().optional("name").string());
    for priority in ["costPriority", "speedPriority", "intelligencePriority"] {
        preferences.optional(priority).must_be("a number from 0 to 1", |value| {
            value.as_f64().is_some_and(|value| (0.0..=1.0).contains(&value))
        });
    }
}

fn history(messages: &Node, tools: &Value) {
    let mut uses = Vec::new();
    let mut structured = Vec::new();
    for message in messages.items().map(|message| message.object()) {
        message.required("role").one_of(&["user", "assistant"]);
        let blocks = blocks(&message.required("content"));
        let results = of_kind(&blocks, "tool_result");
        if !results.is_empty() {
            message.under(&RESULTS_ALONE).check(results.len() == blocks.len(), |_| {
                "mixes tool results with other content".to_owned()
            });
        }
        pair(&uses, &results);
        for result in results.iter().filter(|it| it.optional("structuredContent").value().is_some())
        {
            let id = result.optional("toolUseId").value();
            if structured.len() < MAX_VALIDATED {
                let used = uses.iter().find(|used: &&Node| used.optional("id").value() == id);
                let name = used.and_then(|used| used.optional("name").as_str());
                structured.push((name, result.optional("structuredContent")));
            }
        }
        uses = of_kind(&blocks, "tool_use");
    }
    pair(&uses, &[]);
    for (name, content) in structured {
        let mut tools = tools.as_array().into_iter().flatten();
        if let Some(schema) =
            tools.find(|tool| tool["name"].as_str() == name).and_then(|it| it.get("outputSchema"))
        {
            validate(&content, schema);
        }
    }
}

/// Checks a message's content, and gives its blocks.
fn blocks<'a>(content: &Node<'a>) -> Vec<Node<'a>> {
    const KINDS: [&str; 5] = ["text", "image", "audio", "tool_use", "tool_result"];
    let has_tools = content.seen.revision.has(revision::SAMPLING_TOOLS);
    let blocks: Vec<_> = if has_tools && content.value().is_some_and(Value::is_array) {
        content.items().map(|block| block.object()).collect()
    } else {
        vec![content.object()]
    };
    for block in &blocks {
        match block.required("type").one_of(if has_tools { &KINDS } else { &KINDS[..3] }).as_str() {
            Some("tool_use") => {
                block.required("id").string();
                block.required("name").string();
                block.required("input").object();
            }
            Some("tool_result") => {
                block.required("toolUseId").string();
                block.required("content").items().for_each(|inner| content::block(&inner));
            }
            Some(_) => content::block(block),
            None => {}
        }
    }
    blocks
}

fn of_kind<'a>(blocks: &[Node<'a>], kind: &str) -> Vec<Node<'a>> {
    blocks.iter().filter(|block| block.optional("type").as_str() == Some(kind)).cloned().collect()
}

/// A wrong id leaves both sides unpaired, and is reported once.
fn pair<'a>(uses: &[Node<'a>], results: &[Node<'a>]) {
    let (used, answered) = ((uses, "id"), (results, "toolUseId"));
    let _ = all_found(answered, used, "answers no tool_use of the message before")
        && all_found(used, answered, "has no tool_result in the next message");
}

/// Each side is some blocks, and the member that holds their ids.
fn all_found(wanted: (&[Node], &str), among: (&[Node], &str), complaint: &str) -> bool {
    let known: HashSet<_> = among.0.iter().map(|block| block.optional(among.1).as_str()).collect();
    let ids = wanted.0.iter().map(|block| block.optional(wanted.1).under(&USE_ANSWERED));
    ids.filter(|id| id.as_str().is_some()).all(|id| {
        let said = |id: &Value| format!("is {}, which {complaint}", text::show(id));
        id.check(known.contains(&id.as_str()), said).value().is_some()
    })
}

fn validate(content: &Node, schema: &Value) {
    let seen = content.seen;
    let validator = Validator::new(schema, Undeclared::Draft7OrDraft2020, seen.scope.bounds);
    match validator.ok().zip(content.value()).map(|(validator, value)| validator.check(value)) {
        Some(Verdict::Valid) => seen.recorder.pass(&RESULT_SCHEMA),
        Some(Verdict::Invalid(problems)) => {
            for problem in problems {
                let said = format!("in a tool result, {}", problem.message);
                seen.recorder.fail(&RESULT_SCHEMA, content.draft_saying(said, &problem.pointer));
            }
        }
        Some(Verdict::Undecided(_)) | None => {}
    }
}
