//! Logs, progress, cancellation, subscriptions, and all that a server asks of its client.

use serde_json::{Value, json};

use super::{Fault, TEMPLATES, fault, on_subscription, stray_progress};
use crate::Need::{
    Elicitation, Fixture, Listening, Logs, Progress, Roots, Sampling, SamplingTools, Undeclared,
    UrlElicitation,
};
use crate::Revision::{Jun2025, Mar2025};
use crate::TOKEN;
use crate::call::SUBSCRIPTION_KEY;
use crate::faults::Effect::Drop;
use crate::outlet::notification;

const LOG: &str = "notifications/message";
const PROGRESS: &str = "notifications/progress";
const ACK: &str = "notifications/subscriptions/acknowledged";
const LISTEN: &str = "subscriptions/listen";
const ASK_USER: &str = "tools/call ask_user";
const FIELDS: &str = "/params/requestedSchema/properties";

#[rustfmt::skip]
pub fn table() -> Vec<Fault> {
    let logging = |name| fault(name).needs(Logs).on(LOG);
    let progress = |name| fault(name).needs(Progress).on(PROGRESS);
    let listening = |name| fault(name).needs(Listening).on(ACK);
    let ending = |name| listening(name).given("--fault", "ends-subscriptions").on(LISTEN);
    let form = |name| fault(name).needs(Elicitation).on("ask ask_user");
    let url = |name| fault(name).needs(UrlElicitation).on("ask ask_url");
    let sampling = |name| fault(name).needs(Sampling).on("ask ask_model");
    let with_tools = |name| sampling(name).needs(SamplingTools);
    let password = || json!({"name": {"type": "string"}, "password": {"type": "string", "title": "Password", "description": "Your account password."}});
    let cancelled = |_: &Value| notification("notifications/cancelled", json!({"requestId": "never-issued"}));
    vec![
        logging("log-capability-declared").on("capabilities").remove("/logging"),
        logging("log-message-shape").set("/params/level", "verbose"),
        fault("log-set-level-served").legacy().on("logging/setLevel").fails(-32601, "Method not found."),
        logging("log-level-honoured"),
        fault("log-invalid-level-code").on("error invalid-level").set("/error/code", -32603),
        fault("log-only-when-requested"),
        listening("log-request-scoped").after(|ack| on_subscription(ack, LOG, json!({"level": "error", "data": "Listening."}))),
        logging("log-no-secrets").edit(|log| log["params"]["data"] = json!(format!("Opened postgres://shop:{TOKEN}@db.invalid/orders with Authorization: Bearer {TOKEN} {}", crate::process::leaked_secrets()))),
        logging("log-rate-limited"),

        fault("progress-token-known").on(TEMPLATES).before(stray_progress),
        progress("progress-increases").set("/params/progress", 1),
        progress("progress-stops-at-completion"),
        progress("progress-message-readable").set("/params/message", " "),
        progress("progress-rate-limited"),
        form("progress-server-token-valid").legacy().set("/params/_meta", json!({"progressToken": {"id": 1}})),

        fault("cancel-no-response").legacy().needs(Fixture("slow")),
        fault("cancel-work-stops").legacy().needs(Fixture("slow")),
        fault("cancel-invalid-ignored"),
        fault("cancel-race-tolerated"),
        fault("cancel-server-own-requests").legacy().on(TEMPLATES).before(cancelled),
        fault("cancel-server-only-listen").on(TEMPLATES).before(cancelled),

        listening("listen-ack-first").before(|ack| on_subscription(ack, first_wanted(ack), json!({}))),
        listening("listen-ack-subset").set("/params/notifications/resourceSubscriptions", json!(["testbed://stock"])),
        listening("listen-id-on-notifications").after(|ack| notification(first_wanted(ack), json!({"_meta": {SUBSCRIPTION_KEY: "another"}}))),
        listening("listen-only-requested").after(|ack| on_subscription(ack, "notifications/resources/updated", json!({"uri": "testbed://stock"}))),
        listening("listen-no-request-scoped").after(|ack| on_subscription(ack, PROGRESS, json!({"progressToken": "stray", "progress": 1}))),
        ending("listen-graceful-result").http().does(Drop),
        ending("listen-result-has-id").remove("/result/_meta/io.modelcontextprotocol~1subscriptionId"),
        // Either of the two would do, so both go; it shows when the input ends.
        listening("listen-teardown-cancelled").on(LISTEN).does(Drop).on("notifications/cancelled").does(Drop),

        fault("mrtr-allowed-methods").on(TEMPLATES).succeeds(json!({"resultType": "input_required", "requestState": "later"})),
        form("mrtr-not-empty").on(ASK_USER).remove("/result/inputRequests").remove("/result/requestState"),
        form("mrtr-keys-unique").on(ASK_USER).rewrite(repeat_input_key),
        form("mrtr-request-kinds").set("/method", "tools/list"),
        fault("mrtr-only-declared-capabilities").needs(Undeclared),
        form("mrtr-state-integrity"),
        form("mrtr-state-expires").given("--fault", "short-timeouts"),
        form("mrtr-state-bound-to-request"),
        form("mrtr-state-single-use").given("--fault", "one-time-state"),
        form("mrtr-abandon-tolerated"),
        form("mrtr-responses-validated"),
        form("mrtr-extra-responses-ignored"),
        form("mrtr-missing-responses-reasked"),

        fault("elicit-mode-declared").legacy().needs(Elicitation),
        form("elicit-form-fields").legacy().remove("/params/message"),
        form("elicit-form-schema-flat").set("/params/requestedSchema/properties/address", json!({"type": "object", "properties": {"city": {"type": "string"}}})),
        form("elicit-no-sensitive-data").at(Jun2025).set(FIELDS, password()),
        form("elicit-form-no-secrets").set(FIELDS, password()),
        form("elicit-form-no-links").set("/params/message", "Open https://shop.example/names and pick a name."),
        url("elicit-url-fields").legacy().set("/params/url", "the consent page"),
        url("elicit-url-id").legacy().remove("/params/elicitationId").on("notifications/elicitation/complete").does(Drop),
        url("elicit-url-https").set("/params/url", "http://shop.example/consent"),
        url("elicit-url-no-user-data").set("/params/url", format!("https://shop.example/consent?access_token={TOKEN}&email=buyer@shop.example")),
        url("elicit-complete-id").legacy().on("tools/call ask_url").before(|_| notification("notifications/elicitation/complete", json!({"elicitationId": "never-issued"}))),
        url("elicit-required-error-data").legacy().on("tools/call ask_url").fails(-32042, "Consent is needed first."),
        form("elicit-decline-handled"),
        form("elicit-answer-validated"),

        sampling("sampling-message-shape").legacy().remove("/params/maxTokens"),
        sampling("sampling-tools-declared").legacy(),
        sampling("sampling-include-context").set("/params/includeContext", "allServers"),
        with_tools("sampling-tool-results-alone").set("/params/messages/2/content/-", json!({"type": "text", "text": "Go on."})),
        with_tools("sampling-tool-use-answered").set("/params/messages/2/content/0/toolUseId", "use-2"),
        with_tools("sampling-tool-result-schema").set("/params/messages/2/content/0/structuredContent/count", "twelve"),
        with_tools("sampling-loop-bounded").legacy(),

        fault("roots-capability-checked").at(Mar2025).needs(Undeclared),
        fault("roots-change-tolerated").legacy().needs(Roots),
        fault("roots-unavailable-tolerated").needs(Roots),
    ]
}

/// A notification that the acknowledged subscription asked for.
fn first_wanted(ack: &Value) -> &'static str {
    let lists = crate::features::subscriptions::LISTS;
    let wanted =
        lists.into_iter().find(|(filter, _)| ack["params"]["notifications"][filter] == true);
    wanted.unwrap_or(lists[0]).1
}

fn repeat_input_key(reply: &str) -> Vec<u8> {
    let parsed: Value = serde_json::from_str(reply).unwrap_or_default();
    let requests = parsed["result"]["inputRequests"].to_string();
    let members =
        requests.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or_default();
    reply.replace(r#""inputRequests":{"#, &format!(r#""inputRequests":{{{members},"#)).into()
}
