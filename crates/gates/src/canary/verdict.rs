//! Judging the two servers' replies to one request.

use std::cell::RefCell;

use mcpassay_model::canary::{Compared, Difference, share};
use mcpassay_model::diff::{Class, Shape};
use mcpassay_model::latency::millis;
use mcpassay_model::{Gate, Redactor};

use super::likeness::{Content, Likeness};
use super::replay::{Pair, Reply};
use super::rules::{CONTENT, ERRORS, LATENCY, SCENARIO, SHAPE};
use crate::diff::shape;
use crate::latency::Samples;
use crate::prelude::*;
use crate::recording::Masker;
use crate::survey::is_denied;
use crate::visit::Visit;

/// Fewer pairs than this cannot tell a slower server from one slow call.
const FEWEST_PAIRS: usize = 3;

pub struct Judge<'a> {
    pub new: &'a Visit<'a>,
    /// Knows the secrets that only OLD was given. The record is masked for NEW's.
    pub old_secrets: &'a Redactor,
    /// Learns the credentials in replies that are shown, since OLD is often production.
    pub masker: RefCell<Masker>,
}

/// What there is to say about a pair, before any of it is reported.
#[derive(Default)]
pub struct Verdict {
    compared: Compared,
    passed: Vec<&'static Rule>,
    /// Each with its cause, its message, and whether it is only a warning.
    faults: Vec<(&'static Rule, String, String, bool)>,
    /// A reason, its detail and its help.
    untested: Option<(&'static str, Option<String>, &'static str)>,
}

impl Verdict {
    /// Whether more rounds might show a fault to be noise.
    pub fn wants_more(&self) -> bool {
        self.faults.iter().any(|(rule, ..)| [CONTENT.id, LATENCY.id, SHAPE.id].contains(&rule.id))
    }

    fn check(&mut self, rule: &'static Rule, problem: Option<String>, is_mild: bool) {
        match problem {
            Some(message) => self.faults.push((rule, String::new(), message, is_mild)),
            None => self.passed.push(rule),
        }
    }

    fn has_error(&self) -> bool {
        self.faults.iter().any(|(.., is_mild)| !is_mild)
    }
}

fn worked(replies: &[Reply]) -> Vec<&Reply> {
    replies.iter().filter(|reply| reply.setback.is_none()).collect()
}

fn failed(replies: &[Reply]) -> Option<&Reply> {
    replies.iter().find(|reply| reply.setback.is_some())
}

impl Judge<'_> {
    pub fn weigh(&self, pair: &Pair) -> Verdict {
        let mut verdict = Verdict::default();
        let all = || pair.olds.iter().chain(&pair.news);
        if pair.olds.is_empty() || pair.news.is_empty() {
            let help = "Mend what is reported above, and run again.";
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
                self.results(pair, &olds, &news, &mut verdict);
                self.latency(pair, &mut verdict);
            }
            let is_sound = pair.olds.iter().all(|old| old.broken.is_none());
            let broken = pair.news.iter().find_map(|new| new.broken.as_ref());
            if let Some(broken) = broken.filter(|_| is_sound && !verdict.has_error()) {
                let message = format!("the step passes on OLD and fails on NEW: {broken}");
                verdict.check(&SCENARIO, Some(message), false);
            }
        }
        verdict
    }

    fn outcomes(&self, pair: &Pair, verdict: &mut Verdict) {
        let deed = |reply: &Reply| {
            let deed = reply.setback.as_deref().unwrap_or("answered with a result");
            self.old_secrets.mask(deed).into_owned()
        };
        let kind = |reply: &Reply| (reply.exchange.result().is_some(), reply.exchange.error_code());
        let (old, new) = (&pair.olds[0], &pair.news[0]);
        let (old, new, is_mild) = match (failed(&pair.olds), failed(&pair.news)) {
            (None, Some(new)) => (old, new, false),
            // OLD fails now and then too, or refuses to do the same thing twice.
            _ if !worked(&pair.olds).is_empty() => {
                if worked(&pair.news).is_empty() {
                    let help =
                        "Use an input that can be repeated, such as a scenario with a cleanup.";
                    verdict.untested = Some(("OLD fails it at times too", Some(deed(new)), help));
                }
                return verdict.check(&ERRORS, None, false);
            }
            _ if new.setback.is_none() => (old, new, true),
            _ if kind(old) != kind(new) => (old, new, new.exchange.reply.is_ok()),
            _ => {
                let help = "If it is meant to work, give it other arguments, such as under tools.examples.";
                verdict.untested = Some(("both refused it", Some(deed(new)), help));
                return verdict.check(&ERRORS, None, false);
            }
        };
        let (old, new) = (deed(old), deed(new));
        verdict.check(&ERRORS, Some(format!("OLD {old}, but NEW {new}")), is_mild);
        let difference = Difference { path: "outcome".to_owned(), old: Some(old), new: Some(new) };
        verdict.compared.differences.push(difference);
        verdict.compared.difference_count += 1;
    }

    fn results(&self, pair: &Pair, olds: &[&Reply], news: &[&Reply], verdict: &mut Verdict) {
        let masked = |reply: &&Reply| {
            let mut result = reply.exchange.result().cloned().unwrap_or_default();
            self.old_secrets.mask_json(&mut result);
            self.new.run.plan.redactor.mask_json(&mut result);
            result
        };
        let [olds, news] = [olds, news].map(|side| side.iter().map(masked).collect::<Vec<_>>());
        let changes = shape::compare(&pair.name, &shape_of(&olds), &shape_of(&news));
        verdict.passed.push(&SHAPE);
        for change in changes.into_iter().filter(|change| change.class > Class::Compatible) {
            verdict.faults.push((
                &SHAPE,
                change.path,
                change.message,
                change.class == Class::Risky,
            ));
        }

        let Some(likeness) = Likeness::worst(&olds, &news, Content::of) else { return };
        let (similarity, floor) = (likeness.similarity(), self.new.run.plan.canary.min_similarity);
        match similarity {
            None => {
                let help = "Choose an input whose answer has a part that stays the same.";
                verdict.untested =
                    Some(("all its content differs between calls to OLD", None, help));
            }
            // The cause has been named already.
            Some(_) if verdict.faults.iter().any(|it| it.0.id == SHAPE.id && !it.3) => {}
            Some(similarity) => {
                let problem =
                    (similarity < floor).then(|| dissimilarity(&likeness, similarity, floor));
                // With one answer of OLD's, noise cannot be told from change.
                verdict.check(&CONTENT, problem, olds.len() == 1);
            }
        }
        let compared = &mut verdict.compared;
        (compared.similarity, compared.masked) = (similarity, likeness.masked);
        compared.differences.extend(likeness.differences);
        compared.difference_count += likeness.difference_count;
        if likeness.unit == "leaf" && !verdict.has_error() {
            self.prose(&olds, &news, verdict);
        }
    }

    /// The data agree, so other words beside them are only a warning.
    fn prose(&self, olds: &[Value], news: &[Value], verdict: &mut Verdict) {
        let Some(likeness) = Likeness::worst(olds, news, Content::beside_json) else { return };
        let floor = self.new.run.plan.canary.min_similarity;
        if let Some(similarity) = likeness.similarity().filter(|it| *it < floor) {
            let message = format!(
                "in the text beside the JSON, {}",
                dissimilarity(&likeness, similarity, floor)
            );
            verdict.faults.push((&CONTENT, "text".to_owned(), message, true));
            verdict.compared.differences.extend(likeness.differences);
            verdict.compared.difference_count += likeness.difference_count;
        }
    }

    /// Each call to NEW is held against the call to OLD just before it.
    fn latency(&self, pair: &Pair, verdict: &mut Verdict) {
        let both = pair.olds.iter().zip(&pair.news);
        let both: Vec<_> =
            both.filter(|(old, new)| old.setback.is_none() && new.setback.is_none()).collect();
        let mut lags: Vec<_> = both.iter().map(|(old, new)| new.ms - old.ms).collect();
        lags.sort_by(f64::total_cmp);
        let Some(lag) = lags.get(lags.len().saturating_sub(1) / 2).copied() else { return };
        let old = both.iter().map(|(old, _)| old.ms).collect::<Samples>().percentile(0.5);
        let new = both.iter().map(|(_, new)| new.ms).collect::<Samples>().percentile(0.5);
        (verdict.compared.old_ms, verdict.compared.new_ms) = (Some(old), Some(new));
        let limit = self.new.run.plan.canary.max_slowdown_ms;
        let problem = (lag > limit).then(|| {
            let [lag, old, new, limit] = [lag, old, new, limit].map(millis);
            let pairs = text::count(lags.len(), "pair");
            format!("NEW is {lag} slower, {new} against {old} over {pairs} of calls; the limit is {limit}")
        });
        verdict.check(&LATENCY, problem, lags.len() < FEWEST_PAIRS);
    }

    pub fn report(&self, pair: &Pair, verdict: Verdict) -> Compared {
        let (sheet, ledger) = (&self.new.sheet, &self.new.run.ledger);
        if !verdict.faults.is_empty() || !verdict.compared.differences.is_empty() {
            for result in pair.olds.iter().chain(&pair.news).filter_map(|it| it.exchange.result()) {
                self.masker.borrow_mut().mask_message(&mut result.clone());
            }
        }
        let agrees =
            !verdict.faults.iter().any(|(rule, .., is_mild)| !is_mild && sheet.wants(rule));
        verdict.passed.into_iter().for_each(|rule| sheet.pass(rule));
        for (rule, cause, message, is_mild) in verdict.faults {
            let fault = Fault::new(&pair.name, self.old_secrets.mask(&message)).cause(cause);
            let fault = fault.milder_if(is_mild, Severity::Warning).proof(|| self.evidence(pair));
            sheet.fail(rule, fault);
        }
        if let Some((reason, detail, help)) = verdict.untested {
            ledger.untested(Gate::Canary, pair.name.clone(), reason, detail, help);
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
fn shape_of(results: &[Value]) -> Shape {
    let as_of_tool = |result: &Value| match result.get("content") {
        Some(_) => result.clone(),
        None => json!({"structuredContent": Content::of(result).json()}),
    };
    shape::infer(&results.iter().map(as_of_tool).collect::<Vec<_>>().iter().collect::<Vec<_>>())
}

fn dissimilarity(likeness: &Likeness, similarity: f64, floor: f64) -> String {
    let units = if likeness.unit == "leaf" { "JSON leaves" } else { "words" };
    let example = likeness.differences.first().map(|Difference { path, old, new }| {
        let [old, new] = [old, new].map(|it| text::shorten(it.as_deref().unwrap_or("absent"), 60));
        format!("; {path} was {old} and is {new}")
    });
    format!(
        "similarity is {}, under the floor of {floor}: {} of {} {units} agree{}",
        share(similarity),
        text::thousands(likeness.agreeing),
        text::thousands(likeness.compared),
        example.unwrap_or_default()
    )
}
