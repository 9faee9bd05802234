//! Authorization: how a protected server turns requests away, and whether a client can log in from there.

pub mod authserver;
pub mod denial;
pub mod metadata;
pub mod tokens;
pub mod users;

use std::sync::Arc;

use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_engine::{RevisionChoice, Run};
use mcpassay_model::revision::Revisions;
use mcpassay_model::{GateId, Revision};
use mcpassay_wire::http::Response;
use mcpassay_wire::oauth::{AUTHORIZATION, Challenge};
use mcpassay_wire::{Exchange, Server};

const NEEDS_NONE: &str = "the server asks for no bearer token";
pub const NEEDS_LOGIN: &str = "log in with `mcpassay login`, or pass a token with --header";

fn all_rules() -> impl Iterator<Item = &'static Rule> {
    [denial::RULES, metadata::RULES, authserver::RULES, tokens::RULES, users::RULES]
        .concat()
        .into_iter()
}

/// Checks a server that has let us in. One that was sent no token and asked for none costs no request.
pub async fn run(prober: &Prober<'_>) {
    let wanted: Vec<_> = all_rules().collect();
    let Some(client) = prober.main(&wanted).await else { return };
    let (server, recorder) = (&prober.run.server, &prober.recorder);
    let mut auth_checks =
        AuthChecks::new(server, recorder.clone(), Revisions::only(prober.revision));
    if !has_token(server) {
        match server.denial() {
            Some(denial) => auth_checks.without_token(&denial).await,
            None => auth_checks.close(NEEDS_NONE),
        }
        return;
    }
    let Some(shut) = denial::find(prober, &client).await else {
        return auth_checks.close("the server serves requests that have no bearer token");
    };
    let Some(response) = shut.anonymous.response.as_ref().filter(|_| !is_passing(&shut.anonymous))
    else {
        let reason = format!("asked without a token, the server {}", shut.anonymous.outcome());
        return all_rules().for_each(|rule| recorder.not_tested(rule, &reason));
    };
    let is_oauth = auth_checks.discover(response, true).await;
    denial::check(&auth_checks, prober, &client, &shut, is_oauth).await;
    if is_oauth || prober.run.plan.gates.contains(&GateId::SECURITY) {
        tokens::check(prober, &client, &shut, is_oauth).await;
    }
    users::check(prober, &client).await;
    auth_checks.close(auth_checks.lack(is_oauth));
}

/// Checks a server that has turned our first request away, so that its revision is not known.
pub async fn run_locked_out(run: &Run) {
    let recorder = CheckRecorder {
        store: run.store.clone(),
        revision: None,
        transport: Some(run.server.transport()),
    };
    let Some(denial) = run.server.denial().filter(|_| all_rules().any(|rule| recorder.wants(rule)))
    else {
        return;
    };
    let revisions = match run.plan.revisions {
        RevisionChoice::Only(revision) => Revisions::only(revision),
        _ => revision::AUTHORIZATION,
    };
    run.step("checking the challenge");
    let mut auth_checks = AuthChecks::new(&run.server, recorder, revisions);
    if denial.request.http.as_ref().is_some_and(|head| head.headers.get(AUTHORIZATION).is_none()) {
        return auth_checks.without_token(&denial).await;
    }
    // What was rejected is the user's token. The rules are about a request that has none.
    let anonymous = denial::open_with(&run.server, Revision::NEWEST_LEGACY, None).await;
    if let Some(response) =
        anonymous.and_then(|exchange| exchange.response).filter(|it| matches!(it.status, 401 | 403))
    {
        auth_checks.without_token(&response).await;
    }
}

pub fn has_token(server: &Server) -> bool {
    let mut headers = server.target().endpoint().into_iter().flat_map(|endpoint| &endpoint.headers);
    server.login().is_some() || headers.any(|(name, _)| name.eq_ignore_ascii_case(AUTHORIZATION))
}

/// A rate limit, a gateway's trouble or a lost connection says nothing about authorization.
pub fn is_passing(exchange: &Exchange) -> bool {
    matches!(exchange.status(), None | Some(429 | 502..=504))
}

/// Verdicts on a server whose revision may be any of several.
struct AuthChecks<'a> {
    server: &'a Server,
    recorder: CheckRecorder,
    possible: Revisions,
}

impl<'a> AuthChecks<'a> {
    fn new(server: &'a Server, recorder: CheckRecorder, possible: Revisions) -> Self {
        Self { server, recorder, possible }
    }

    fn wants(&self, rule: &Rule) -> bool {
        self.recorder.wants(rule)
            && self.possible.iter().any(|revision| revision.has(rule.revisions))
    }

    /// Where the possible revisions differ, a finding is milder; a note, if the newest has dropped the rule.
    fn check<'f>(
        &self,
        rule: &'static Rule,
        holds: bool,
        draft: impl FnOnce() -> FindingDraft<'f>,
    ) -> bool {
        if self.wants(rule) {
            let binds = |revision: Revision| revision.has(rule.revisions);
            let cap = match self.possible.iter().next_back() {
                _ if self.possible.iter().all(binds) => Severity::Error,
                Some(newest) if binds(newest) && rule.severity == Severity::Error => {
                    Severity::Warning
                }
                _ => Severity::Note,
            };
            self.recorder.check(rule, holds, || {
                let draft = draft();
                let severity = draft.severity.map_or(cap, |own| own.min(cap));
                draft.at_most(severity)
            });
        }
        holds
    }

    fn not_tested(&self, rules: &[&'static Rule], reason: &str) {
        rules
            .iter()
            .filter(|rule| self.wants(rule))
            .for_each(|rule| self.recorder.not_tested(rule, reason));
    }

    /// Gives its verdict to each rule that has none.
    fn close(&self, reason: &str) {
        all_rules().for_each(|rule| self.recorder.not_applicable(rule, reason));
    }

    fn lack(&self, is_oauth: bool) -> &'static str {
        if is_oauth {
            "the server's OAuth set-up has nothing that this rule is about"
        } else {
            "the server does not use OAuth"
        }
    }

    async fn without_token(&mut self, denial: &Arc<Response>) {
        let is_oauth = self.discover(denial, false).await;
        if is_oauth {
            denial::check_anonymous(self, denial, false);
            denial::check_without_token(self, denial).await;
            self.not_tested(&[tokens::RULES, users::RULES].concat(), NEEDS_LOGIN);
        }
        self.close(self.lack(is_oauth));
    }

    /// Follows the challenge as a client would, checking on the way. Tells whether the server uses OAuth.
    async fn discover(&mut self, denial: &Response, has_key: bool) -> bool {
        let Some(agent) = self.server.oauth_agent() else { return false };
        let challenge = Challenge::of(&denial.headers).unwrap_or_default();
        let search = agent.resource_metadata(&challenge).await;
        let is_current = search.found.is_some() || challenge.get("resource_metadata").is_some();
        if is_current && self.possible.iter().count() > 1 {
            self.possible = revision::RESOURCE_METADATA;
        }
        let early = if !is_current || self.wants(&authserver::AT_ORIGIN) {
            Some(authserver::Early::find(&agent).await)
        } else {
            None
        };
        let is_oauth = is_current || early.as_ref().is_some_and(authserver::Early::exists);
        metadata::check_scheme(self, denial, &search, is_oauth, has_key);
        if is_oauth {
            metadata::check(self, agent.target(), denial, &challenge, &search);
            authserver::check(self, &agent, search.found.as_ref(), early).await;
        }
        is_oauth
    }
}
