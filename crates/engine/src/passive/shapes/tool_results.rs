//! What a tool call returns.

use mcpassay_model::Limits;
use mcpassay_schema::{Problem, Validator, Verdict, equal_json};
use mcpassay_wire::Sent;
use mcpassay_wire::json::{self, Cut};

use super::content;
use super::tools::KnownTools;
use crate::passive::excess::WITHIN_LIMITS;
use crate::passive::node::Node;
use crate::prelude::*;

/// A longer text block is taken for the copy without being parsed.
const MAX_COMPARED_LENGTH: usize = 1 << 20;
/// Past this size, running out of work is due to the result, and not to one costly pattern.
const LARGE_RESULT: usize = 1 << 20;

rules! {
    gate: CONFORMANCE;
    HAS_CONTENT: "tools-result-has-content", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#tool-result",
        expects: "A tool's result has a `content` array of well-formed blocks, of types that the protocol defines.",
        why: "Clients reject the result, so the model sees a validation error in place of the answer.",
        repair: "Return `{\"content\": [{\"type\": \"text\", \"text\": \"...\"}]}`. The array is needed even beside `structuredContent`.",
    }
    STRUCTURED_IS_OBJECT: "tools-structured-is-object", Error, revision::OBJECT_OUTPUT, ANY => {
        source: "2025-11-25/server/tools#structured-content",
        expects: "`structuredContent` is a JSON object.",
        why: "Before 2026-07-28 clients reject a result with any other value there.",
        repair: "Wrap the value in an object, or leave the member out.",
    }
    STRUCTURED_PRESENT: "tools-structured-present", Error, revision::STRUCTURED_OUTPUT, ANY => {
        source: "2026-07-28/server/tools#output-schema",
        expects: "A tool with an `outputSchema` returns `structuredContent`.",
        why: "The official clients fail the call when the promised structure is missing.",
        repair: "Return `structuredContent` on every path that succeeds, set `isError` on the others, or remove `outputSchema`.",
    }
    STRUCTURED_CONFORMS: "tools-structured-conforms", Error, revision::STRUCTURED_OUTPUT, ANY => {
        source: "2026-07-28/server/tools#output-schema",
        expects: "`structuredContent` fits the tool's `outputSchema`.",
        why: "The official clients validate it and fail the call, so the model never sees the result.",
        repair: "Change the value or the schema so that they agree. If you generate both from one type, they cannot differ.",
    }
    STRUCTURED_FORMATS: "tools-structured-formats", Warning, revision::STRUCTURED_OUTPUT, ANY => {
        source: "2026-07-28/server/tools#output-schema",
        covers: [],
        expects: "Strings in `structuredContent` have the `format` that `outputSchema` gives them.",
        why: "Formats are optional in JSON Schema, but clients on the TypeScript SDK assert them and fail the call.",
        repair: "Write the value in that format, such as a `date-time` with its offset, or remove `format` from the schema.",
    }
    STRUCTURED_ON_ERROR: "tools-structured-on-error", Warning, revision::STRUCTURED_OUTPUT, ANY => {
        source: "2026-07-28/server/tools#output-schema",
        covers: [],
        expects: "An error result has no `structuredContent`, or one that fits `outputSchema`.",
        why: "Clients on the TypeScript SDK validate it on errors too, and show a validation failure in place of the real cause.",
        repair: "With `isError`, explain in a text block and leave `structuredContent` out.",
    }
    TEXT_COPY: "tools-structured-text-copy", Warning, revision::STRUCTURED_OUTPUT, ANY => {
        source: "2026-07-28/server/tools#structured-content",
        expects: "Structured output is repeated as JSON in a text block.",
        why: "Older clients, and hosts that give the model only `content`, see nothing of the structure.",
        repair: "Add a text block that holds the serialized `structuredContent`.",
    }
    EMBEDS_WITH_CAPABILITY: "tools-embedded-needs-resources", Note, revision::STRUCTURED_OUTPUT, ANY => {
        source: "2026-07-28/server/tools#embedded-resources",
        expects: "A server that embeds resources in tool results has the `resources` capability.",
        why: "A client may want to read the resource again later, and cannot.",
        repair: "Serve the resource through `resources/read` and declare the capability, or return plain text.",
    }
}

pub fn call(request: &Sent, result: &Node, known: &KnownTools) {
    let seen = result.seen;
    let is_error = result.optional("isError").boolean().value() == Some(&json!(true));
    let blocks = result.under(&HAS_CONTENT).required("content");
    for block in blocks.items() {
        content::block(&block);
        if block.optional("type").as_str() == Some("resource")
            && seen.scope.opening.capabilities.is_object()
        {
            let has_capability = seen.scope.opening.declares("resources");
            block.under(&EMBEDS_WITH_CAPABILITY).check(has_capability, |_| {
                "embeds a resource, but the server declares no resources".to_owned()
            });
        }
    }

    let given = result.with(revision::STRUCTURED_OUTPUT).optional("structuredContent");
    let structured = if seen.revision.has(revision::OBJECT_OUTPUT) {
        given.under(&STRUCTURED_IS_OBJECT).object()
    } else {
        given.clone()
    };
    if !is_error {
        text_copy(&structured, &blocks);
    }
    // Compiling the schema is dear, and a fuzzer turns to another tool with every call.
    let rules = [&STRUCTURED_PRESENT, &STRUCTURED_CONFORMS, &STRUCTURED_FORMATS];
    let is_wanted = if is_error {
        given.value().is_some()
    } else {
        rules.iter().any(|rule| seen.recorder.wants(rule))
    };
    if !is_wanted {
        return;
    }
    let Some(validators) =
        request.params()["name"].as_str().and_then(|name| known.output_validators(seen, name))
    else {
        return;
    };
    if !is_error {
        seen.recorder.check(&STRUCTURED_PRESENT, given.value().is_some(), || {
            result.draft_saying(
                "the tool has an outputSchema, but its result has no structuredContent".to_owned(),
                "",
            )
        });
    }
    match (validators.as_deref(), is_error) {
        (Some([plain, _]), true) => drop(conforms(&structured, plain, &STRUCTURED_ON_ERROR)),
        (Some([plain, with_formats]), false) => drop(
            conforms(&structured, plain, &STRUCTURED_CONFORMS)
                && conforms(&structured, with_formats, &STRUCTURED_FORMATS),
        ),
        (None, _) => seen.recorder.not_tested(
            &STRUCTURED_CONFORMS,
            "the outputSchema cannot be used, which is reported above",
        ),
    }
}

fn conforms(structured: &Node, validator: &Validator, rule: &'static Rule) -> bool {
    let (Some(value), recorder) = (structured.value(), structured.seen.recorder) else {
        return false;
    };
    let message = structured.seen.message;
    let verdict = match message.parsed.cut {
        Some(Cut::LargeOutput) => check_large(&message.raw, validator),
        _ => validator.check(value),
    };
    let is_too_large = verdict.is_out_of_work() && message.raw.len() > LARGE_RESULT;
    match verdict {
        Verdict::Valid => {
            recorder.pass(rule);
            return true;
        }
        Verdict::Invalid(problems) => {
            for Problem { pointer, keyword, message, .. } in problems {
                let draft = structured
                    .draft_saying(message.replace("the schema", "outputSchema"), &pointer);
                let cause = format!("{} {keyword}", draft.cause);
                recorder.fail(rule, draft.cause(cause));
            }
        }
        Verdict::Undecided(reason) => {
            recorder.not_tested(rule, "checking a result against its outputSchema took too much work, which is reported above");
            let draft = structured
                .draft(&format!("could not be checked against outputSchema: {reason}"))
                .at_most_if(!is_too_large, Severity::Warning);
            let help = match is_too_large {
                true => "Return less at once, or simplify the schema.",
                false => {
                    "Simplify that part of the schema. A client that validates results may hang on it."
                }
            };
            recorder.fail(&WITHIN_LIMITS, draft.help(help));
        }
    }
    false
}

fn check_large(message: &[u8], validator: &Validator) -> Verdict {
    let limits = Limits { depth: Limits::MAX_DEPTH, ..Limits::default() };
    let parse = |part: &str| {
        let parsed = json::parse(part.as_bytes(), &limits).ok()?;
        parsed.cut.is_none().then_some(parsed.value)
    };
    let message = String::from_utf8_lossy(message);
    let output = json::text_at(&message, "/result/structuredContent");
    validator.check_text(output.unwrap_or_default(), &parse)
}

fn text_copy(structured: &Node, blocks: &Node) {
    let (Some(value), Some(Value::Array(blocks))) = (structured.value(), blocks.value()) else {
        return;
    };
    let mut texts = blocks.iter().filter_map(|block| block["text"].as_str()).peekable();
    let has_text = texts.peek().is_some();
    // The Python SDKs wrap a plain value as `{"result": value}`, and give the text of the value alone.
    let wrapped = value
        .as_object()
        .filter(|members| members.len() == 1)
        .and_then(|members| members.values().next());
    let is_copy = |text: &str| {
        text.len() > MAX_COMPARED_LENGTH
            || wrapped.is_some_and(|wrapped| wrapped == text)
            || serde_json::from_str(text).is_ok_and(|parsed: Value| {
                wrapped.into_iter().chain([value]).any(|it| equal_json(&parsed, it))
            })
    };
    structured.seen.recorder.check(&TEXT_COPY, texts.any(is_copy), || {
        // The specification's own example has a summary in prose.
        structured.draft("is not repeated in a text block").at_most_if(has_text, Severity::Note)
    });
}
