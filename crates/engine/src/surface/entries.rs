//! Matching the entries of two lists, and comparing prompts, resources and templates.

use std::collections::{BTreeMap, BTreeSet};

use mcpassay_model::Surface;
use mcpassay_model::diff::{Change, Kind};
use mcpassay_schema::compat::Flow;
use mcpassay_wire::List;
use serde_json::Map;

use super::renames::{self, Likeness};
use super::{Comparison, wording};
use crate::draft::named;
use crate::prelude::*;
use crate::uri_template::Template;

/// A removed resource is held against this many templates.
const MAX_TEMPLATES: usize = 200;

/// One entry, before and after.
pub struct Pair<'s> {
    pub subject: String,
    pub old: &'s Value,
    pub new: &'s Value,
}

/// Of several entries with one name, the first.
pub fn by_name(surface: &Surface, list: List) -> BTreeMap<&str, &Value> {
    let entries = match list {
        List::Tools => &surface.tools,
        List::Prompts => &surface.prompts,
        List::Resources => &surface.resources,
        List::Templates => &surface.resource_templates,
    };
    entries.iter().rev().filter_map(|entry| Some((entry[list.key()].as_str()?, entry))).collect()
}

impl<'s> Comparison<'s> {
    pub fn lists(&mut self) {
        for (list, key) in [
            (List::Tools, "tools"),
            (List::Prompts, "prompts"),
            (List::Resources, "resources"),
            (List::Templates, "resource_templates"),
        ] {
            if self.both_know(key) {
                self.list(list);
            }
        }
    }

    fn list(&mut self, list: List) {
        let (old, new) = (by_name(self.old, list), by_name(self.new, list));
        let only = |these: &BTreeMap<&'s str, &'s Value>, others: &BTreeMap<&str, &Value>| {
            let lone = these.iter().filter(|(name, _)| !others.contains_key(**name));
            lone.map(|(name, entry)| (*name, Likeness::of(name, entry))).collect::<Vec<_>>()
        };
        let (gone, come) = (only(&old, &new), only(&new, &old));
        let renamed =
            renames::pair(&gone, &come, |old, new| match gained_query(list, old.0, new.0) {
                Some(gained) => Some(f64::MAX / (1 + gained.len()) as f64),
                None => old.1.score(&new.1),
            });
        let renamed: BTreeMap<_, _> =
            renamed.into_iter().map(|(from, to)| (gone[from].0, come[to].0)).collect();

        for (name, entry) in &old {
            let subject = named(list.noun(), name);
            let new_name = renamed.get(name).unwrap_or(name);
            let Some(successor) = new.get(new_name) else {
                self.changes.push(self.removal(list, &subject, name));
                continue;
            };
            if new_name != name {
                self.changes.push(renaming(list, &subject, name, new_name));
            }
            self.entry(list, &Pair { subject, old: entry, new: successor });
        }
        let successors: BTreeSet<_> = renamed.values().collect();
        for (name, _) in come.iter().filter(|(name, _)| !successors.contains(name)) {
            let (subject, message) =
                (named(list.noun(), name), format!("the {} is new", list.noun()));
            self.changes.push(Change::new(Kind::Added, &subject, "", message));
        }
    }

    fn removal(&self, list: List, subject: &str, name: &str) -> Change {
        let templates = self.new.resource_templates.iter().take(MAX_TEMPLATES);
        let is_new = |template: &&str| {
            let mut old = self.old.resource_templates.iter().take(MAX_TEMPLATES);
            old.all(|old| old["uriTemplate"] != *template)
        };
        let heir = templates
            .filter(|_| list == List::Resources)
            .filter_map(|template| template["uriTemplate"].as_str())
            .filter(|template| Template::parse(template).is_ok_and(|it| it.could_give(name)))
            .find(is_new);
        match heir.map(text::quote) {
            Some(heir) => {
                let message = format!(
                    "the resource is no longer listed, but the new template {heir} may serve it"
                );
                Change::new(Kind::Undecided, subject, "", message)
            }
            None => {
                Change::new(Kind::Removed, subject, "", format!("the {} was removed", list.noun()))
            }
        }
    }

    fn entry(&mut self, list: List, pair: &Pair<'s>) {
        let Pair { subject, old, new } = pair;
        let [before, after] = [old, new].map(|it| it["description"].as_str().unwrap_or_default());
        self.changes.extend(wording::change(
            subject,
            "description",
            "the description",
            before,
            after,
        ));
        let judged: &[&str] = match list {
            List::Tools => {
                self.tool(pair);
                &super::tools::JUDGED
            }
            List::Prompts => {
                self.schemas(subject, Flow::Input, &arguments_schema(old), &arguments_schema(new));
                &["arguments"]
            }
            List::Resources | List::Templates => {
                self.media_type(pair);
                &["mimeType", "size"]
            }
        };
        let keys = [old, new].into_iter().filter_map(|it| it.as_object()).flat_map(Map::keys);
        for key in keys.collect::<BTreeSet<_>>() {
            let is_checked = ["description", list.key()].iter().chain(judged).any(|it| it == key);
            if !is_checked {
                self.cosmetic(subject, key, &old[key], &new[key]);
            }
        }
    }

    pub fn cosmetic(&mut self, subject: &str, key: &str, old: &Value, new: &Value) {
        let is_blank =
            |value: &Value| value.is_null() || *value == json!({}) || *value == json!([]);
        let key = text::shorten(key, 60);
        let message = match (is_blank(old), is_blank(new)) {
            (true, true) => return,
            _ if old == new => return,
            (true, _) if new.is_string() => format!("{key} is new: {}", text::show(new)),
            (true, _) => format!("{key} is new"),
            (_, true) => format!("{key} is gone"),
            _ if new.is_string() => {
                format!("{key} changed from {} to {}", text::show(old), text::show(new))
            }
            _ => format!("{key} changed"),
        };
        self.changes.push(Change::new(Kind::Cosmetic, subject, &key, message));
    }

    fn media_type(&mut self, Pair { subject, old, new }: &Pair) {
        let essence = |entry: &Value| {
            Some(entry["mimeType"].as_str()?.split(';').next()?.trim().to_ascii_lowercase())
        };
        let (kind, message) = match (essence(old), essence(new)) {
            (old, new) if old == new => return,
            (None, Some(new)) => {
                (Kind::Improved, format!("mimeType is new: {}", text::quote(&new)))
            }
            (old, new) => {
                let shown =
                    |it: Option<String>| it.map_or("none".to_owned(), |it| text::quote(&it));
                (Kind::Behaviour, format!("mimeType changed from {} to {}", shown(old), shown(new)))
            }
        };
        self.changes.push(Change::new(kind, subject, "mimeType", message));
    }
}

fn renaming(list: List, subject: &str, old: &str, new: &str) -> Change {
    let shown = text::quote(new);
    let Some(gained) = gained_query(list, old, new) else {
        let message = format!("the {} was renamed to {shown}", list.noun());
        return Change::new(Kind::Renamed, subject, "", message);
    };
    let how = match gained.is_empty() {
        false => format!("and more with {} in the query", text::quote(&gained.join(","))),
        true if split_query(old).0 == split_query(new).0 => {
            "with the query in another order".into()
        }
        true => "from variables of other names".into(),
    };
    Change::new(Kind::Behaviour, subject, "", format!("it is now {shown}: the same URIs, {how}"))
}

/// The query variables that a template has gained, if it still gives every URI that it did.
fn gained_query<'t>(list: List, old: &'t str, new: &'t str) -> Option<Vec<&'t str>> {
    let [(old, before), (new, after)] =
        (list == List::Templates).then(|| [old, new].map(split_query))?;
    (blank(&old) == blank(&new) && before.is_subset(&after))
        .then(|| after.difference(&before).copied().collect())
}

/// A template without its `{?a,b}` and `{&c}`, and their variables, which a URI may leave out.
fn split_query(template: &str) -> (String, BTreeSet<&str>) {
    let (mut rest, mut variables) = (String::new(), BTreeSet::new());
    for piece in template.split_inclusive('}') {
        let query = piece.rsplit_once('{').and_then(|(literal, expression)| {
            Some((literal, expression.strip_prefix(['?', '&'])?.strip_suffix('}')?))
        });
        rest += query.map_or(piece, |(literal, _)| literal);
        variables.extend(query.into_iter().flat_map(|(_, names)| names.split(',')));
    }
    (rest, variables)
}

/// A template without the names of its plain variables, which no URI shows.
fn blank(template: &str) -> String {
    let pieces = template.split('{').enumerate().map(|(at, piece)| match piece.split_once('}') {
        Some((name, rest)) if at > 0 && name.chars().all(|c| c.is_alphanumeric() || c == '_') => {
            rest
        }
        _ => piece,
    });
    pieces.collect::<Vec<_>>().join("{")
}

/// A prompt's arguments, as the schema of a tool that would take them.
fn arguments_schema(prompt: &Value) -> Value {
    let (mut properties, mut required) = (Map::new(), BTreeSet::new());
    for argument in prompt["arguments"].as_array().into_iter().flatten() {
        let Some(name) = argument["name"].as_str() else { continue };
        let description = argument["description"].as_str().unwrap_or_default();
        properties.insert(name.to_owned(), json!({"type": "string", "description": description}));
        required.extend((argument["required"] == true).then_some(name));
    }
    json!({"type": "object", "properties": properties, "required": required})
}
