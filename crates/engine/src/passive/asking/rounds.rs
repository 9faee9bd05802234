//! `input_required` results, and the rejection of a client that cannot be asked.

use mcpassay_wire::{Sent, code, meta};

use super::elicitation::Elicitations;
use crate::draft::subject_of;
use crate::host::{ELICIT, LIST_ROOTS, SAMPLE};
use crate::passive::Seen;
use crate::passive::node::Node;
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    ALLOWED_METHODS: "mrtr-allowed-methods", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#supported-requests",
        expects: "Only `tools/call`, `prompts/get` and `resources/read` are answered with `input_required`.",
        why: "Clients have no retry loop for other methods, and read the result as a broken one.",
        repair: "Answer from what is known, and put the question off until a tool, prompt or resource needs it.",
    }
    NOT_EMPTY: "mrtr-not-empty", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#server-requirements-basic-workflow",
        expects: "An `input_required` result has something in `inputRequests`, or a `requestState`.",
        why: "With neither, the retry is the same as the first request, and the client fails or loops.",
        repair: "Include the questions, or the state from which the next round goes on.",
    }
    KEYS_UNIQUE: "mrtr-keys-unique", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#server-requirements-basic-workflow",
        expects: "No key appears twice in `inputRequests`.",
        why: "JSON parsers keep only one of the two, so the other question is never answered.",
        repair: "Give each question of a round its own key.",
    }
    KINDS: "mrtr-request-kinds", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#server-requirements-basic-workflow",
        expects: "`inputRequests` maps keys to elicitation, sampling or roots requests, and `requestState` is a string.",
        why: "A client can answer nothing else, so the call never finishes.",
        repair: "Write each entry as `{\"method\": \"elicitation/create\", \"params\": {...}}`, and encode the state as a string.",
    }
    ONLY_DECLARED: "mrtr-only-declared-capabilities", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#server-requirements-basic-workflow",
        covers: ["mrtr-only-declared-capabilities", "stateless-capabilities-not-remembered"],
        expects: "The server asks only for what that very request declared in its client capabilities.",
        why: "A client without the capability has no way to answer, or even to refuse.",
        repair: "Read the capabilities from each request's `_meta`, never from an earlier one. If one is missing, do without or answer with error -32021.",
    }
    MISSING_CAPABILITY: "meta-missing-capability-error", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#meta",
        expects: "A request that fails for want of a client capability gets error -32021, which names it in `data.requiredCapabilities`.",
        why: "Only from that can a host tell the user what is lacking, or try again with the capability turned on.",
        repair: "Answer with code -32021 and a capabilities object as data, such as `{\"requiredCapabilities\": {\"sampling\": {}}}`.",
    }
}

pub fn check(seen: &Seen, elicitations: &mut Elicitations) {
    let Some(request) = seen.request() else { return };
    let (json, method) = (seen.message.json(), request.method());
    let may_ask = matches!(method, "tools/call" | "prompts/get" | "resources/read");
    let is_asking = json["result"]["resultType"] == "input_required";
    seen.recorder.check(&ALLOWED_METHODS, may_ask || !is_asking, || {
        FindingDraft::new(method, "the request was answered with input_required")
            .at(seen.message, "/result/resultType")
    });
    if may_ask && is_asking {
        let result = seen.root(&KINDS).optional("result").about(subject_of(request));
        input_required(request, &result, elicitations);
    } else if may_ask && json["error"]["code"] == code::MISSING_CAPABILITY {
        let error = seen.root(&MISSING_CAPABILITY).optional("error");
        let required = error.required("data").object().required("requiredCapabilities").object();
        let count = required.members().inspect(|(_, settings)| _ = settings.object()).count();
        required.check(count > 0, |_| "names no capability".to_owned());
    }
}

fn input_required(request: &Sent, result: &Node, elicitations: &mut Elicitations) {
    let (message, recorder) = (result.seen.message, result.seen.recorder);
    let (questions, state) = (result.optional("inputRequests"), result.optional("requestState"));
    let has_none = questions.value().is_none_or(|questions| *questions == json!({}));
    recorder.check(&NOT_EMPTY, !has_none || state.value().is_some(), || {
        result
            .draft_saying("input_required came with no question and no state".to_owned(), "")
            .at_most_if(questions.value().is_some(), Severity::Warning)
    });
    state.string();
    let declared = &request.params()["_meta"][meta::CLIENT_CAPABILITIES];
    for (key, question) in questions.members() {
        let is_repeated = message.parsed.repeated_key.as_deref() == Some(key);
        // Keys may be random, so they are no part of a cause.
        recorder.check(&KEYS_UNIQUE, !is_repeated, || question.draft("is given twice").cause(""));
        let question = question.about(subject_of(request)).object();
        let method = question.required("method").one_of(&[ELICIT, SAMPLE, LIST_ROOTS]);
        let Some((capability, _)) = method.as_str().and_then(|name| name.split_once('/')) else {
            continue;
        };
        method.under(&ONLY_DECLARED).check(declared[capability].is_object(), |method| {
            format!("is {}, but the request did not declare {capability}", text::show(method))
        });
        super::check_question(&question, declared, elicitations);
    }
}
