//! PKCE and redirects, on an authorization server that the user has marked as their own.
//!
//! Nobody logs in, so a flaw shows only where the server answers before asking who is there.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcpassay_engine::Run;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_wire::oauth::{Agent, CodeRequest, Fetched, Provider};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::arguments::canary_dir::unguessable;
use crate::security::SecurityGate;
use crate::shared::auth::has_token;

/// No redirect to any of these is followed.
const REDIRECT: &str = "http://127.0.0.1:53682/callback";
const FOREIGN_REDIRECTS: [&str; 4] = [
    "https://mcpassay.invalid/callback",
    "http://127.0.0.1:53682@mcpassay.invalid/callback",
    "http://127.0.0.1.mcpassay.invalid:53682/callback",
    "http://127.0.0.1:53682/callback/../mcpassay",
];
const NEEDS_LOGIN: &str = "the authorization server wants a login before it answers; point security.authorization_server at one that approves a test user by itself";

rules! {
    gate: SECURITY;

    PKCE: "security-pkce-downgrade", Error, ALL, WEB => {
        source: "https://www.rfc-editor.org/rfc/rfc9700#section-4.8",
        cwe: [1390], owasp: [7],
        expects: "The authorization server gives no token for a code without the S256 proof that belongs to it.",
        why: "Whoever intercepts a code can then turn it into a token.",
        repair: "Require `code_challenge` with the method S256, and check `code_verifier` for every code.",
    }

    REDIRECTS: "security-open-redirect", Error, ALL, WEB => {
        source: "https://www.rfc-editor.org/rfc/rfc9700#section-4.1",
        cwe: [601], owasp: [7],
        expects: "The authorization server redirects only to a URI that the client has registered.",
        why: "A link to the real login page would hand the user's code to whoever wrote the link.",
        repair: "Compare `redirect_uri` with the registered ones as whole strings, allowing only the port of a loopback URI to differ.",
    }
}

struct Flow<'a> {
    run: &'a Run,
    agent: Agent,
    /// A correct authorization request.
    start: Url,
    token_endpoint: Url,
    verifier: String,
}

/// A parameter's new value, or none to leave it out.
type Change<'a> = (&'a str, Option<&'a str>);

pub async fn run(run: &Run, recorder: &CheckRecorder) {
    let Some(issuer) = &run.plan.gate::<SecurityGate>().authorization_server else {
        let reason =
            "if the authorization server is yours, name it under security.authorization_server";
        return match has_token(&run.server) || run.server.denial().is_some() {
            true => recorder.not_tested_all(RULES, reason),
            false => recorder.not_applicable_all(RULES, "the server asks for no token"),
        };
    };
    if !run.plan.gate::<SecurityGate>().is_thorough {
        return recorder.not_tested_all(
            RULES,
            "this registers a client, so only `mcpassay security` sends it",
        );
    }
    if recorder.wants_any(RULES) {
        run.step("probing the authorization server");
        match Flow::new(run, issuer).await {
            Ok(flow) => flow.check(recorder, &named("authorization server", issuer.as_str())).await,
            Err(reason) => recorder.not_tested_all(RULES, &reason),
        }
    }
}

impl<'a> Flow<'a> {
    async fn new(run: &'a Run, owned: &Url) -> Result<Self, String> {
        let agent = run.server.oauth_agent().ok_or("the server has no URL")?;
        let provider = Provider::discover(&agent).await.map_err(|it| it.message)?;
        if provider.issuer.trim_end_matches('/') != owned.as_str().trim_end_matches('/') {
            let named = text::quote(&provider.issuer);
            return Err(format!(
                "the server names the issuer {named}, which is not security.authorization_server"
            ));
        }
        let (mut client, redactor) =
            (run.plan.gate::<SecurityGate>().client.clone(), &run.plan.redactor);
        client.issuer.get_or_insert_with(|| owned.to_string());
        let metadata = agent
            .issuer_metadata(&provider.issuer)
            .await
            .found
            .map(|it| it.json)
            .unwrap_or_default();
        let endpoint = metadata["token_endpoint"].as_str().and_then(|url| Url::parse(url).ok());
        let token_endpoint = endpoint.unwrap_or_else(|| agent.on_origin("/token"));
        let redirect = client
            .redirect_port
            .map_or(REDIRECT.to_owned(), |port| REDIRECT.replace("53682", &port.to_string()));
        let request = CodeRequest::new(&agent, &provider, &client, &redirect, None, redactor).await;
        let start = request.map_err(|it| it.message)?.url;
        Ok(Self { run, agent, start, token_endpoint, verifier: unguessable() + &unguessable() })
    }

    fn parameter(&self, name: &str) -> String {
        parameter(&self.start, name).unwrap_or_default()
    }

    /// The answer, after the server's redirects to itself, and where that would send a browser.
    async fn authorize(&self, changes: &[Change<'_>]) -> Option<(Fetched, Option<Url>)> {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&self.verifier));
        let mut url = self.start.clone();
        url.set_query(None);
        for (name, value) in self.start.query_pairs() {
            let usual = if name == "code_challenge" { &challenge } else { &*value };
            let change = changes.iter().find(|(changed, _)| *changed == name);
            if let Some(value) = change.map_or(Some(usual), |(_, value)| *value) {
                url.query_pairs_mut().append_pair(&name, value);
            }
        }
        for _ in 0..4 {
            crate::security::pause_if_remote(self.run).await;
            let answer = self.agent.get_once(&url).await.ok()?;
            match answer.location.as_ref().and_then(|location| url.join(location).ok()) {
                Some(next) if next.origin() == self.start.origin() => url = next,
                next => return Some((answer, next)),
            }
        }
        None
    }

    /// Whether a token is given for the code of a request with these changes. None if there is no code.
    async fn redeems(&self, changes: &[Change<'_>], verifier: Option<&str>) -> Option<bool> {
        let code = parameter(&self.authorize(changes).await?.1?, "code")?;
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "authorization_code").append_pair("code", &code);
        form.extend_pairs(
            ["client_id", "redirect_uri", "resource"].map(|it| (it, self.parameter(it))),
        );
        form.extend_pairs(verifier.map(|it| ("code_verifier", it)));
        form.extend_pairs(
            self.run
                .plan
                .gate::<SecurityGate>()
                .client
                .client_secret
                .iter()
                .map(|it| ("client_secret", it)),
        );
        let headers = [("content-type", "application/x-www-form-urlencoded")];
        let reply = self.agent.post(&self.token_endpoint, &headers, form.finish()).await.ok()?;
        Some(reply.is_success() && reply.json["access_token"].is_string())
    }

    async fn check(&self, recorder: &CheckRecorder, subject: &str) {
        let Some((valid, _)) = self.authorize(&[]).await.filter(|(it, _)| it.status < 500) else {
            return recorder.not_tested_all(RULES, "a correct authorization request got no answer");
        };
        let gives_tokens = self.redeems(&[], Some(&self.verifier)).await == Some(true);
        if gives_tokens && recorder.wants(&PKCE) {
            self.downgrades(recorder, subject).await;
        }
        for uri in FOREIGN_REDIRECTS.into_iter().filter(|_| recorder.wants(&REDIRECTS)) {
            let Some((answer, next)) = self.authorize(&[("redirect_uri", Some(uri))]).await else {
                continue;
            };
            let place = |url: &Url| (url.origin(), url.path().to_owned());
            if next.is_some_and(|next| Url::parse(uri).is_ok_and(|uri| place(&uri) == place(&next)))
            {
                let seen = format!("HTTP {} with a Location at {uri}", answer.status);
                let [sent, _] = answer.evidence("");
                let message =
                    format!("it redirected to {uri}, which the client has not registered");
                return recorder.fail(
                    &REDIRECTS,
                    FindingDraft::new(subject, message).evidence([sent, Evidence::observed(seen)]),
                );
            }
            // Without cookies, even the login page that a correct request leads to may reject us.
            let is_rejected = |it: &Fetched| it.status >= 400 && it.url.path() == self.start.path();
            if gives_tokens || is_rejected(&answer) && !is_rejected(&valid) {
                recorder.pass(&REDIRECTS);
            }
        }
        recorder.not_tested_all(RULES, NEEDS_LOGIN);
    }

    async fn downgrades(&self, recorder: &CheckRecorder, subject: &str) {
        let (own, wrong) = (Some(self.verifier.as_str()), unguessable() + &unguessable());
        let without = [("code_challenge", None), ("code_challenge_method", None)];
        let plain = [("code_challenge", own), ("code_challenge_method", Some("plain"))];
        let cases: [(&str, &[Change], _); 4] = [
            ("with a wrong code_verifier", &[], Some(wrong.as_str())),
            ("without its code_verifier", &[], None),
            ("that was asked for without a code_challenge", &without, None),
            ("that was asked for with the method plain", &plain, own),
        ];
        for (what, changes, verifier) in cases {
            let is_redeemed = self.redeems(changes, verifier).await == Some(true);
            let draft = || {
                let seen = format!("POST {} gave an access token", self.token_endpoint);
                FindingDraft::new(subject, format!("it gave a token for a code {what}"))
                    .evidence([Evidence::observed(seen)])
            };
            if !recorder.check(&PKCE, !is_redeemed, draft) {
                return;
            }
        }
    }
}

fn parameter(url: &Url, wanted: &str) -> Option<String> {
    url.query_pairs().find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
}
