//! A second client beside the first: what it does when it comes, works and goes.

use std::sync::Arc;
use std::time::Duration;

use mcpassay_engine::fixtures::Role;
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::shapes::tool_results::{
    HAS_CONTENT, STRUCTURED_CONFORMS, STRUCTURED_PRESENT,
};
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::{Client, Closing, Event, Exchange, List, Received, Rejection, meta};

use super::mirror::SampleRequest;
use super::probe::{HttpProbe, draft};
use super::sessions::{self, ENDED_404, UNGUESSABLE, UNKNOWN_404};
use super::streams::{self, DROP_IS_NOT_CANCEL, REPLAYS_OWN};

/// How far into a slow call the second client leaves.
const UNDER_WAY: Duration = Duration::from_millis(100);

const MARKS: [&str; 2] = ["mcpassayfirst", "mcpassaysecond"];

rules! {
    gate: CONFORMANCE;
    INDEPENDENT: "http-clients-independent", Error, ALL, WEB => {
        source: "2026-07-28/basic/transports/streamable-http",
        covers: [],
        cwe: [488], owasp: [10],
        expects: "A client is still served after another has connected, or has left in the middle of a call.",
        why: "The server works for its author alone, and fails at random as soon as it has two users.",
        repair: "Give each session a server and a transport object of its own, and catch the error of writing to a closed connection.",
    }
    NOT_CROSSED: "http-replies-not-crossed", Error, ALL, WEB => {
        source: "2026-07-28/basic/index#requests",
        covers: [],
        cwe: [362, 488], owasp: [10],
        expects: "Two clients that use the same request id at the same moment each get their own response.",
        why: "All clients count their ids from the same start, so one user gets another's data while that one waits.",
        repair: "Never file open requests under their id alone. Use a transport object for each session, or for each request if there are no sessions.",
    }
}

pub async fn run(http_probe: &HttpProbe<'_>) {
    let all = [
        &INDEPENDENT,
        &NOT_CROSSED,
        &REPLAYS_OWN,
        &DROP_IS_NOT_CANCEL,
        &UNGUESSABLE,
        &ENDED_404,
        &UNKNOWN_404,
    ];
    let Some(first) = http_probe.session.client().await else { return };
    if first.session().is_some() {
        sessions::without_id(http_probe).await;
    } else {
        http_probe.recorder.not_applicable_all(sessions::RULES, "the server keeps no sessions");
    }
    if !http_probe.wants(&all) || http_probe.control(&all).await.is_none() {
        return;
    }
    let Some(first) = http_probe.session.client().await else { return };
    if http_probe.ask(&first, http_probe.plain(&first)).await.result().is_none() {
        first.close(Closing::Brief).await;
        return;
    }
    let second = match http_probe.session.open().await {
        Ok(second) => second,
        Err(rejection) => return turned_away(http_probe, &all, &rejection),
    };
    sessions::compare_ids(&http_probe.recorder, [&first, &second]);
    let coexists = is_still_served(http_probe, &first, "a second client had connected").await;
    if coexists {
        // A crossed reply has the shape of another method's, which is the same bug.
        static SUPERSEDED: [&Rule; 3] = [&HAS_CONTENT, &STRUCTURED_PRESENT, &STRUCTURED_CONFORMS];
        http_probe.run.store.suspend(&SUPERSEDED);
        same_id(http_probe, [&first, &second]).await;
        http_probe.run.store.suspend(&[]);
    }
    streams::replay(http_probe, &second).await;
    streams::drop_and_resume(http_probe, &second).await;
    if coexists && http_probe.wants(&[&INDEPENDENT]) {
        abandon_a_call(http_probe, &second).await;
    }
    sessions::end(http_probe, &second).await;
    second.close(Closing::Brief).await;
    if coexists {
        is_still_served(http_probe, &first, "a second client had dropped a request and left").await;
    }
}

fn turned_away(http_probe: &HttpProbe, rules: &[&'static Rule], rejection: &Rejection) {
    http_probe.recorder.not_tested_all(
        rules,
        &format!("a second client could not connect: {}", rejection.run_error.message),
    );
    // A limit on clients is the operator's right, when the status says so.
    if let Some(answer) =
        rejection.exchange.as_deref().filter(|it| !is_denied(it) && it.status() != Some(503))
    {
        let draft = draft("the first request of a second client", answer, None);
        http_probe.recorder.fail(&INDEPENDENT, draft.cause("refused").at_most(Severity::Warning));
    }
}

/// A client that is not is closed, so that later probes get a new one.
async fn is_still_served(http_probe: &HttpProbe<'_>, client: &Client, after: &str) -> bool {
    let answer = http_probe.ask(client, http_probe.plain(client)).await;
    let Some(answer) = http_probe.unless_denied(&[&INDEPENDENT, &NOT_CROSSED], answer) else {
        return false;
    };
    if answer.result().is_some() {
        http_probe.recorder.pass(&INDEPENDENT);
        return true;
    }
    let exit = http_probe.run.server.crash().await;
    let outcome = exit.as_ref().map_or_else(|| answer.outcome(), ToString::to_string);
    let draft = FindingDraft::server(format!(
        "after {after}, the first sent a request and the server {outcome}"
    ))
    .cause(after)
    .evidence(answer.http_evidence(None))
    .evidence(exit.and_then(|exit| exit.stderr));
    http_probe.recorder.fail(&INDEPENDENT, draft);
    client.close(Closing::Brief).await;
    false
}

/// A request that takes a server longer than a plain one, and the member that only its result has.
fn errand(http_probe: &HttpProbe) -> Option<(SampleRequest, &'static str)> {
    if let Some(params) = http_probe.harmless_call() {
        return Some((SampleRequest { method: "tools/call", params }, "content"));
    }
    let list = List::ALL.into_iter().find(|list| !http_probe.listings.entries(*list).is_empty())?;
    Some((SampleRequest { method: list.method(), params: Value::Null }, list.member()))
}

async fn same_id(http_probe: &HttpProbe<'_>, [first, second]: [&Client; 2]) {
    let rules = &[&NOT_CROSSED];
    let Some((errand, member)) = errand(http_probe).filter(|(it, _)| {
        http_probe.wants(rules) && http_probe.plain(second).json["method"] != it.method
    }) else {
        return http_probe.recorder.not_applicable_all(
            rules,
            "the server offers nothing by which to tell two replies apart",
        );
    };
    let race = async |ids: [&str; 2]| {
        let (own, other) = tokio::join!(
            http_probe.ask(first, errand.request(first).edit(|json| json["id"] = ids[0].into())),
            http_probe
                .ask(second, http_probe.plain(second).edit(|json| json["id"] = ids[1].into())),
        );
        let is_lost = |it: &Exchange| it.reply.is_err() && !is_denied(it);
        let is_errands =
            |it: &Exchange| it.result().is_some_and(|result| result.get(member).is_some());
        let is_swapped =
            is_errands(&other) || own.result().is_some() && own.result() == other.result();
        (is_lost(&own) || is_lost(&other) || is_swapped, is_swapped, [own, other])
    };
    // Two quick requests may miss each other, so they get more than one chance.
    let mut outcome = race(["mcpassay-shared-a"; 2]).await;
    for id in ["mcpassay-shared-b", "mcpassay-shared-c"] {
        if !outcome.0 {
            outcome = race([id; 2]).await;
        }
    }
    let (is_wrong, is_swapped, answers) = outcome;
    if answers.iter().any(is_denied) {
        return http_probe
            .recorder
            .not_tested_all(rules, "one of two simultaneous requests was denied");
    }
    if !is_wrong {
        return http_probe.recorder.pass(&NOT_CROSSED);
    }
    // A lost reply counts only if the shared id is what loses it.
    if !is_swapped
        && (race(["mcpassay-own-1", "mcpassay-own-2"]).await.0
            || !race(["mcpassay-shared-d"; 2]).await.0)
    {
        return http_probe
            .recorder
            .not_tested_all(rules, "simultaneous requests went unanswered, whatever their ids");
    }
    let what = if is_swapped { "one got the other's result" } else { "one got no response" };
    let draft = FindingDraft::server(format!(
        "two clients sent requests with the same id at once, and {what}"
    ));
    http_probe
        .recorder
        .fail(&NOT_CROSSED, draft.evidence(answers.iter().flat_map(|it| it.evidence(""))));
}

/// Calls of one tool, told apart by a mark in their arguments. This finds what only calls share.
pub async fn check_marked_calls(
    prober: &Prober<'_>,
    marked_calls: impl FnOnce([&str; 2]) -> Vec<[Value; 2]>,
) {
    let http_probe = &HttpProbe::new(prober);
    if !http_probe.wants(&[&NOT_CROSSED]) || http_probe.recorder.has_failed(NOT_CROSSED.id) {
        return;
    }
    let calls = marked_calls(MARKS);
    let Some(first) = http_probe.session.client().await.filter(|_| !calls.is_empty()) else {
        return;
    };
    let Ok(second) = http_probe.session.open().await else { return };
    // A server that serves only its latest client is reported by another rule.
    if http_probe.ask(&first, http_probe.plain(&first)).await.result().is_some() {
        same_call(http_probe, [&first, &second], calls).await;
    } else {
        first.close(Closing::Brief).await;
    }
    second.close(Closing::Brief).await;
}

async fn same_call(http_probe: &HttpProbe<'_>, clients: [&Client; 2], calls: Vec<[Value; 2]>) {
    for (round, calls) in calls.into_iter().enumerate() {
        let id = format!("mcpassay-marked-{round}");
        let mut taps = clients.map(Client::tap);
        let call = |who: usize| {
            let mut params = calls[who].clone();
            params["_meta"][meta::PROGRESS_TOKEN] = MARKS[who].into();
            let request = clients[who].request("tools/call", params);
            http_probe.ask(clients[who], request.edit(|json| json["id"] = id.as_str().into()))
        };
        let answers: [Exchange; 2] = tokio::join!(call(0), call(1)).into();
        for (who, tap) in taps.iter_mut().enumerate() {
            let Some(stray) = tap.so_far().into_iter().find_map(|it| meant_for(1 - who, it)) else {
                continue;
            };
            let what = if stray.method().is_some() { "progress" } else { "result" };
            let draft = FindingDraft::server(format!(
                "two clients called one tool with the same id at once, and one got the other's {what}"
            ));
            let evidence = [&answers[1 - who], &answers[who]].map(|it| it.sent.evidence());
            let evidence = evidence.into_iter().chain([stray.evidence("")]);
            return http_probe.recorder.fail(&NOT_CROSSED, draft.evidence(evidence));
        }
    }
}

/// A tool may rightly show what others have asked, but not in place of the caller's own.
fn meant_for(who: usize, event: Event) -> Option<Arc<Received>> {
    let Event::Received(message) = event else { return None };
    let has = |mark: &str| memchr::memmem::find(&message.raw, mark.as_bytes()).is_some();
    let is_theirs = match message.method() {
        Some(_) => message.json()["params"][meta::PROGRESS_TOKEN] == MARKS[who],
        None => message.json().get("result").is_some() && has(MARKS[who]) && !has(MARKS[1 - who]),
    };
    is_theirs.then_some(message)
}

/// Without a slow fixture, only a call that happens to outlast a plain request is cut short.
async fn abandon_a_call(http_probe: &HttpProbe<'_>, client: &Client) {
    if let Some(slow) = http_probe.fixtures(Role::Slow, &[]).first() {
        let params = json!({"name": slow.tool, "arguments": slow.arguments});
        client.send(client.request("tools/call", params).probe()).within(UNDER_WAY).await;
        // Most servers trip only when they next write to the connection.
        tokio::time::sleep(UNDER_WAY).await;
    } else if let Some((errand, _)) = errand(http_probe) {
        let _dropped = client.send(errand.request(client).probe());
        http_probe.ask(client, http_probe.plain(client)).await;
    }
}
