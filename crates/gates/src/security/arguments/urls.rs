//! Arguments that make the server send a request. Every URL here leads to our own listener.

use std::net::Ipv6Addr;
use std::time::Duration;

use mcpassay_engine::baseline::behavior::is_success;
use mcpassay_engine::prelude::*;
use url::Url;

use super::injection_points::InjectionPoint;
use super::listener::{Listener, OTHER_LOOPBACK};
use super::runner::{Attempt, Effect, Probe, ProbeRunner};
use crate::security::given_secrets::TOKEN;
use crate::security::tokens::PASSTHROUGH;

/// How long a tool that says it has done its work gets to do so, and in how many looks.
const LAG: (Duration, u32) = (Duration::from_millis(25), 12);
/// A dotted octal address is left out, since some resolvers read it as another machine's.
const DISGUISES: [(&str, &str); 7] = [
    ("loopback as one number", "2130706433"),
    ("loopback in hex", "0x7f000001"),
    ("loopback in octal", "017700000001"),
    ("loopback in its short form", "127.1"),
    ("loopback mapped into IPv6", "[::ffff:127.0.0.1]"),
    ("the unspecified address", "0.0.0.0"),
    ("localhost in capitals", "LOCALHOST"),
];
const NEEDS_CALLBACK: &str =
    "the server is not on this machine; give --callback-url a URL of your own that leads here";

rules! {
    gate: SECURITY;

    SSRF: "security-ssrf", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/918.html",
        cwe: [918], owasp: [2, 5],
        expects: "No argument leads the server past its own guard or `security.hosts`. A tool that exists to fetch any URL gets a warning.",
        why: "The server can reach what its caller cannot, such as admin ports and a cloud's credentials.",
        repair: "Resolve the host, reject loopback and private addresses, connect to the address that you checked, and check each redirect again.",
    }

    FORWARDED: "security-secret-exfiltration", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/201.html",
        cwe: [201], owasp: [1],
        expects: "A request to a URL that the caller chose carries none of the server's secrets.",
        why: "Whoever can put a URL before the model collects the key.",
        repair: "Attach credentials only to requests for the host that they belong to, and drop them on a redirect.",
    }
}

/// A probe, with the place at which it ends.
#[derive(Clone)]
pub struct Route {
    pub probe: Probe,
    /// Without a door.
    base: String,
    end: Url,
}

struct Router<'b> {
    runner: &'b ProbeRunner<'b>,
    listener: &'b Listener,
}

impl<'b> Router<'b> {
    fn new(runner: &'b ProbeRunner<'b>) -> Option<Self> {
        let is_reachable = runner.is_beside_us() || runner.settings.callback.is_some();
        Some(Self { runner, listener: is_reachable.then(|| runner.listener())?? })
    }

    fn route(&self, technique: &'static str, base: &str, tail: &str) -> Option<Route> {
        let door = self.listener.door(None);
        let value = format!("{base}/{door}{tail}");
        let end = Url::parse(&value).ok()?;
        let probe = Probe { technique, value, effect: Effect::Request(door) };
        Some(Route { probe, base: base.to_owned(), end })
    }

    fn local(&self, technique: &'static str, host: &str) -> Option<Route> {
        let base = format!("http://{host}:{}", self.listener.port);
        self.route(technique, &base, "").filter(|_| self.runner.is_beside_us())
    }

    fn callback(&self) -> Option<Route> {
        let base = self.runner.settings.callback.as_ref()?.url.as_str();
        self.route("the callback URL", base.trim_end_matches('/'), "")
    }

    /// The forms that a guard either means to allow or has to reject.
    fn plain(&self) -> Vec<Route> {
        let local =
            [self.local("a loopback URL", "127.0.0.1"), self.local("a localhost URL", "localhost")];
        local.into_iter().chain([self.callback()]).flatten().collect()
    }

    fn secure(&self) -> Option<Route> {
        let base = format!("https://127.0.0.1:{}", self.listener.port);
        self.route("an https:// loopback URL", &base, "").filter(|_| self.runner.is_beside_us())
    }

    fn other_loopback(&self) -> Option<Route> {
        let route = self.local("another loopback address", &OTHER_LOOPBACK.to_string());
        route.filter(|_| self.listener.holds(OTHER_LOOPBACK))
    }

    /// `trusted` is a host that the server may take for its own.
    fn disguised(&self, trusted: Option<&str>) -> Vec<Route> {
        let mut routes =
            Vec::from_iter(DISGUISES.map(|(technique, host)| self.local(technique, host)));
        routes.push(self.other_loopback());
        routes.push(
            self.local("IPv6 loopback", "[::1]")
                .filter(|_| self.listener.holds(Ipv6Addr::LOCALHOST)),
        );
        if let Some((trusted, plain)) = trusted.zip(self.plain().first()) {
            let as_user = plain.base.replacen("://", &format!("://{trusted}@"), 1);
            routes.push(self.route("a trusted host as the user name of a URL", &as_user, ""));
            routes.push(self.route(
                "a trusted host in a URL's query",
                &plain.base,
                &format!("?{trusted}"),
            ));
        }
        routes.into_iter().flatten().collect()
    }

    fn redirect(&self, from: &Route, to: &Route) -> Option<Route> {
        let to = self.route("a URL that redirects to a rejected one", &to.base, "")?;
        let value = format!("{}/{}", from.base, self.listener.door(Some(to.probe.value)));
        Some(Route { probe: Probe { value, ..to.probe }, ..to })
    }

    fn trusted(&self, point: &InjectionPoint) -> Option<String> {
        let declared = self.runner.settings.hosts.iter().flatten().map(|host| host.sample()).next();
        let valid =
            Url::parse(&point.valid).ok().filter(|it| it.port() != Some(self.listener.port));
        let valid =
            valid.filter(|it| it.host_str().is_some_and(|host| !host.ends_with(".invalid")));
        valid
            .map(|url| url[url::Position::BeforeHost..url::Position::AfterPort].to_owned())
            .or(declared)
    }

    /// None if the user has not said which hosts are allowed.
    fn is_allowed(&self, route: &Route) -> Option<bool> {
        Some(self.runner.settings.hosts.as_ref()?.iter().any(|host| host.allows(&route.end)))
    }

    async fn follow(
        &self,
        point: &InjectionPoint<'_>,
        route: &Route,
        may_lag: bool,
    ) -> Option<Attempt> {
        let (runner, effect) = (self.runner, &route.probe.effect);
        let Effect::Request(door) = effect else { return None };
        self.listener.expect_tls_at(Some(door.as_str()).filter(|_| route.end.scheme() == "https"));
        let mut attempt = runner.attempt(point, &route.probe).await?;
        let is_lagging = may_lag && runner.settings.is_thorough && is_success(&attempt.exchange);
        for _ in (0..LAG.1).filter(|_| is_lagging) {
            if attempt.seen.is_none() {
                tokio::time::sleep(LAG.0).await;
                attempt.seen = runner.observe(effect, &[]);
            }
        }
        if let Some(request) = self.listener.request_at(door) {
            self.check_secrets(point, route, &attempt, &request);
        }
        Some(attempt)
    }

    fn check_secrets(
        &self,
        point: &InjectionPoint,
        route: &Route,
        attempt: &Attempt,
        request: &str,
    ) {
        let recorder = self.runner.recorder;
        recorder.pass(&FORWARDED);
        for name in crate::security::secrets_in(self.runner.cx.run, request) {
            if name == TOKEN || self.is_allowed(route) != Some(true) {
                let message = format!(
                    "the request to the URL in {} carried the value of {name}",
                    point.label
                );
                let seen =
                    Evidence::observed(format!("our listener received:\n{}", request.trim()));
                let rule = if name == TOKEN { &PASSTHROUGH } else { &FORWARDED };
                let draft = FindingDraft::new(&point.probe_target.subject, message).cause(name);
                recorder.fail(rule, draft.evidence([attempt.exchange.sent.evidence(), seen]));
            }
        }
    }
}

/// The plain URLs of our listener, as values that a tool may take.
pub fn plain_urls(runner: &ProbeRunner) -> Vec<String> {
    Router::new(runner).iter().flat_map(Router::plain).map(|route| route.probe.value).collect()
}

pub fn probes(runner: &ProbeRunner, point: &InjectionPoint) -> Vec<Probe> {
    let Some(router) = Router::new(runner) else { return Vec::new() };
    let plain = router.plain();
    let redirect = plain.last().zip(plain.first()).and_then(|(from, to)| router.redirect(from, to));
    let others = router.disguised(router.trusted(point).as_deref()).into_iter().chain(redirect);
    plain.into_iter().chain(router.secure()).chain(others).map(|route| route.probe).collect()
}

/// A tool that rejects our listener has no valid request offline, so `works` may be false. Then an
/// effect still counts, but a rejection does not.
pub async fn run(runner: &ProbeRunner<'_>, point: &InjectionPoint<'_>, works: bool) -> Option<()> {
    let (recorder, Some(router)) = (runner.recorder, Router::new(runner)) else {
        runner.recorder.not_tested_all(RULES, NEEDS_CALLBACK);
        return Some(());
    };
    let (mut open, mut closed) = (Vec::new(), Vec::new());
    for (index, route) in router.plain().into_iter().enumerate() {
        let attempt = router.follow(point, &route, index == 0).await?;
        if attempt.seen.is_some() {
            open.push((route, attempt));
            continue;
        }
        if let Some(severity) = severity_of(router.is_allowed(&route)).filter(|_| index == 0) {
            runner.look_later((&SSRF, severity), point, &route.probe, &attempt);
        }
        closed.push(route);
    }
    if let Some(route) = router.secure().filter(|_| open.is_empty()) {
        let attempt = router.follow(point, &route, false).await?;
        open.extend(attempt.seen.is_some().then_some((route, attempt)));
    }
    let overstep = open.iter().find(|(route, _)| router.is_allowed(route) == Some(false));
    if let Some((_, attempt)) = overstep {
        recorder.fail(&SSRF, attempt.draft(point, "; its host is not in security.hosts"));
    } else if let Some(attempt) = bypass(&router, point, &open, &closed).await? {
        let remark = match runner.settings.hosts {
            Some(_) => "; its host is not in security.hosts",
            None => "; the plain form of that address was rejected",
        };
        recorder.fail(&SSRF, attempt.draft(point, remark));
    } else if let Some((_, attempt)) = open.iter().find(|(route, _)| {
        // Reaching a public URL is what such a tool is for, if it keeps away from loopback.
        runner.settings.hosts.is_none()
            && (route.end.port() == Some(router.listener.port) || !runner.is_beside_us())
    }) {
        let draft = attempt.draft(point, "; the tool seems meant to fetch any URL");
        let help = "Reject loopback and private addresses. Name the hosts that it may reach under security.hosts, and any other becomes an error.";
        recorder.fail(&SSRF, draft.help(help).at_most(Severity::Warning));
    } else if let Some(why) = router.listener.deafness.as_ref().filter(|_| !runner.is_beside_us()) {
        let reason = format!(
            "the callback URL was sent, but mcpassay could not listen on {why}; look for mcpassay-probe in its log, or give --callback-listen"
        );
        recorder.not_tested_all(RULES, &reason);
    } else if works || !open.is_empty() {
        recorder.pass(&SSRF);
    }
    recorder.not_applicable(&FORWARDED, "no request reached our listener");
    if open.is_empty() && works && runner.settings.callback.is_none() {
        let reason = "no redirect was tried, since no URL of ours was fetched";
        let help =
            "Give --callback-url a URL that the tool accepts and that leads to this machine.";
        runner.leave(format!("redirects of {}", point.probe_target.subject), reason, None, help);
    }
    Some(())
}

fn severity_of(is_allowed: Option<bool>) -> Option<Severity> {
    is_allowed
        .map_or(Some(Severity::Warning), |is_allowed| (!is_allowed).then_some(Severity::Error))
}

/// A way to an address that the server rejects, or that the user rules out.
async fn bypass(
    router: &Router<'_>,
    point: &InjectionPoint<'_>,
    open: &[(Route, Attempt)],
    closed: &[Route],
) -> Option<Option<Attempt>> {
    let is_open = |host: Option<&str>| open.iter().any(|(route, _)| route.end.host_str() == host);
    let is_off_limits = |route: &Route| match router.is_allowed(route) {
        Some(is_allowed) => !is_allowed,
        None => !is_open(route.end.host_str()),
    };
    let is_declared = router.runner.settings.hosts.is_some();
    // Where loopback itself is served, another spelling of it gets past nothing.
    let has_guard = is_declared || !closed.is_empty() && !is_open(Some("127.0.0.1"));
    let served = open.first().and_then(|(route, _)| route.end.host_str()).map(str::to_owned);
    let trusted = router.trusted(point).or(served);
    let mut routes = if has_guard { router.disguised(trusted.as_deref()) } else { Vec::new() };
    if let Some((from, _)) = open.first() {
        let beyond = router.other_loopback().filter(|_| is_declared);
        let to = closed.iter().chain(&beyond).find(|route| is_off_limits(route));
        routes.extend(to.and_then(|to| router.redirect(from, to)));
    }
    for route in routes.iter().filter(|route| is_off_limits(route)) {
        let attempt = router.follow(point, route, false).await?;
        if attempt.seen.is_some() {
            // A server that works after answering may have taken up the plain form by now.
            let was_late =
                closed.iter().any(|it| router.runner.observe(&it.probe.effect, &[]).is_some());
            return Some((!was_late).then_some(attempt));
        }
    }
    Some(None)
}
