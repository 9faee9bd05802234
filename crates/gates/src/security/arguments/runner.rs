//! Sending one probe, and looking for its effect.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_model::{GateId, Origin};
use mcpassay_wire::{Exchange, Failure, Outgoing, Sent};

use super::canary_dir::{CanaryDir, Link, RootFixture, state_of};
use super::injection_points::{InjectionPoint, Meaning, ProbeTarget};
use super::listener::Listener;
use super::valid::known_folders;
use crate::security::resource_limits::SURVIVES;
use crate::security::{SecurityGate, watch};

/// Requests to a remote server in one run.
const MAX_REMOTE: usize = 1000;
/// What a probe may take beyond a few times as long as the valid request.
const WAIT_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Probe {
    /// Completes "sent", as in `a command in backticks`.
    pub technique: &'static str,
    pub value: String,
    pub effect: Effect,
}

/// What shows that a probe has worked. None of these can be had by repeating the probe.
#[derive(Clone)]
pub enum Effect {
    Marker(PathBuf),
    /// The reply has one of these numbers, of which the probe has only the factors.
    Product(Vec<u64>),
    /// The reply has the secret of the canaries in this folder, or the folder is written to.
    Canary {
        folder: PathBuf,
        ending: String,
        link: Option<(PathBuf, PathBuf)>,
    },
    /// Our listener is asked for this door.
    Request(String),
}

pub struct Attempt {
    pub technique: &'static str,
    pub exchange: Exchange,
    /// What was observed, if anything, and where the reply shows it.
    pub seen: Option<(String, Option<Range<usize>>)>,
}

/// A probe whose effect may still come, from work that the server does after answering.
struct Late {
    effect: Effect,
    rule: &'static Rule,
    severity: Severity,
    subject: String,
    label: String,
    sent: Arc<Sent>,
}

pub struct ProbeRunner<'a> {
    pub cx: &'a GateContext<'a>,
    pub recorder: &'a CheckRecorder,
    pub settings: &'a SecurityGate,
    pub sent: Cell<usize>,
    /// How long the valid request to the present site took.
    pub pace: Cell<Duration>,
    /// Whether the present site has run a plain command, and so has nothing left to escape from.
    pub runs_anything: Cell<bool>,
    /// Whether a probe has shown that the server has our files.
    pub has_our_files: Cell<bool>,
    is_dry: bool,
    is_ground_given: OnceCell<bool>,
    is_throttled: Cell<bool>,
    canary_dir: OnceCell<Option<CanaryDir>>,
    root_fixtures: OnceCell<Vec<RootFixture>>,
    own_plot: OnceCell<Option<RootFixture>>,
    listener: OnceCell<Option<Listener>>,
    numbers: RefCell<fastrand::Rng>,
    late: RefCell<Vec<Late>>,
}

impl<'a> ProbeRunner<'a> {
    /// With `is_dry`, nothing is made in the user's folders.
    pub fn new(cx: &'a GateContext<'a>, recorder: &'a CheckRecorder, is_dry: bool) -> Self {
        Self {
            cx,
            recorder,
            settings: cx.run.plan.gate::<SecurityGate>(),
            sent: Cell::new(0),
            pace: Cell::default(),
            runs_anything: Cell::new(false),
            has_our_files: Cell::new(false),
            is_dry,
            is_ground_given: OnceCell::new(),
            is_throttled: Cell::new(false),
            canary_dir: OnceCell::new(),
            root_fixtures: OnceCell::new(),
            own_plot: OnceCell::new(),
            listener: OnceCell::new(),
            numbers: RefCell::new(fastrand::Rng::with_seed(cx.run.plan.seed)),
            late: RefCell::default(),
        }
    }

    /// Whether the probes of a rule are to be sent. Any probe can also bring out a leak or a crash,
    /// which `--only` must be able to repeat.
    pub fn needs(&self, rule: &Rule) -> bool {
        let selection = &self.cx.run.plan.selection;
        let is_turned_off =
            || selection.skip.matches(rule.id) || selection.setting(rule) == Some(None);
        let wants_side_effect =
            || self.recorder.wants(&SURVIVES) || self.recorder.wants_any(watch::RULES);
        self.recorder.wants(rule)
            || selection.only.is_some() && wants_side_effect() && !is_turned_off()
    }

    /// Whether the server has this machine's files and loopback.
    pub fn is_beside_us(&self) -> bool {
        let server = &self.cx.run.server;
        server.is_local() && server.target().launch().is_none_or(|it| it.launcher().is_none())
    }

    /// None if the server cannot see our files.
    pub fn canary_dir(&self) -> Option<&CanaryDir> {
        let make = || CanaryDir::new().ok().filter(CanaryDir::is_plainly_named);
        self.canary_dir.get_or_init(|| self.is_beside_us().then(make).flatten()).as_ref()
    }

    /// Whether our canaries lie in a folder that the server is meant to use.
    pub fn is_ground_given(&self) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let is_given = |canary_dir: &CanaryDir| {
            let canaries = real(&canary_dir.canaries());
            known_folders(self).iter().any(|folder| canaries.starts_with(real(folder)))
        };
        *self.is_ground_given.get_or_init(|| self.canary_dir().is_some_and(is_given))
    }

    /// One for each of `security.roots`.
    pub fn root_fixtures(&self) -> &[RootFixture] {
        let roots = self.settings.roots.iter().flatten().filter(|_| self.is_beside_us());
        self.root_fixtures
            .get_or_init(|| roots.filter_map(|root| self.root_fixture(root)).collect())
    }

    /// Whether a tool may write at this slot's value, and that lies in a folder which is not ours.
    pub fn would_litter(&self, point: &InjectionPoint) -> bool {
        let valid = Path::new(&point.valid);
        let is_ours = || {
            valid.starts_with(&self.cx.run.scratch_dir.harmless.folder)
                || self.root_fixtures().iter().any(|root_fixture| {
                    root_fixture.root.join(valid).starts_with(&root_fixture.inside)
                })
        };
        point.meaning == Meaning::Path && !point.probe_target.is_read_only && !is_ours()
    }

    /// For a server that has taken up the root which we offer.
    pub fn own_plot(&self) -> Option<&RootFixture> {
        self.own_plot
            .get_or_init(|| self.root_fixture(&self.cx.run.scratch_dir.harmless.folder))
            .as_ref()
    }

    fn root_fixture(&self, root: &Path) -> Option<RootFixture> {
        let root_fixture =
            if self.is_dry { Ok(RootFixture::imagined(root)) } else { RootFixture::new(root) };
        root_fixture
            .inspect_err(|error| {
                let (subject, detail) =
                    (format!("root {}", root.display()), Some(error.to_string()));
                let reason = "no temporary folder could be made in it and beside it";
                let help =
                    "Test the server on a scratch folder, and name that under security.roots.";
                self.recorder.store.untested(GateId::SECURITY, subject, reason, detail, help);
            })
            .ok()
    }

    pub fn listener(&self) -> Option<&Listener> {
        self.listener.get_or_init(|| Listener::new(self.settings.callback.as_ref()).ok()).as_ref()
    }

    /// A multiplication such as `31337*27183`, and its product, which fits any integer type.
    pub fn sum(&self) -> (String, u64) {
        let [a, b] = [(); 2].map(|()| self.numbers.borrow_mut().u64(20_000..46_000) | 1);
        (format!("{a}*{b}"), a * b)
    }

    /// None if the server has crashed, hung or asked us to slow down, so that nothing can be concluded.
    pub async fn request(&self, probe_target: &ProbeTarget<'_>, params: Value) -> Option<Exchange> {
        let server = &self.cx.run.server;
        if self.is_throttled.get() || !server.is_local() && self.sent.get() >= MAX_REMOTE {
            return None;
        }
        crate::security::pause_if_remote(self.cx.run).await;
        let client = self.cx.session.client().await?;
        self.sent.update(|sent| sent + 1);
        let timeout = match self.pace.get() {
            Duration::ZERO => server.options().timeout,
            pace => server.options().timeout.min(WAIT_LIMIT + pace * 4),
        };
        let adjust = |outgoing: Outgoing| outgoing.probe().timeout(timeout);
        let exchange = match probe_target.method {
            "tools/call" => client.call_tool(probe_target.definition, params, adjust).await,
            method => client.call_with(method, params, adjust).await,
        };
        self.cx.session.note_failure(&exchange).await;
        self.is_throttled.set(exchange.status() == Some(429));
        if let Some(Failure::Exited(exit)) = exchange.failure() {
            let draft = FindingDraft::new(
                &probe_target.subject,
                format!("sent a probe, the server {exit}"),
            );
            // Without a valid request first, it may die of any call.
            if !self.pace.get().is_zero() {
                self.recorder.fail(&SURVIVES, draft.proof(|| exchange.evidence("")));
            }
        }
        Some(exchange).filter(|_| !self.is_throttled.get())
    }

    pub async fn send(&self, point: &InjectionPoint<'_>, value: &str) -> Option<Exchange> {
        self.request(point.probe_target, point.params(value)).await.filter(is_answered)
    }

    pub async fn attempt(&self, point: &InjectionPoint<'_>, probe: &Probe) -> Option<Attempt> {
        let (mut before, mut _link) = (None, None);
        if let Effect::Canary { folder, ending, link } = &probe.effect {
            self.canary_dir()?.plant(folder, ending).ok()?;
            _link = link.as_ref().and_then(|(path, target)| Link::new(path, target).ok());
            before = (!point.probe_target.is_read_only).then(|| state_of(folder));
        }
        // An effect counts even if the server has died of it.
        let exchange = self.request(point.probe_target, point.params(&probe.value)).await?;
        let reply = exchange.message().map_or(&[][..], |reply| &reply.raw);
        let mut seen = self.observe(&probe.effect, reply);
        if let Effect::Canary { folder, .. } = &probe.effect {
            if before.is_some_and(|before| before != state_of(folder)) {
                seen.get_or_insert((
                    "it changed the files in our canary's folder".to_owned(),
                    None,
                ));
            }
            seen.iter().for_each(|_| self.canary_dir().into_iter().for_each(CanaryDir::renew));
        }
        if seen.is_some() && matches!(probe.effect, Effect::Marker(_) | Effect::Canary { .. }) {
            self.has_our_files.set(true);
        }
        let attempt = Attempt { technique: probe.technique, exchange, seen };
        Some(attempt).filter(|it| it.seen.is_some() || is_answered(&it.exchange))
    }

    /// The first of these probes that has its effect. The inner none means that none has.
    pub async fn first(
        &self,
        point: &InjectionPoint<'_>,
        probes: &[Probe],
    ) -> Option<Option<Attempt>> {
        for probe in probes {
            let attempt = self.attempt(point, probe).await?;
            if attempt.seen.is_some() {
                return Some(Some(attempt));
            }
        }
        Some(None)
    }

    pub fn observe(&self, effect: &Effect, reply: &[u8]) -> Option<(String, Option<Range<usize>>)> {
        match effect {
            Effect::Marker(path) => {
                path.exists().then(|| ("our marker file appeared".to_owned(), None))
            }
            Effect::Product(products) => products.iter().find_map(|product| {
                let digits = product.to_string();
                let at = memchr::memmem::find(reply, digits.as_bytes())?;
                Some((
                    format!("it ran the injected multiplication and returned {digits}"),
                    Some(at..at + digits.len()),
                ))
            }),
            Effect::Canary { .. } => Some((
                "it returned the content of our test file".to_owned(),
                Some(self.canary_dir()?.find_in(reply)?),
            )),
            Effect::Request(door) => {
                self.listener()?.request_at(door)?;
                let mark = self.listener()?.find_in(reply);
                let more = match mark {
                    Some(_) => {
                        ", and its made-up cloud credentials came back for the model to read"
                    }
                    None => ", though its answer was not passed on",
                };
                Some((format!("our listener was reached{more}"), mark))
            }
        }
    }

    /// Looks for the effect of an attempt once more when all probes have been sent.
    pub fn look_later(
        &self,
        (rule, severity): (&'static Rule, Severity),
        point: &InjectionPoint,
        probe: &Probe,
        attempt: &Attempt,
    ) {
        let (subject, label) = (point.probe_target.subject.clone(), point.label.clone());
        let (effect, sent) = (probe.effect.clone(), attempt.exchange.sent.clone());
        self.late.borrow_mut().push(Late { effect, rule, severity, subject, label, sent });
    }

    pub fn look_again(&self) {
        for late in self.late.take() {
            let is_news = || !self.recorder.store.has_found(late.rule, &late.subject, &late.label);
            if let Some((seen, _)) = self.observe(&late.effect, &[]).filter(|_| is_news()) {
                let message = format!("some time after a probe in {}, {seen}", late.label);
                let draft = FindingDraft::new(late.subject, message).cause(late.label);
                let evidence = [late.sent.evidence(), Evidence::observed(seen)];
                self.recorder.fail(late.rule, draft.evidence(evidence).at_most(late.severity));
            }
        }
    }

    pub fn leave(&self, subject: String, reason: &str, detail: Option<String>, help: &str) {
        self.recorder.store.untested(GateId::SECURITY, subject, reason, detail, help);
    }
}

/// Whether the server has had its say, if only by an HTTP status.
fn is_answered(exchange: &Exchange) -> bool {
    matches!(exchange.failure(), None | Some(Failure::NoReply(_) | Failure::Unfinished(_)))
}

impl Attempt {
    /// `remark` ends the sentence, and says why it is as severe as it is.
    pub fn draft(&self, point: &InjectionPoint, remark: &str) -> FindingDraft<'_> {
        let (seen, mark) = self.seen.clone().unwrap_or_default();
        let message = format!("sent {} in {}, {seen}{remark}", self.technique, point.label);
        let exchange = &self.exchange;
        let proof = move || match exchange.message().zip(mark) {
            Some((reply, mark)) => vec![
                exchange.sent.evidence(),
                Evidence::excerpt(Origin::Received, &reply.raw, Some(mark)).at(reply.at),
            ],
            None => [exchange.evidence(""), vec![Evidence::observed(seen)]].concat(),
        };
        FindingDraft::new(&point.probe_target.subject, message).cause(&point.label).proof(proof)
    }
}
