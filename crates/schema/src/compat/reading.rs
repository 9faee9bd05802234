//! Reading a schema as its author meant it.

use serde_json::{Map, Value};

use super::order::edit_subschemas;
use crate::compile::{Bounds, Undeclared, compile_with_sources};
use crate::graph::{Graph, Id, Keyword, Node};
use crate::json::Types;
use crate::problem::Defect;

pub struct Schema<'d> {
    pub graph: Graph,
    /// Each node as it is written.
    pub sources: Vec<&'d Value>,
    /// The malformed keywords, which the graph lacks.
    pub flaws: Vec<String>,
}

/// A copy in one key order, without the slips whose meaning is plain.
pub fn mended(schema: &Value) -> Value {
    let is_draft4 = schema["$schema"].as_str().is_some_and(|uri| uri.contains("draft-04"));
    let is_unset = |name: &str, value: &Value| {
        value.is_null() && !matches!(name, "const" | "type" | "default")
    };
    let mut copy = schema.clone();
    edit_subschemas(&mut copy, &mut |members| {
        // Go writes a nil slice or map as null.
        members.retain(|name, value| !is_unset(name, value));
        for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            if !is_draft4
                && members.get(flag).is_some_and(Value::is_boolean)
                && members.remove(flag) == Some(Value::Bool(true))
                && let Some(limit) = members.remove(bound)
            {
                members.insert(flag.to_owned(), limit);
            }
        }
        require_discriminator(members);
    });
    copy.sort_all_objects();
    copy
}

/// The tag chooses the branch, so it must be there. pydantic leaves it out of `required` if it has a default.
fn require_discriminator(members: &mut Map<String, Value>) {
    let tag = members.get("discriminator").map(|it| &it["propertyName"]);
    if let Some(tag) = tag.filter(|it| it.is_string() && members.contains_key("oneOf")).cloned()
        && let Value::Array(required) =
            members.entry("required").or_insert(Value::Array(Vec::new()))
        && !required.contains(&tag)
    {
        required.push(tag);
    }
}

impl<'d> Schema<'d> {
    /// The error says why nothing can be known of it.
    pub fn read(document: &'d Value, bounds: Bounds) -> Result<Self, String> {
        let (graph, defects, sources) =
            compile_with_sources(document, Undeclared::Draft7OrDraft2020, bounds);
        let mut flaws = Vec::new();
        for defect in defects {
            match defect {
                // References are never expanded here, so a bomb of them does no harm.
                Defect::TooLarge(problem) if problem.keyword == "$ref" => {}
                Defect::TooLarge(problem)
                | Defect::EndlessRef(problem)
                | Defect::UnknownDialect(problem) => return Err(problem.message),
                Defect::Invalid(problem) => flaws.push(problem.message),
                Defect::BrokenRef(_) | Defect::ExternalRef(_) | Defect::BadPattern(_) => {}
            }
        }
        let mut schema = Self { graph, sources, flaws };
        schema.settle_dynamic_references()?;
        schema.spell_out_nullable();
        Ok(schema)
    }

    /// With anchors in only one resource, a dynamic reference has nowhere else to lead.
    fn settle_dynamic_references(&mut self) -> Result<(), String> {
        let may_wander = std::mem::take(&mut self.graph.dynamic_anchors).len() > 1;
        for keyword in self.graph.nodes.iter_mut().flat_map(|node| &mut node.keywords) {
            match *keyword {
                Keyword::DynamicRef(..) if may_wander => {
                    return Err("its dynamic references span several resources".to_owned());
                }
                Keyword::DynamicRef(_, target) => *keyword = Keyword::Ref(target),
                _ => {}
            }
        }
        Ok(())
    }

    /// OpenAPI's `nullable: true` becomes a union with null.
    fn spell_out_nullable(&mut self) {
        for id in 0..self.graph.nodes.len() {
            if self.graph.nodes[id].nullable {
                let keywords = std::mem::take(&mut self.graph.nodes[id].keywords);
                let own = self.add(keywords, self.sources[id]);
                let null = self.add(vec![Keyword::Type(Types::NULL)], &Value::Null);
                self.graph.nodes[id].keywords.push(Keyword::AnyOf(vec![own, null]));
            }
        }
    }

    fn add(&mut self, keywords: Vec<Keyword>, source: &'d Value) -> Id {
        self.graph.nodes.push(Node { keywords, ..Node::default() });
        self.sources.push(source);
        self.sources.len() - 1
    }

    /// The node at the end of a few bare references.
    pub fn resolve(&self, mut id: Id) -> Id {
        for _ in 0..32 {
            match &self.graph.nodes[id].keywords[..] {
                [Keyword::Ref(target)] => id = *target,
                [Keyword::AllOf(only)] if only.len() == 1 => id = only[0],
                _ => break,
            }
        }
        id
    }
}
