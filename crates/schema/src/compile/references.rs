//! `$id`, anchors and references, resolved within the one document.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use url::Url;

use super::{Compiler, Dialect};
use crate::graph::{Id, Keyword, ROOT};
use crate::json::Types;
use crate::problem::{Defect, Problem, quote};

/// The address of a document that gives none for itself.
const NAMELESS: &str = "schema:///document";
/// Each relative `$id` repeats its parent's, so a long one would multiply.
const MAX_ADDRESS_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct References<'s> {
    addresses: HashMap<Id, String>,
    resources: HashMap<String, Id>,
    anchors: HashMap<(Id, String), Id>,
    waiting: Vec<(Id, String, &'s str)>,
}

impl<'s> References<'s> {
    pub fn expect(&mut self, id: Id, keyword: &str, target: &'s str) {
        self.waiting.push((id, keyword.to_owned(), target));
    }

    fn absolute(&self, resource: Id, address: &str) -> String {
        let base = self.addresses.get(&resource).map_or(NAMELESS, String::as_str);
        let joined = Url::parse(base).and_then(|base| base.join(address)).map(String::from);
        joined
            .ok()
            .filter(|joined| joined.len() <= MAX_ADDRESS_BYTES)
            .unwrap_or_else(|| address.to_owned())
    }
}

enum Miss {
    Nowhere,
    NotSchema,
    External,
    MetaSchema,
}

impl<'s> Compiler<'s> {
    /// Notes the names by which references can reach a subschema.
    pub(super) fn identify(&mut self, id: Id, schema: &'s Map<String, Value>) {
        let dialect = self.sites[id].dialect;
        let text =
            |name: &str| schema.get(name).filter(|_| dialect.knows(name)).and_then(Value::as_str);
        let is_hidden = dialect <= Dialect::Draft7 && id != ROOT && schema.contains_key("$ref");
        let mut anchors = Vec::new();
        if let Some(name) = text("$id").or_else(|| text("id")).filter(|_| !is_hidden) {
            let (address, fragment) = name.split_once('#').unwrap_or((name, ""));
            if !address.is_empty() && address.len() <= MAX_ADDRESS_BYTES {
                let address = self.references.absolute(self.graph.nodes[id].resource, address);
                self.references.resources.entry(address.clone()).or_insert(id);
                self.references.addresses.insert(id, address);
                self.graph.nodes[id].resource = id;
                self.sites[id].dialect =
                    text("$schema").and_then(Dialect::named).unwrap_or(dialect);
            }
            if !fragment.is_empty() {
                anchors.push(fragment);
                if dialect >= Dialect::Draft2019 {
                    self.must_be(
                        id,
                        "$id",
                        &schema["$id"],
                        "without a fragment since 2019-09, which added $anchor",
                    );
                }
            }
        }
        for keyword in ["$anchor", "$dynamicAnchor"] {
            let Some(name) = text(keyword) else { continue };
            anchors.push(name);
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
            if !is_plain || !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
                self.must_be(
                    id,
                    keyword,
                    &schema[keyword],
                    "a plain name that starts with a letter",
                );
            }
        }
        let resource = self.graph.nodes[id].resource;
        self.references
            .anchors
            .extend(anchors.into_iter().map(|name| ((resource, name.to_owned()), id)));
        let is_recursive = dialect.knows("$recursiveAnchor")
            && schema.get("$recursiveAnchor") == Some(&true.into());
        if let Some(name) =
            text("$dynamicAnchor").or((is_recursive && id == resource).then_some(""))
        {
            self.graph.dynamic_anchors.entry(resource).or_default().insert(name.to_owned(), id);
        }
    }

    pub(super) fn resolve_references(&mut self) {
        for (id, keyword, reference) in std::mem::take(&mut self.references.waiting) {
            let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
            let (kind, complaint): (fn(Problem) -> Defect, _) = match self
                .find(id, address, fragment)
            {
                Ok(target) => {
                    let anchors =
                        self.graph.dynamic_anchors.get(&self.graph.nodes[target].resource);
                    let is_dynamic = keyword != "$ref"
                        && anchors.is_some_and(|anchors| anchors.contains_key(fragment));
                    let dynamic =
                        is_dynamic.then(|| Keyword::DynamicRef(fragment.to_owned(), target));
                    self.add(id, dynamic.unwrap_or(Keyword::Ref(target)));
                    continue;
                }
                Err(Miss::MetaSchema) => {
                    self.add(id, Keyword::Type(Types::OBJECT.or(Types::BOOLEAN)));
                    self.add(
                        id,
                        Keyword::Unknowable("the schema refers to a meta-schema".to_owned()),
                    );
                    continue;
                }
                Err(Miss::Nowhere) => (Defect::BrokenRef, "but the schema has nothing there"),
                Err(Miss::NotSchema) => (Defect::BrokenRef, "but what is there is not a schema"),
                Err(Miss::External) => {
                    (Defect::ExternalRef, "which is outside the schema and is never fetched")
                }
            };
            let complaint = format!("points to {}, {complaint}", quote(reference));
            self.report(kind, id, &format!("/{keyword}"), &keyword, &complaint);
            self.add(id, Keyword::Unknowable(format!("a {keyword} {complaint}")));
        }
    }

    fn find(&mut self, from: Id, address: &str, fragment: &str) -> Result<Id, Miss> {
        let mut resource = self.graph.nodes[from].resource;
        if !address.is_empty() {
            let address = self.references.absolute(resource, address);
            let miss =
                if Dialect::named(&address).is_some() { Miss::MetaSchema } else { Miss::External };
            resource = *self.references.resources.get(&address).ok_or(miss)?;
        }
        let decoded = percent_decode_str(fragment).decode_utf8_lossy();
        if !decoded.is_empty() && !decoded.starts_with('/') {
            return self
                .references
                .anchors
                .get(&(resource, decoded.into_owned()))
                .copied()
                .ok_or(Miss::Nowhere);
        }
        // Generators often forget to encode a pointer, or that a nested `$id` moves its starting point.
        let readings = [(resource, &*decoded), (resource, fragment), (ROOT, &*decoded)];
        let readings = &readings[..if address.is_empty() { 3 } else { 2 }];
        let follow = |&(start, steps): &(Id, &str)| {
            Some((start, steps.to_owned(), self.sites[start].value.pointer(steps)?))
        };
        match readings.iter().find_map(follow).ok_or(Miss::Nowhere)? {
            (start, steps, target @ (Value::Object(_) | Value::Bool(_))) => {
                Ok(self.subschema(start, steps, target))
            }
            _ => Err(Miss::NotSchema),
        }
    }
}
