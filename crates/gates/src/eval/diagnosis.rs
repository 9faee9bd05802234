//! What all the trials together say should be fixed, and what they cost.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mcpassay_model::eval::{Confusion, InvalidArguments, ModelTotal, Usage, calls};

use super::campaign::Series;
use super::{EvalEnvironment, EvalGate};

const MAX_LISTED: usize = 200;

/// Each thing with how often it came, the most frequent first.
fn tally<T: Ord>(things: impl Iterator<Item = T>) -> impl Iterator<Item = (T, usize)> {
    let mut counts = BTreeMap::new();
    things.for_each(|thing| *counts.entry(thing).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts.into_iter().take(MAX_LISTED)
}

pub fn confusions(all: &[Series]) -> Vec<Confusion> {
    let each = all.iter().flat_map(|series| {
        let confusions = series.reports.iter().flat_map(|it| &it.assessment.confusions);
        confusions.map(|confusion| (series.model.name.clone(), confusion.clone()))
    });
    let confusion =
        |((model, (expected, chosen)), count)| Confusion { model, expected, chosen, count };
    tally(each).map(confusion).collect()
}

/// Those of trials that passed count too: a model that needed a second try was misled the first time.
pub fn invalid_arguments(all: &[Series], environment: &EvalEnvironment) -> Vec<InvalidArguments> {
    let mut each = Vec::new();
    for Series { model, reports, .. } in all {
        for report in reports {
            let invalid = calls(&report.trace).flat_map(|(call, _)| {
                call.problems.iter().map(|it| (call.label(environment.has_several()), it.clone()))
            });
            let wrong = report.assessment.wrong_arguments.iter().cloned();
            each.extend(invalid.chain(wrong).map(|problem| (model.name.clone(), problem)));
        }
    }
    let entry =
        |((model, (tool, problem)), count)| InvalidArguments { model, tool, problem, count };
    tally(each.into_iter()).map(entry).collect()
}

/// `advice` is what the judge's model used in suggesting descriptions.
pub fn totals<'a>(
    all: impl Iterator<Item = &'a Series<'a>>,
    advice: Usage,
    settings: &EvalGate,
) -> Vec<ModelTotal> {
    let mut used = BTreeMap::<&str, Usage>::new();
    let mut judged = advice;
    for series in all {
        for report in &series.reports {
            *used.entry(&series.model.name).or_default() += report.usage;
            judged += report.check_usage;
        }
    }
    let judge = settings.judge().filter(|_| judged.total() > 0);
    if let Some(judge) = judge {
        *used.entry(&judge.name).or_default() += judged;
    }
    let total = |model: &mcpassay_agent::Model| {
        let tokens = used.remove(model.name.as_str())?;
        Some(ModelTotal {
            name: model.name.clone(),
            provider: model.provider.name().to_owned(),
            model: model.id.clone(),
            tokens,
            cost: settings.cost(model, tokens),
        })
    };
    settings.models.iter().chain(judge).filter_map(total).collect()
}
