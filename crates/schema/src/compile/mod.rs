//! Turning a schema document into a [`Graph`], and finding its defects on the way.
//!
//! A malformed keyword is reported and left out, so that even a faulty schema gives a graph to generate values from.

mod dialect;
mod expansion;
mod keywords;
mod references;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use self::dialect::Dialect;
use self::references::References;
use crate::graph::{Graph, Id, Keyword, Node, ROOT};
use crate::json;
use crate::pattern::Pattern;
use crate::problem::{Defect, MAX_PROBLEMS, Problem, show};
use crate::work::Work;

/// How large a schema may be.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// Counted with references expanded. A set of mutually recursive subschemas is expanded once.
    pub max_subschemas: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { max_subschemas: 100_000 }
    }
}

/// How to read a schema that has no `$schema`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undeclared {
    Draft2020,
    /// As 2020-12, unless it has fewer defects as draft-07.
    Draft7OrDraft2020,
}

/// What is wrong with a schema: at most ten defects, one for each cause.
pub fn inspect(schema: &Value, undeclared: Undeclared, bounds: Bounds) -> Vec<Defect> {
    compile(schema, undeclared, bounds).1
}

/// A graph that can be trusted to check values.
pub(crate) fn sound_graph(
    schema: &Value,
    undeclared: Undeclared,
    bounds: Bounds,
) -> Result<Graph, Defect> {
    let (graph, defects) = compile(schema, undeclared, bounds);
    defects
        .into_iter()
        .find(|defect| !matches!(defect, Defect::BadPattern(_)))
        .map_or(Ok(graph), Err)
}

pub(crate) fn compile(
    schema: &Value,
    undeclared: Undeclared,
    bounds: Bounds,
) -> (Graph, Vec<Defect>) {
    let (graph, defects, _) = compile_with_sources(schema, undeclared, bounds);
    (graph, defects)
}

/// A graph, its defects, and each node as it is written.
type Compiled<'s> = (Graph, Vec<Defect>, Vec<&'s Value>);

pub(crate) fn compile_with_sources(
    schema: &Value,
    undeclared: Undeclared,
    bounds: Bounds,
) -> Compiled<'_> {
    let read_as = |dialect| Compiler::new(bounds).run(schema, dialect);
    let declared = schema.get("$schema").and_then(Value::as_str);
    let may_be_either = match declared {
        Some(uri) if dialect::is_unversioned(uri) => true,
        Some(uri) => {
            return Dialect::named(uri)
                .map_or_else(|| unknown_dialect(&schema["$schema"]), read_as);
        }
        None => undeclared == Undeclared::Draft7OrDraft2020,
    };
    let modern = read_as(Dialect::Draft2020);
    if !may_be_either || modern.1.iter().all(|defect| matches!(defect, Defect::TooLarge(_))) {
        return modern;
    }
    let older = read_as(Dialect::Draft7);
    if older.1.len() < modern.1.len() { older } else { modern }
}

fn unknown_dialect(uri: &Value) -> Compiled<'_> {
    let complaint =
        format!("is {}, which is not one of the drafts 04, 06, 07, 2019-09 and 2020-12", show(uri));
    let problem = Problem::new("/$schema".to_owned(), "", "$schema", &complaint);
    (Graph::default(), vec![Defect::UnknownDialect(problem)], Vec::new())
}

/// Where a node is written.
struct SchemaLocation<'s> {
    value: &'s Value,
    parent: Id,
    /// The pointer from the parent. Whole pointers would take quadratic memory.
    steps: String,
    dialect: Dialect,
}

struct Compiler<'s> {
    bounds: Bounds,
    graph: Graph,
    sites: Vec<SchemaLocation<'s>>,
    by_address: HashMap<*const Value, Id>,
    references: References<'s>,
    patterns: HashMap<&'s str, Arc<Pattern>>,
    pattern_memory: Work,
    data_memory: Work,
    defects: Vec<Defect>,
    causes: Vec<String>,
}

impl<'s> Compiler<'s> {
    fn new(bounds: Bounds) -> Self {
        Self {
            bounds,
            graph: Graph::default(),
            sites: Vec::new(),
            by_address: HashMap::new(),
            references: References::default(),
            patterns: HashMap::new(),
            pattern_memory: Work::new(16 << 20),
            data_memory: Work::new(bounds.max_subschemas.saturating_mul(640).max(1 << 20)),
            defects: Vec::new(),
            causes: Vec::new(),
        }
    }

    fn run(mut self, schema: &'s Value, dialect: Dialect) -> Compiled<'s> {
        self.by_address.insert(schema, ROOT);
        self.sites.push(SchemaLocation {
            value: schema,
            parent: ROOT,
            steps: String::new(),
            dialect,
        });
        self.graph.nodes.push(Node::default());
        // References wait until every `$id` has been seen, and may then lead to places that have not been read.
        let mut next = ROOT;
        while next < self.sites.len() && !self.is_overfull() {
            self.read(next);
            next += 1;
            if next == self.sites.len() {
                self.resolve_references();
            }
        }
        if self.data_memory.is_spent() {
            self.defects.clear();
            self.report(
                Defect::TooLarge,
                ROOT,
                "",
                "",
                "holds too much data in enum, const, default and examples",
            );
        } else if self.is_overfull() {
            self.defects.clear();
            let complaint = format!("has more than {} subschemas", self.bounds.max_subschemas);
            self.report(Defect::TooLarge, ROOT, "", "", &complaint);
        } else {
            self.graph.nodes.iter_mut().for_each(|node| node.keywords.sort_by_key(Keyword::stage));
            self.check_expansion();
        }
        (self.graph, self.defects, self.sites.iter().map(|site| site.value).collect())
    }

    fn is_overfull(&self) -> bool {
        self.sites.len() > self.bounds.max_subschemas || self.data_memory.is_spent()
    }

    /// The node for a subschema, which is read later.
    fn subschema(&mut self, parent: Id, steps: String, value: &'s Value) -> Id {
        if self.is_overfull() {
            return ROOT;
        }
        *self.by_address.entry(value).or_insert_with(|| {
            self.sites.push(SchemaLocation {
                value,
                parent,
                steps,
                dialect: self.sites[parent].dialect,
            });
            self.graph
                .nodes
                .push(Node { resource: self.graph.nodes[parent].resource, ..Node::default() });
            self.sites.len() - 1
        })
    }

    fn add(&mut self, id: Id, keyword: Keyword) {
        self.graph.nodes[id].keywords.push(keyword);
    }

    fn copy(&mut self, data: &Value) -> Value {
        if self.data_memory.spend(json::weight(data)) { data.clone() } else { Value::Null }
    }

    fn pointer(&self, mut id: Id) -> String {
        let mut steps = Vec::new();
        while id != ROOT {
            steps.push(self.sites[id].steps.as_str());
            id = self.sites[id].parent;
        }
        steps.into_iter().rev().collect()
    }

    /// Records a defect at `steps` below a node, unless the same complaint has been made elsewhere.
    fn report(
        &mut self,
        kind: fn(Problem) -> Defect,
        id: Id,
        steps: &str,
        keyword: &str,
        complaint: &str,
    ) {
        let cause = format!("{keyword} {complaint}");
        if self.defects.len() < MAX_PROBLEMS && !self.causes.contains(&cause) {
            self.causes.push(cause);
            self.defects.push(kind(Problem::new(
                self.pointer(id) + steps,
                "the schema",
                keyword,
                complaint,
            )));
        }
    }

    fn must_be(&mut self, id: Id, keyword: &str, value: &Value, expected: &str) {
        let complaint = format!("is {}, but must be {expected}", show(value));
        self.report(Defect::Invalid, id, &json::below("", keyword), keyword, &complaint);
    }
}
