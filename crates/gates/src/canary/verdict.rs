//! Checking the two servers' replies to one request.

use std::cell::RefCell;
use std::collections::HashSet;

use mcpassay_engine::context::GateContext;
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::prelude::*;
use mcpassay_engine::surface::shape;
use mcpassay_engine::timing::samples::Samples;
use mcpassay_engine::volatile;
use mcpassay_model::canary::{Compared, Difference, share};
use mcpassay_model::diff::{Class, Shape};
use mcpassay_model::latency::millis;
use mcpassay_model::{GateId, Redactor};
use mcpassay_scenario::recording::Masker;
use mcpassay_wire::json;

use super::content::Content;
use super::noise::{History, Noise, ValuePair};
use super::replay::{Pair, Reply};
use super::rules::{CONTENT, ERRORS, LATENCY, SCENARIO, SHAPE};
use super::similarity::Likeness;
use crate::canary::CanaryGate;

/// Fewer pairs than this cannot tell a slower server from one slow call.
const MIN_PAIRS: usize = 3;

pub struct Comparer<'a> {
    pub new: &'a GateContext<'a>,
    /// Knows the secrets that only OLD was given. The record is masked for NEW's.
    pub old_secrets: &'a Redactor,
    /// Learns the credentials in replies that are shown, since OLD is often production.
    pub masker: RefCell<Masker>,
}

/// What is known of the input that a pair belongs to.
pub struct InputContext<'a> {
    pub history: &'a History,
    pub per_process: &'a HashSet<String>,
    /// Why NEW may have got a write that was done already, to follow a semicolon.
    pub repeat: Option<&'static str>,
}

/// What there is to say about a pair, before any of it is reported.
#[derive(Default)]
pub struct Verdict {
    compared: Compared,
    passed: Vec<&'static Rule>,
    /// Each with its cause and its message.
    faults: Vec<(&'static Rule, String, String, Severity)>,
    /// A reason, its detail and its help.
    untested: Option<(&'static str, Option<String>, &'static str)>,
    pub pairs: Vec<ValuePair>,
    /// Whether a difference may lie in a part that was too large to keep.
    pub is_partial: bool,
}

impl Verdict {
    /// Whether more rounds might show a problem to be noise.
    pub fn wants_more(&self) -> bool {
        [&CONTENT, &LATENCY, &SHAPE].into_iter().any(|rule| self.breaks(rule))
    }

    pub fn breaks(&self, rule: &Rule) -> bool {
        self.faults.iter().any(|(broken, ..)| broken.id == rule.id)
    }

    fn check(&mut self, rule: &'static Rule, problem: Option<String>, is_mild: bool) {
        match problem {
            Some(message) => self.fail(rule, String::new(), message, is_mild),
            None => self.passed.push(rule),
        }
    }

    fn fail(&mut self, rule: &'static Rule, cause: String, message: String, is_mild: bool) {
        let severity = if is_mild { Severity::Warning } else { Severity::Error };
        self.faults.push((rule, cause, message, severity));
    }

    fn has_error(&self) -> bool {
        self.faults.iter().any(|(.., severity)| *severity == Severity::Error)
    }

    /// A server may rightly answer a write otherwise the second time.
    fn allow_for_repeat(&mut self, reason: &str) {
        for (rule, _, message, severity) in
            self.faults.iter_mut().filter(|it| it.0.id != LATENCY.id)
        {
            *severity = if rule.id == CONTENT.id { Severity::Note } else { Severity::Warning };
            *message += &format!("; {reason}");
        }
    }
}

fn worked(replies: &[Reply]) -> Vec<&Reply> {
    replies.iter().filter(|reply| reply.failure_text.is_none()).collect()
}

fn failed(replies: &[Reply]) -> Option<&Reply> {
    replies.iter().find(|reply| reply.failure_text.is_some())
}

impl Comparer<'_> {
    /// For comparing answers to a request that only reads.
    pub fn noise<'n>(
        &'n self,
        history: &'n History,
        per_process: &'n HashSet<String>,
    ) -> Noise<'n> {
        let secrets = [self.old_secrets, &self.new.run.plan.redactor];
        Noise { history, is_write: false, arguments: None, per_process, secrets }
    }

    pub fn weigh(&self, pair: &Pair, known: &InputContext) -> Verdict {
        let mut verdict = Verdict::default();
        let all = || pair.olds.iter().chain(&pair.news);
        if pair.olds.is_empty() || pair.news.is_empty() {
            let help = "Fix what is reported above, and run again.";
            verdict.untested = Some(("it could not be sent to both", None, help));
        } else if all().any(|it| it.exchange.status() == Some(429))
            || pair.olds.iter().any(|it| is_denied(&it.exchange))
        {
            let help =
                "Give both servers credentials that allow it, or wait for a rate limit to pass.";
            verdict.untested = Some(("it was denied", None, help));
        } else {
            self.outcomes(pair, &mut verdict);
            let (olds, news) = (worked(&pair.olds), worked(&pair.news));
            if !olds.is_empty() && !news.is_empty() {
                let [sent_old, sent_new] =
                    [olds[0], news[0]].map(|it| &it.exchange.sent.params()["arguments"]);
                let noise = Noise {
                    is_write: pair.is_sent_once,
                    arguments: (sent_old == sent_new).then_some(sent_old),
                    ..self.noise(known.history, known.per_process)
                };
                self.results(pair, &olds, &news, &noise, &mut verdict);
                self.latency(pair, &mut verdict);
            }
            let is_sound = pair.olds.iter().all(|old| old.broken.is_none());
            let broken = pair.news.iter().find_map(|new| new.broken.as_ref());
            if let Some(broken) = broken.filter(|_| is_sound && !verdict.has_error()) {
                let message = format!("the step passes on OLD and fails on NEW: {broken}");
                verdict.check(&SCENARIO, Some(message), false);
            }
            // Nothing that OLD did first excuses a crash or a hang.
            if let Some(reason) = known.repeat.filter(|_| all().all(|it| it.exchange.reply.is_ok()))
            {
                verdict.allow_for_repeat(reason);
            }
        }
        verdict
    }

    fn outcomes(&self, pair: &Pair, verdict: &mut Verdict) {
        let what_happened = |reply: &Reply| {
            let what_happened = reply.failure_text.as_deref().unwrap_or("answered with a result");
            self.old_secrets.mask(what_happened).into_owned()
        };
        let kind = |reply: &Reply| (reply.exchange.result().is_some(), reply.exchange.error_code());
        let (old, new) = (&pair.olds[0], &pair.news[0]);
        let (old, new, is_mild) = match (failed(&pair.olds), failed(&pair.news)) {
            (None, Some(new)) => (old, new, false),
            // OLD fails now and then too.
            _ if !worked(&pair.olds).is_empty() => {
                if worked(&pair.news).is_empty() {
                    let help = "Use an input that works on OLD every time.";
                    verdict.untested =
                        Some(("OLD fails it at times too", Some(what_happened(new)), help));
                }
                return verdict.check(&ERRORS, None, false);
            }
            _ if new.failure_text.is_none() => (old, new, true),
            _ if kind(old) != kind(new) => (old, new, new.exchange.reply.is_ok()),
            _ => {
                let help = "If it is meant to work, give it other arguments, such as under tools.examples.";
                verdict.untested = Some(("both rejected it", Some(what_happened(new)), help));
                return verdict.check(&ERRORS, None, false);
            }
        };
        let (old, new) = (what_happened(old), what_happened(new));
        verdict.check(&ERRORS, Some(format!("OLD {old}, but NEW {new}")), is_mild);
        let difference = Difference { path: "outcome".to_owned(), old: Some(old), new: Some(new) };
        verdict.compared.differences.push(difference);
        verdict.compared.difference_count += 1;
    }

    fn results(
        &self,
        pair: &Pair,
        olds: &[&Reply],
        news: &[&Reply],
        noise: &Noise,
        verdict: &mut Verdict,
    ) {
        let is_partial = differ_beyond_memory(olds, news);
        let [olds, news] = [olds, news]
            .map(|side| Vec::from_iter(side.iter().filter_map(|it| it.exchange.result())));
        let Some(mut likeness) = Likeness::worst(&olds, &news, Content::of, noise) else { return };
        // The fields that were dropped are not the same on both sides.
        if !is_partial {
            verdict.passed.push(&SHAPE);
            let is_generated = |path: &str| {
                let last_step = |key: &String| {
                    key.rfind(['.', '[']).is_some_and(|at| path.ends_with(&key[at..]))
                };
                likeness.generated_keys.iter().any(last_step)
            };
            for change in shape::compare(&pair.name, &shape_of(&olds), &shape_of(&news)) {
                if change.class > Class::Compatible && !is_generated(&change.path) {
                    verdict.fail(&SHAPE, change.path, change.message, change.class == Class::Risky);
                }
            }
        }
        // A change of shape has named the cause already.
        if !verdict.faults.iter().any(|it| it.0.id == SHAPE.id && it.3 == Severity::Error) {
            match self.content_problem(&likeness) {
                // With one answer of OLD's, noise cannot be told from change.
                Some((cause, message, is_mild)) => {
                    verdict.fail(&CONTENT, cause, message, is_mild || olds.len() == 1)
                }
                None if is_partial => {}
                None if likeness.similarity().is_none() => {
                    let help = "Choose an input whose answer has a part that stays the same.";
                    verdict.untested =
                        Some(("all its content differs from call to call", None, help));
                }
                None => verdict.passed.push(&CONTENT),
            }
        }
        verdict.is_partial = is_partial && !verdict.has_error();
        verdict.pairs = std::mem::take(&mut likeness.pairs);
        let compared = &mut verdict.compared;
        (compared.similarity, compared.masked) = (likeness.similarity(), likeness.first_masked());
        compared.differences.extend(likeness.differences);
        compared.difference_count += likeness.difference_count;
        if likeness.unit == "leaf" && !verdict.has_error() && !verdict.breaks(&CONTENT) {
            self.prose(&olds, &news, noise, verdict);
        }
    }

    /// Its cause, its message, and whether the similarity is still enough.
    fn content_problem(&self, likeness: &Likeness) -> Option<(String, String, bool)> {
        let Difference { path, old, new } = likeness.changes.first()?;
        let [old, new] = [old, new].map(|it| text::shorten(it.as_deref().unwrap_or("absent"), 60));
        let example = format!("{path} was {old} and is {new}");
        let floor = self.new.run.plan.gate::<CanaryGate>().min_similarity;
        if let Some(similarity) = likeness.similarity().filter(|it| *it < floor) {
            let units = if likeness.unit == "leaf" { "JSON leaves" } else { "words" };
            let [agreeing, compared] = [likeness.agreeing, likeness.compared].map(text::thousands);
            let message = format!(
                "similarity is {}, under the floor of {floor}: {agreeing} of {compared} {units} agree; {example}",
                share(similarity)
            );
            return Some((String::new(), message, false));
        }
        let others = match likeness.change_count - 1 {
            0 => String::new(),
            more => format!(" (and {})", text::count(more, "more difference")),
        };
        let paths = likeness.changes.iter().map(|it| volatile::mask(&it.path));
        Some((Vec::from_iter(paths).join(" "), example + &others, true))
    }

    /// The data agree, so other words beside them are only a warning.
    fn prose(&self, olds: &[&Value], news: &[&Value], noise: &Noise, verdict: &mut Verdict) {
        let Some(likeness) = Likeness::worst(olds, news, Content::beside_json, noise) else {
            return;
        };
        if let Some((_, message, _)) = self.content_problem(&likeness) {
            let message = format!("in the text beside the JSON, {message}");
            verdict.fail(&CONTENT, "text".to_owned(), message, true);
            verdict.compared.differences.extend(likeness.differences);
            verdict.compared.difference_count += likeness.difference_count;
        }
    }

    /// Each call to NEW is held against the call to OLD just before it.
    fn latency(&self, pair: &Pair, verdict: &mut Verdict) {
        let both = pair.olds.iter().zip(&pair.news);
        let both: Vec<_> = both
            .filter(|(old, new)| old.failure_text.is_none() && new.failure_text.is_none())
            .collect();
        let mut lags: Vec<_> = both.iter().map(|(old, new)| new.ms - old.ms).collect();
        lags.sort_by(f64::total_cmp);
        let Some(lag) = lags.get(lags.len().saturating_sub(1) / 2).copied() else { return };
        let old = both.iter().map(|(old, _)| old.ms).collect::<Samples>().percentile(0.5);
        let new = both.iter().map(|(_, new)| new.ms).collect::<Samples>().percentile(0.5);
        (verdict.compared.old_ms, verdict.compared.new_ms) = (Some(old), Some(new));
        let limit = self.new.run.plan.gate::<CanaryGate>().max_slowdown_ms;
        let problem = (lag > limit).then(|| {
            let [lag, old, new, limit] = [lag, old, new, limit].map(millis);
            let pairs = text::count(lags.len(), "pair");
            format!("NEW is {lag} slower, {new} against {old} over {pairs} of calls; the limit is {limit}")
        });
        verdict.check(&LATENCY, problem, lags.len() < MIN_PAIRS);
    }

    pub fn report(&self, pair: &Pair, verdict: Verdict) -> Compared {
        let (recorder, store) = (&self.new.recorder, &self.new.run.store);
        if !verdict.faults.is_empty() || !verdict.compared.differences.is_empty() {
            for result in pair.olds.iter().chain(&pair.news).filter_map(|it| it.exchange.result()) {
                self.masker.borrow_mut().mask_message(&mut result.clone());
            }
        }
        let agrees = !verdict
            .faults
            .iter()
            .any(|(rule, .., it)| *it == Severity::Error && recorder.wants(rule));
        verdict.passed.into_iter().for_each(|rule| recorder.pass(rule));
        for (rule, cause, message, severity) in verdict.faults {
            let draft = FindingDraft::new(&pair.name, self.old_secrets.mask(&message)).cause(cause);
            let draft = draft.at_most(severity).proof(|| self.evidence(pair));
            recorder.fail(rule, draft);
        }
        if let Some((reason, detail, help)) = verdict.untested {
            store.untested(GateId::CANARY, pair.name.clone(), reason, detail, help);
        }
        Compared { name: pair.name.clone(), agrees, ..verdict.compared }
    }

    /// The request, and what each made of it.
    fn evidence(&self, pair: &Pair) -> Vec<Evidence> {
        let (old, new) = (&pair.olds[0], failed(&pair.news).unwrap_or(&pair.news[0]));
        let mut evidence = Vec::new();
        for (side, reply) in [("OLD", old), ("NEW", new)] {
            evidence.push(Evidence::observed(format!("{side}, in {}:", millis(reply.ms))));
            evidence.extend(reply.exchange.evidence(""));
        }
        evidence.iter_mut().for_each(|each| self.old_secrets.mask_evidence(each));
        evidence
    }
}

/// A resource or a prompt has the shape of the JSON in it.
fn shape_of(results: &[&Value]) -> Shape {
    if results.iter().all(|result| result.get("content").is_some()) {
        return shape::infer(results);
    }
    let contents = Vec::from_iter(results.iter().map(|result| Content::of(result)));
    let fields = shape::fields_of(&Vec::from_iter(contents.iter().filter_map(Content::json)));
    Shape { fields, ..Shape::default() }
}

/// Whether a result was too large to keep whole, and its text is not the same on both sides.
fn differ_beyond_memory(olds: &[&Reply], news: &[&Reply]) -> bool {
    let messages = || olds.iter().chain(news).filter_map(|it| it.exchange.message());
    let digest = |raw: &[u8]| {
        let message = String::from_utf8_lossy(raw);
        let result = json::text_at(&message, "/result").unwrap_or(&message);
        text::digest(&volatile::mask_uuids(&volatile::mask_timestamps(result)), 16)
    };
    messages().any(|it| it.parsed.cut.is_some())
        && messages().map(|it| digest(&it.raw)).collect::<HashSet<_>>().len() > 1
}
