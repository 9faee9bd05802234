//! A step's scripted answers to elicitation, sampling and roots. The client puts them in either era.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use mcpassay_engine::host::{ELICIT, LIST_ROOTS, SAMPLE};
use mcpassay_model::{Revision, text};
use mcpassay_wire::{Answer, Host, lock};
use serde_json::{Value, json};

use super::matchers::{Mismatch, MismatchKind};
use super::place::Place;
use super::template::{Saved, Template, Unsaved};

const MAX_QUESTIONS_KEPT: usize = 100;

/// Each answer is a whole result, as the protocol has it.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    pub place: Place,
    pub elicitation: Vec<Template>,
    pub sampling: Vec<Template>,
    /// Given as often as it is asked for.
    pub roots: Option<Template>,
}

impl Answers {
    pub fn is_empty(&self) -> bool {
        self.elicitation.is_empty() && self.sampling.is_empty() && self.roots.is_none()
    }
}

/// Answers from a script, and leaves to the usual host what the script has nothing for.
pub struct ScriptedHost {
    usual: Arc<dyn Host>,
    roots: Option<Value>,
    scripts: Mutex<[Script; 2]>,
    asked: Mutex<Vec<Value>>,
}

struct Script {
    method: &'static str,
    given: usize,
    left: VecDeque<Value>,
    times_asked: usize,
}

impl ScriptedHost {
    pub fn new(usual: Arc<dyn Host>, answers: &Answers, saved: &Saved) -> Result<Self, Unsaved> {
        let fill = |answer: &Template| Ok(answer.fill(saved)?.into_owned());
        let script = |method, answers: &[Template]| {
            let left = answers.iter().map(fill).collect::<Result<_, Unsaved>>()?;
            Ok(Script { method, given: answers.len(), left, times_asked: 0 })
        };
        let scripts = [script(ELICIT, &answers.elicitation)?, script(SAMPLE, &answers.sampling)?];
        let roots = answers.roots.as_ref().map(fill).transpose()?;
        Ok(Self { usual, roots, scripts: scripts.into(), asked: Mutex::default() })
    }

    /// Each question as its `method` and `params`.
    pub fn asked(&self) -> Value {
        lock(&self.asked).clone().into()
    }

    /// A script that was not used up, or ran out, did not test the conversation that it describes.
    pub fn departures(&self, place: &Place) -> Vec<Mismatch> {
        let scripts = lock(&self.scripts);
        let departed = scripts.iter().filter(|it| it.given > 0 && it.given != it.times_asked);
        let mismatch = |script: &Script| {
            let expected =
                format!("{} for {}", text::count(script.given, "request"), script.method);
            Mismatch::new(place, MismatchKind::Differs, expected, script.times_asked.to_string())
        };
        departed.map(mismatch).collect()
    }
}

impl Host for ScriptedHost {
    fn capabilities(&self, revision: Revision) -> Value {
        self.usual.capabilities(revision)
    }

    fn answer(&self, method: &str, params: &Value) -> Answer {
        let mut asked = lock(&self.asked);
        if asked.len() < MAX_QUESTIONS_KEPT {
            asked.push(json!({"method": method, "params": params}));
        }
        let scripted = match lock(&self.scripts).iter_mut().find(|it| it.method == method) {
            Some(script) => {
                script.times_asked += 1;
                script.left.pop_front()
            }
            None => self.roots.clone().filter(|_| method == LIST_ROOTS),
        };
        scripted.map_or_else(|| self.usual.answer(method, params), Answer::Result)
    }
}
