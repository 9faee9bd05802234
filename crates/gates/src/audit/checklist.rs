//! From the parts of each item to findings, checks and the gate's details.

use std::cmp::Reverse;

use mcpassay_engine::Run;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_model::audit::{self, Answer, AuditDetails, Item, LAST_BLOCKING_ITEM, Proof, Verdict};
use mcpassay_model::{GateId, Location, Origin};
use mcpassay_source::code::secrets::Certainty;

use super::part::Part;
use super::{Facts, items};

const MAX_PARTS: usize = 60;
const LEFT_TO_A_PERSON: &str = "left to a person: the readiness checklist has the question";
/// What only the `audit` command takes, and what stands for it in the project file.
const PROJECT_KEYS: [(&str, &str); 7] = [
    ("as DIR", "as audit.source"),
    (
        "name the variable that holds the API's URL with --upstream-env NAME, or give --config a project file with `mocks`, or with",
        "give the project file `mocks`, or",
    ),
    ("--config, and ", ""),
    ("--artifact FILE", "audit.artifact"),
    ("--advisories PATH, or pass --online", "audit.advisories"),
    ("with --build", "as audit.build"),
    ("--min-level", "audit.min_level"),
];

pub fn check(run: &Run, facts: &Facts) {
    // Evidence of any other fault may quote a line that holds a secret.
    let sources = facts.source.into_iter().chain(&facts.settings.artifact);
    let secrets =
        sources.flat_map(|source| &source.secrets).filter(|it| it.certainty > Certainty::Dummy);
    secrets.for_each(|secret| facts.plan.redactor.learn_late(&secret.value));

    let recorder = CheckRecorder { store: run.store.clone(), revision: None, transport: None };
    let mut answers: Vec<_> = items::MEASURED.iter().map(|assess| assess(facts)).collect();
    let trust = items::controls::assess(facts, &answers);
    answers.push(items::trust::assess(facts, &trust));
    let items: Vec<_> =
        (1..).zip(answers).map(|(number, parts)| settle(&recorder, facts, number, parts)).collect();

    let blocking = items.iter().filter(|item| item.number <= LAST_BLOCKING_ITEM);
    let verdict = match blocking.map(|item| item.outcome).max() {
        Some(Answer::Pass) => Verdict::NoBlockers,
        Some(Answer::Fail) => Verdict::DoNotDeploy,
        _ => Verdict::Undecided,
    };
    let counts =
        ["pass", "attested", "fail", "manual", "not tested"].into_iter().filter_map(|word| {
            let number = items.iter().filter(|item| item.word() == word).count();
            (number > 0).then(|| format!("{number} {word}"))
        });
    let summary = format!("of 15 items, {}", counts.collect::<Vec<_>>().join(", "));
    let details = AuditDetails {
        verdict,
        source: facts.source.map(|source| source.label.clone()),
        commit: facts.source.and_then(|source| source.tree.repository.as_ref()?.head.clone()),
        files: facts.source.map_or(0, |source| source.tree.files.len()),
        items,
        trust,
    };
    run.store.describe(GateId::AUDIT, summary, json!(details));
}

fn settle(recorder: &CheckRecorder, facts: &Facts, number: u8, mut parts: Vec<Part>) -> Item {
    let index = usize::from(number) - 1;
    for part in parts.iter_mut().filter(|part| !recorder.wants(part.rule)) {
        let reason =
            format!("{} is turned off, by --only, --skip or the project's rules", part.rule.id);
        *part = Part { is_optional: part.is_optional, ..Part::untested(part.rule, reason) };
    }
    if !facts.plan.invocation.command.starts_with("audit") {
        for part in parts.iter_mut().filter(|part| part.outcome != Answer::Fail) {
            for (flag, key) in PROJECT_KEYS {
                part.message = part.message.replace(flag, key);
            }
        }
    }
    parts.sort_by_key(|part| {
        (Reverse(part.outcome == Answer::Fail), Reverse(part.outcome == Answer::Manual))
    });
    let mut said = std::collections::HashSet::new();
    parts.retain(|part| part.outcome != Answer::Pass || said.insert(part.message.clone()));
    let measured =
        parts.iter().filter(|part| !(part.is_optional && part.outcome == Answer::NotTested));
    let outcome = measured.map(|part| part.outcome).max().unwrap_or(Answer::NotTested);
    let attested = facts.settings.sign_offs.get(&number).filter(|_| outcome == Answer::Manual);
    for rule in items::RULES[index] {
        recorder.not_applicable(rule, "this server has nothing that the rule is about");
    }
    parts.iter().for_each(|part| enter(recorder, facts, part, attested.is_some()));
    if facts.settings.sign_offs.contains_key(&number)
        && attested.is_none()
        && outcome != Answer::Pass
    {
        let help =
            "Only a manual item can be signed off. Fix what fails, or enable what was not tested.";
        let subject = format!("the sign-off of item {number}");
        recorder.store.untested(GateId::AUDIT, subject, "it does not count", None, help);
    }
    Item {
        number,
        name: items::NAMES[index].to_owned(),
        outcome: if attested.is_some() { Answer::Pass } else { outcome },
        attested: attested.cloned(),
        parts: parts.into_iter().take(MAX_PARTS).map(published).collect(),
    }
}

fn enter(recorder: &CheckRecorder, facts: &Facts, part: &Part, is_attested: bool) {
    match part.outcome {
        Answer::Pass => recorder.pass(part.rule),
        Answer::NotTested => recorder.not_tested(part.rule, &part.message),
        Answer::Manual if is_attested => {
            recorder.not_tested(part.rule, "attested by a person, not measured")
        }
        Answer::Manual => recorder.not_tested(part.rule, LEFT_TO_A_PERSON),
        Answer::Fail => {
            let place = part.places.first();
            let subject = part.subject.clone().or(place.map(|it| named("file", &it.file)));
            let quoted = part.places.iter().map(|it| match it.text.is_empty() {
                true => Evidence::observed(it.to_string()),
                false => Evidence::observed(format!("{it}: {}", it.text)),
            });
            let mut draft =
                FindingDraft::new(subject.unwrap_or_else(|| "server".to_owned()), &part.message)
                    .cause(&part.cause)
                    .evidence(quoted.chain(part.evidence.iter().cloned()));
            let source = facts
                .source
                .zip(place)
                .filter(|(source, place)| source.tree.get(&place.file).is_some());
            if let Some((prefix, place)) =
                source.and_then(|(source, place)| Some((source.prefix.as_ref()?, place)))
            {
                let file = format!("{prefix}{}", place.file);
                draft = draft.located(Location { file, line: place.line, column: None });
            }
            recorder.fail(part.rule, draft);
        }
    }
}

fn published(part: Part) -> audit::Part {
    let places = part.places.into_iter().map(|it| Proof {
        origin: Origin::Observed,
        file: Some(it.file),
        line: it.line,
        text: it.text,
    });
    let seen = part.evidence.into_iter().map(|it| Proof {
        origin: it.origin,
        file: None,
        line: None,
        text: it.text,
    });
    audit::Part {
        rule: part.rule.id.to_owned(),
        outcome: part.outcome,
        message: text::shorten(&part.message, 900).into_owned(),
        evidence: places.chain(seen).collect(),
    }
}
