//! Session ids: how they are made, and what a missing, ended or unknown one gets.

use mcpassay_engine::prelude::*;
use mcpassay_wire::Client;
use mcpassay_wire::http::{Method, SESSION_HEADER};

use super::probe::{HttpProbe, draft, glimpse};

const MIN_ID_LENGTH: usize = 16;
/// Two random ids of that length differ in more places than this, all but always.
const MIN_DIFFERENCES: usize = 7;

rules! {
    gate: CONFORMANCE;
    UNGUESSABLE: "http-session-id-unguessable", Warning, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#session-management",
        cwe: [340], owasp: [7],
        expects: "Session ids are long and random.",
        why: "Whoever guesses an id can read that session's streams and act within it.",
        repair: "Make ids with `crypto.randomUUID()`, `secrets.token_hex(16)` or the like, not from a counter or the time.",
    }
    MISSING_400: "http-session-missing-400", Warning, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#session-management",
        expects: "A request that is rejected for having no session id gets status 400.",
        why: "Other statuses tell the client that its session has ended, or that the server is broken.",
        repair: "Check for the header before looking the session up, and answer 400 without it.",
    }
    ENDED_404: "http-session-ended-404", Error, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#session-management",
        expects: "A request in a session that has been ended gets status 404.",
        why: "That status is the only cue for a client to start a new session. On any other it keeps failing until it is restarted.",
        repair: "Forget the session on DELETE, and answer 404 for any id that you do not hold. Keep 400 for a missing header.",
    }
    UNKNOWN_404: "http-session-unknown-404", Warning, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#session-management",
        covers: [],
        expects: "A request with a session id that the server does not know gets status 404.",
        why: "After a restart or a deployment every client's id is unknown, and only 404 makes them start again.",
        repair: "Answer 404 for any id that you do not hold. Keep 400 for a missing header.",
    }
}

/// While there is still only one session.
pub async fn without_id(http_probe: &HttpProbe<'_>) {
    if let Some(answer) =
        http_probe.vary(&[&MISSING_400], |it| it.without_header(SESSION_HEADER)).await
    {
        if answer.result().is_some() {
            return http_probe
                .recorder
                .not_applicable_all(&[&MISSING_400], "the server does not insist on a session");
        }
        http_probe.recorder.check(&MISSING_400, answer.status() == Some(400), || {
            draft("a request without its session id", &answer, None)
        });
    }
}

pub fn compare_ids(recorder: &CheckRecorder, clients: [&Client; 2]) {
    let [Some(first), Some(second)] = clients.map(Client::session) else { return };
    let Some(weakness) = weakness(&first, &second) else { return recorder.pass(&UNGUESSABLE) };
    let openings = clients.map(Client::opening);
    let responses = openings.iter().filter_map(|it| it.exchange.as_ref()?.response.as_ref());
    let draft = FindingDraft::server(format!("the ids of two sessions {weakness}"));
    recorder
        .fail(&UNGUESSABLE, draft.evidence(responses.map(|it| it.evidence(Some(SESSION_HEADER)))));
}

/// Ends the session of `leaver`, and tries its id again, and then one that was never issued.
pub async fn end(http_probe: &HttpProbe<'_>, leaver: &Client) {
    let Some(id) = leaver.session() else { return };
    let farewell = glimpse(leaver, leaver.bodiless(Method::DELETE)).await;
    if !farewell.response.as_ref().is_some_and(|response| response.is_success()) {
        let reason = format!("asked to end a session, the server {}", farewell.outcome());
        match farewell.status() {
            Some(405) => http_probe.recorder.not_applicable_all(&[&ENDED_404], &reason),
            _ => http_probe.recorder.not_tested_all(&[&ENDED_404], &reason),
        }
    } else if http_probe.recorder.wants(&ENDED_404)
        && let Some(answer) = http_probe
            .unless_denied(&[&ENDED_404], http_probe.ask(leaver, http_probe.plain(leaver)).await)
        && !matches!(answer.failure(), Some(mcpassay_wire::Failure::Unreachable(_)))
    {
        let is_right = http_probe.recorder.check(&ENDED_404, answer.status() == Some(404), || {
            let mut draft = draft(
                "a request in a session that DELETE had ended",
                &answer,
                Some(SESSION_HEADER),
            );
            draft.proofs.insert(0, Box::new(|| farewell.http_evidence(None)));
            draft
        });
        if !is_right {
            return http_probe.recorder.not_tested_all(
                &[&UNKNOWN_404],
                "an ended session gets no 404 either, which is reported above",
            );
        }
    }

    if http_probe.recorder.wants(&UNKNOWN_404) {
        let stranger = http_probe.plain(leaver).header(SESSION_HEADER, never_issued(id));
        if let Some(answer) =
            http_probe.unless_denied(&[&UNKNOWN_404], http_probe.ask(leaver, stranger).await)
            && answer.response.is_some()
        {
            http_probe.recorder.check(&UNKNOWN_404, answer.status() == Some(404), || {
                draft(
                    "a request with a session id that was never issued",
                    &answer,
                    Some(SESSION_HEADER),
                )
            });
        }
    }
}

/// It keeps the shape of a real id, so that it is not rejected as malformed.
fn never_issued(mut id: Vec<u8>) -> Vec<u8> {
    let real = id.clone();
    id.iter_mut()
        .rev()
        .filter(|byte| byte.is_ascii_alphanumeric())
        .take(12)
        .for_each(|byte| *byte = b'0');
    if id == real {
        id.extend(b"-mcpassay");
    }
    id
}

fn weakness(first: &[u8], second: &[u8]) -> Option<String> {
    let differences = first.iter().zip(second).filter(|(a, b)| a != b).count();
    if first == second {
        Some("are the same".to_owned())
    } else if first.len().max(second.len()) < MIN_ID_LENGTH {
        Some(format!("have only {}", text::count(first.len().max(second.len()), "character")))
    } else if first.len() == second.len() && differences < MIN_DIFFERENCES {
        Some(format!(
            "differ in only {}, as a counter or a clock would",
            text::count(differences, "place")
        ))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_and_clocks_are_weak_and_random_ids_are_not() {
        assert!(weakness(b"session-1767000000123", b"session-1767000000161").is_some());
        assert!(weakness(b"7", b"8").is_some());
        assert!(weakness(b"app-5f1c09be77d2a4e3", b"app-c83a6d1f20b9e754").is_none());
    }
}
