//! The schema being fuzzed, and the one door through which every case leaves.

use serde_json::Value;

use super::{Case, Draft};
use crate::generate::{Generator, WHOLE};
use crate::graph::{Graph, Keyword, ROOT};
use crate::harmless::Harmless;
use crate::problem::Problem;
use crate::validate::{Evaluator, Fit, Verdict};

#[derive(Debug)]
pub(super) struct Subject {
    graph: Graph,
    harmless: Harmless,
    pub base: Value,
    has_formats: bool,
    has_nullables: bool,
}

impl Subject {
    pub fn new(graph: Graph, harmless: Harmless, base: Value) -> Self {
        let has_formats = graph
            .nodes
            .iter()
            .flat_map(|node| &node.keywords)
            .any(|keyword| matches!(keyword, Keyword::Format(_)));
        let has_nullables = graph.nodes.iter().any(|node| node.nullable);
        Self { graph, harmless, base, has_formats, has_nullables }
    }

    pub fn generator(&self, seed: u64) -> Generator<'_> {
        Generator::new(&self.graph, &self.harmless, seed)
    }

    /// Makes a draft harmless and labels it. It is dropped if that undoes what it varies, or the label is uncertain.
    pub fn finish(
        &self,
        draft: Draft,
        systematic: bool,
        generator: &mut Generator,
    ) -> Option<Case> {
        let Draft { mut value, pointer, remark } = draft;
        let leaf = |value: &Value| {
            value
                .pointer(&pointer)
                .map(|part| (!part.is_object() && !part.is_array()).then(|| part.clone()))
        };
        let meant = leaf(&value);
        let can_be_sent = value.is_object() || !self.base.is_object();
        if !can_be_sent || !generator.disarm(WHOLE, &mut value) || leaf(&value) != meant {
            return None;
        }
        let problem = self.label(&value, generator)?;
        let description = describe(&pointer, &remark);
        Some(Case { value, valid: problem.is_none(), problem, description, pointer, systematic })
    }

    /// The first problem if there is one, provided that every way of validating agrees.
    fn label(&self, value: &Value, generator: &mut Generator) -> Option<Option<Problem>> {
        let mut fits = [(false, false), (true, false), (false, true)]
            .into_iter()
            .filter(|&(formats, nullable)| {
                (self.has_formats || !formats) && (self.has_nullables || !nullable)
            })
            .map(|(asserts_formats, honours_nullable)| {
                let mut evaluator = Evaluator::new(&self.graph, asserts_formats, generator.work);
                evaluator.honours_nullable = honours_nullable;
                let fit = evaluator.fit(ROOT, value);
                generator.work = evaluator.work;
                fit
            });
        match fits.next().filter(|first| fits.all(|other| other == *first))? {
            Fit::Yes => Some(None),
            Fit::Unknown => None,
            Fit::No => match Evaluator::new(&self.graph, false, generator.work).verdict(value) {
                Verdict::Invalid(problems) => problems.into_iter().next().map(Some),
                _ => None,
            },
        }
    }
}

pub(super) fn describe(pointer: &str, remark: &str) -> String {
    Problem::new(pointer.to_owned(), "the input", "", remark).message
}
