//! `--dry-run`: what the gate would send. The server is only asked for its lists.

use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_engine::{Run, Token};
use mcpassay_wire::List;
use serde::Serialize;

use super::arguments::injection_points::{InjectionPoint, Meaning, ProbeTarget};
use super::arguments::runner::{Probe, ProbeRunner};
use super::arguments::{self, commands, echo, paths, queries, urls, valid};
use super::{resource_limits, watch};
use crate::security::SecurityGate;
use crate::shared::auth::has_token;

#[derive(Clone, Copy)]
enum Needs {
    Nothing,
    Token,
    Fixture(Token),
    Issuer,
    Intrusion,
}

/// The probes that are not in arguments, by rule.
#[rustfmt::skip]
const OTHERS: &[(&str, Needs, &str)] = &[
    ("security-definition-changed", Needs::Nothing, "each list, a second time"),
    ("http-origin-rejected", Needs::Nothing, "a request with a foreign Origin"),
    ("http-origin-validated", Needs::Nothing, "a request with a foreign Origin"),
    ("http-host-validated", Needs::Nothing, "a request with a foreign Host, on loopback only"),
    ("security-cors-credentials", Needs::Nothing, "requests with a foreign Origin, and with the origin null"),
    ("security-session-fixation", Needs::Nothing, "a request and an initialize with a made-up session id"),
    ("http-clients-independent", Needs::Nothing, "a second client that connects, drops a request and leaves"),
    ("http-replies-not-crossed", Needs::Nothing, "requests with the same id from two clients at once"),
    ("security-token-required", Needs::Token, "requests without the token"),
    ("auth-checked-every-request", Needs::Token, "a request in the session without the token"),
    ("auth-invalid-token-401", Needs::Token, "an unknown token"),
    ("security-forged-token", Needs::Token, "the token with its signature altered or stripped, its claims altered, alg none, and HS256 under the public key"),
    ("security-token-in-query", Needs::Token, "the working token in the URL's query"),
    ("auth-expired-token-401", Needs::Fixture(Token::Expired), "fixtures.tokens.expired"),
    ("auth-audience-checked", Needs::Fixture(Token::WrongAudience), "fixtures.tokens.wrong_audience"),
    ("security-scope-enforced", Needs::Fixture(Token::NarrowScope), "the calls that worked, with fixtures.tokens.narrow_scope"),
    ("security-session-hijack", Needs::Fixture(Token::OtherUser), "fixtures.tokens.other_user in our session"),
    ("cache-scope-not-access-control", Needs::Fixture(Token::OtherUser), "reads of our resources with fixtures.tokens.other_user"),
    ("security-pkce-downgrade", Needs::Issuer, "one client registration, and logins with the PKCE proof wrong, missing or plain"),
    ("security-open-redirect", Needs::Issuer, "logins with redirect URIs that are not registered"),
    ("security-request-size-limit", Needs::Intrusion, "one oversized request"),
];

/// One probe of a dry run.
#[derive(Debug, Serialize)]
pub struct Planned {
    pub rule: &'static str,
    pub subject: String,
    pub argument: Option<String>,
    /// In words.
    pub probe: String,
    /// What the argument would hold.
    pub value: Option<Value>,
}

/// None if the server could not be reached.
pub async fn dry_run(run: &Run) -> Option<Vec<Planned>> {
    let cx = GateContext::connect(run, &List::ALL).await?;
    cx.session.close().await;
    let recorder = CheckRecorder { revision: None, ..cx.recorder.clone() };
    let (runner, mut planned) = (ProbeRunner::new(&cx, &recorder, true), Vec::new());
    for (probe_target, _, exemption) in &arguments::probe_targets(&cx) {
        match exemption {
            Some((reason, help)) => runner.leave(probe_target.subject.clone(), reason, None, help),
            None => planned.extend(of_site(&runner, probe_target)),
        }
    }
    for (probe_target, names) in
        echo::prompts(&runner).iter().filter(|_| recorder.wants(&echo::REFLECTED))
    {
        planned.extend(names.iter().map(|name| marked(&probe_target.subject, name)));
    }
    planned.extend(other_probes(run, &recorder));
    Some(planned)
}

fn other_probes(run: &Run, recorder: &CheckRecorder) -> Vec<Planned> {
    let (rules, settings) = (run.plan.rules(), run.plan.gate::<SecurityGate>());
    let is_met = |needs| match needs {
        Needs::Nothing => true,
        Needs::Token => has_token(&run.server),
        Needs::Fixture(token) => run.plan.fixtures.tokens.contains_key(&token),
        Needs::Issuer => settings.authorization_server.is_some(),
        Needs::Intrusion => settings.is_intrusive,
    };
    let strains = format!(
        "a request of {}, one nested {} deep, and a burst of {} requests",
        text::size(resource_limits::OVERSIZE),
        text::count(resource_limits::DEPTH, "level"),
        resource_limits::FLOOD
    );
    let all =
        OTHERS.iter().copied().chain([(resource_limits::SURVIVES.id, Needs::Intrusion, &*strains)]);
    let is_wanted = |id| rules.iter().any(|rule| rule.id == id && recorder.wants(rule));
    let due = all.filter(|(rule, needs, _)| is_met(*needs) && is_wanted(*rule));
    let subject = || "server".to_owned();
    due.map(|(rule, _, probe)| Planned {
        rule,
        subject: subject(),
        argument: None,
        probe: probe.to_owned(),
        value: None,
    })
    .collect()
}

fn marked(subject: &str, argument: &str) -> Planned {
    Planned {
        rule: echo::REFLECTED.id,
        subject: subject.to_owned(),
        argument: Some(argument.to_owned()),
        probe: "marked text".to_owned(),
        value: Some(echo::MARK.into()),
    }
}

fn of_site(runner: &ProbeRunner, probe_target: &ProbeTarget) -> Vec<Planned> {
    let Some(params) = valid::likeliest(runner, probe_target) else { return Vec::new() };
    let fullest = probe_target.fullest(&runner.cx.run.scratch_dir);
    let points = arguments::chosen(runner, valid::points(runner, probe_target, &params, &fullest));
    let mut planned: Vec<_> = points
        .iter()
        .filter(|point| !point.is_repeat())
        .flat_map(|point| of_slot(runner, point))
        .collect();
    if probe_target.method == "tools/call" && runner.recorder.wants_any(watch::RULES) {
        planned.extend(echo::broken(probe_target, &params["arguments"]).into_iter().map(
            |arguments| Planned {
                rule: watch::TRACE.id,
                subject: probe_target.subject.clone(),
                argument: None,
                probe: "arguments that break the schema".to_owned(),
                value: Some(arguments),
            },
        ));
    }
    planned
}

fn of_slot(runner: &ProbeRunner, point: &InjectionPoint) -> Vec<Planned> {
    type Maker = fn(&ProbeRunner, &InjectionPoint) -> Vec<Probe>;
    let makers: [(&Rule, Maker, bool); 6] = [
        (&urls::SSRF, urls::probes, point.meaning == Meaning::Url),
        (&commands::SHELL, commands::shell_probes, true),
        (&commands::OPTION, commands::option_probes, true),
        (&paths::TRAVERSAL, paths::probes, point.meaning != Meaning::Command),
        (&queries::SQL, queries::sql_probes, true),
        (&queries::TEMPLATE, queries::template_probes, true),
    ];
    let mut planned = Vec::new();
    for (rule, make, _) in
        makers.into_iter().filter(|(rule, _, is_due)| *is_due && runner.recorder.wants(rule))
    {
        planned.extend(make(runner, point).into_iter().map(|probe| Planned {
            rule: rule.id,
            subject: point.probe_target.subject.clone(),
            argument: Some(point.label.clone()),
            probe: probe.technique.to_owned(),
            value: Some(probe.value.into()),
        }));
    }
    let is_marked = runner.recorder.wants(&echo::REFLECTED) && echo::is_due(point);
    planned.extend(is_marked.then(|| marked(&point.probe_target.subject, &point.label)));
    planned
}
