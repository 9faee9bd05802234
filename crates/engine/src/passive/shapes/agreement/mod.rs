//! Shows that the shape rules agree with the protocol's own schema files, on mutated messages.
//!
//! The files are not part of this repository, so the test that reads them is ignored by default.

mod exceptions;
mod mutation;
mod seeds;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mcpassay_model::Revision;
use mcpassay_schema::Bounds;
use mcpassay_wire::json::Parsed;
use mcpassay_wire::{Channel, Pairing, Purpose, Received, Sent};

use self::exceptions::ALL_EXCEPTIONS;
use self::mutation::Mutation;
use self::seeds::Seed;
use super::Shapes;
use crate::Plan;
use crate::passive::{Scope, Seen, Watcher};
use crate::prelude::*;
use crate::store::FindingStore;

const RANDOM_SEED: u64 = 20_260_728;
/// For each seed, after every single mutation, this many random pairs of them.
const PAIRS: usize = 40;

fn message_of(seed: &Seed, mut body: Value) -> Value {
    body["jsonrpc"] = json!("2.0");
    match seed.body.get("result") {
        Some(_) => body["id"] = json!(1),
        None => body["method"] = json!(seed.method),
    }
    body
}

/// The shape rules, in one revision.
struct Rules(Revision, Scope);

impl Rules {
    fn new(revision: Revision) -> Self {
        let store = Arc::new(FindingStore::new(&Plan::default()));
        let recorder = CheckRecorder { store, revision: Some(revision), transport: None };
        let bounds = Bounds { max_subschemas: 1000 };
        Self(
            revision,
            Scope { recorder, opening: Arc::default(), bounds, redactor: Arc::default() },
        )
    }

    fn broken_by(&self, seed: &Seed, message: &Value) -> Vec<&'static str> {
        let Self(revision, scope) = self;
        let request = Sent {
            at: Duration::ZERO,
            raw: Default::default(),
            json: json!({"id": 1, "method": seed.method}),
            http: None,
            revision: Some(*revision),
            purpose: Purpose::Ordinary,
        };
        let is_response = message.get("id").is_some();
        let message = Received {
            at: Duration::ZERO,
            raw: Default::default(),
            parsed: Parsed { value: message.clone(), ..Parsed::default() },
            channel: Channel::Stdout,
            framing: None,
            batch_index: None,
            pairing: if is_response { Pairing::Answers(request.into()) } else { Pairing::None },
        };
        let seen =
            Seen { message: &message, revision: *revision, recorder: &scope.recorder, scope };
        Shapes::new(Default::default()).message(&seen);
        std::mem::take(&mut scope.recorder.store.entries().findings).into_keys().collect()
    }
}

/// One revision's schema file.
struct Files {
    document: Value,
    validators: HashMap<&'static str, jsonschema::Validator>,
}

impl Files {
    fn read(revision: Revision) -> Option<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/protocol/schema");
        let bytes = std::fs::read(folder.join(format!("{revision}.json"))).ok()?;
        Some(Self { document: serde_json::from_slice(&bytes).unwrap(), validators: HashMap::new() })
    }

    /// By the method's own definition, since the unions accept nearly anything.
    fn accept(&mut self, seed: &Seed, message: &Value) -> bool {
        let validator = self.validators.entry(seed.definition).or_insert_with(|| {
            let mut schema = self.document.clone();
            let section = if schema.get("$defs").is_some() { "$defs" } else { "definitions" };
            schema["allOf"] = json!([{"$ref": format!("#/{section}/{}", seed.definition)}]);
            jsonschema::options().should_validate_formats(false).build(&schema).unwrap()
        });
        validator.is_valid(message.get("result").unwrap_or(message))
    }
}

/// What came of one revision: the disagreements, and which exceptions were needed.
#[derive(Default)]
struct Tally {
    disagreements: Vec<String>,
    excepted: BTreeSet<usize>,
    accepted: usize,
    refused: usize,
}

fn compare(revision: Revision, files: &mut Files, tally: &mut Tally) {
    let (rules, mut random) = (Rules::new(revision), fastrand::Rng::with_seed(RANDOM_SEED));
    for seed in seeds::all(revision) {
        // True if both sides give the same verdict without any exception.
        let mut agrees = |mutations: &[&Mutation]| {
            let body = mutations.iter().fold(seed.body.clone(), |body, each| each.apply(body));
            let message = message_of(&seed, body);
            let (is_accepted, broken) =
                (files.accept(&seed, &message), rules.broken_by(&seed, &message));
            *if is_accepted { &mut tally.accepted } else { &mut tally.refused } += 1;
            let differences: Vec<_> = match is_accepted {
                true => broken.iter().copied().map(Some).collect(),
                false => Vec::from_iter(broken.is_empty().then_some(None)),
            };
            for &rule in &differences {
                let exception = ALL_EXCEPTIONS.iter().position(|exception| {
                    mutations.iter().any(|mutation| exception.covers(revision, mutation, rule))
                });
                tally.excepted.extend(exception);
                if exception.is_none() {
                    let changes: Vec<_> = mutations.iter().map(ToString::to_string).collect();
                    let verdict = rule.map_or_else(
                        || "no rule fires".to_owned(),
                        |rule| format!("only {rule} objects"),
                    );
                    tally
                        .disagreements
                        .push(format!("{revision} {} {changes:?}: {verdict}", seed.method));
                }
            }
            differences.is_empty()
        };
        assert!(agrees(&[]), "the files reject the seed of {} in {revision}", seed.method);
        let mut mutations = Mutation::all(&seed.body);
        mutations.retain(|mutation| agrees(&[mutation]));
        for _ in 0..PAIRS {
            let pair = [(); 2].map(|()| random.choice(&mutations).unwrap());
            if pair[0].is_apart_from(pair[1]) {
                agrees(&pair);
            }
        }
    }
}

#[test]
fn no_seed_breaks_a_rule() {
    for revision in Revision::KNOWN {
        let rules = Rules::new(revision);
        for seed in seeds::all(revision) {
            let broken = rules.broken_by(&seed, &message_of(&seed, seed.body.clone()));
            assert!(broken.is_empty(), "{} in {revision} breaks {broken:?}", seed.method);
        }
    }
}

#[test]
#[ignore = "needs ../shared/protocol/schema; scripts/test runs it where that folder is expected"]
fn a_rule_fires_just_when_the_schema_files_reject_a_message() {
    let mut tally = Tally::default();
    for revision in Revision::KNOWN {
        let mut files =
            Files::read(revision).expect("the schema files are in ../shared/protocol/schema");
        compare(revision, &mut files, &mut tally);
    }
    let Tally { disagreements, excepted, accepted, refused } = tally;
    println!("the files accepted {accepted} messages and rejected {refused}");
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert!(accepted > 1000 && refused > 1000);
    for (index, exception) in ALL_EXCEPTIONS.iter().enumerate() {
        assert!(
            excepted.contains(&index),
            "no longer needed: {:?} at {}",
            exception.rule,
            exception.place
        );
    }
}
