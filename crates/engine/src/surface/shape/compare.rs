//! Comparing two shapes. Each is a sample, so only what other data could not explain is breaking.

use std::collections::{BTreeMap, BTreeSet};

use mcpassay_model::diff::{Change, Kind, Shape};

use super::{ABSENT, CUT, STRUCTURED, split};
use crate::surface::renames::{self, overlap, words_of};

/// One side of the comparison.
struct Fields<'s> {
    types: &'s BTreeMap<String, String>,
    /// By the path of their parent, the paths of fields.
    children: BTreeMap<&'s str, Vec<&'s str>>,
}

impl<'s> Fields<'s> {
    fn of(shape: &'s Shape) -> Self {
        let mut children = BTreeMap::<_, Vec<_>>::new();
        for path in shape.fields.keys() {
            if let Some((parent, _)) = split(path) {
                children.entry(parent).or_default().push(path.as_str());
            }
        }
        Self { types: &shape.fields, children }
    }

    fn types(&self, path: &str) -> BTreeSet<&'s str> {
        self.types.get(path).into_iter().flat_map(|types| types.split(" | ")).collect()
    }

    /// The types that tell something about a field's values.
    fn solid_types(&self, path: &str) -> BTreeSet<&'s str> {
        self.types(path).into_iter().filter(|name| ![ABSENT, "null"].contains(name)).collect()
    }

    /// Whether an object is most likely records by their names: three or more, all with the same fields.
    fn is_table(&self, path: &str) -> bool {
        let steps = |member: &&'s str| {
            let fields = self.children.get(member).into_iter().flatten();
            Vec::from_iter(fields.map(|field| &field[member.len()..]))
        };
        let members = Vec::from_iter(self.children.get(path).into_iter().flatten().map(steps));
        members.len() > 2 && members.iter().all(|fields| fields.len() > 1 && *fields == members[0])
    }

    /// The named members of the object at `parent` that `other` lacks.
    fn lone(&self, parent: &str, other: &Self) -> Vec<&'s str> {
        let children = self.children.get(parent).into_iter().flatten().copied();
        children
            .filter(|path| !path.ends_with("[*]") && !path.ends_with(".*"))
            .filter(|path| !other.types.contains_key(*path))
            .collect()
    }
}

/// The changes, as they bear on whoever reads the results of `subject`.
pub fn compare(subject: &str, old: &Shape, new: &Shape) -> Vec<Change> {
    let is_comparable = old.arguments == new.arguments;
    let mut changes = Vec::new();
    let mut say = |kind, path: &str, message: String| {
        let (kind, message) = match kind {
            Kind::Shape if !is_comparable => {
                (Kind::Undecided, format!("{message}, but the arguments differ too"))
            }
            _ => (kind, message),
        };
        changes.push(Change::new(kind, subject, &format!("result/{path}"), message));
    };
    content(old, new, &mut say);
    if ![old, new].iter().any(|shape| shape.fields.is_empty()) {
        let is_cut = [old, new].iter().any(|shape| shape.fields.contains_key(CUT));
        let (old, new) = (Fields::of(old), Fields::of(new));
        for path in old.types.keys().filter(|path| new.types.contains_key(*path)) {
            types(path, &old, &new, &mut say);
            if !is_cut && [&old, &new].iter().all(|side| side.types(path).contains("object")) {
                members(path, &old, &new, &mut say);
            }
        }
    }
    changes
}

fn content(old: &Shape, new: &Shape, say: &mut impl FnMut(Kind, &str, String)) {
    // An empty list comes as no content at all from some frameworks.
    if new.content.is_empty() && !old.content.is_empty() {
        return say(Kind::Undecided, "content", "the result is now empty".to_owned());
    }
    let has_lost_json = new.fields.is_empty() && !old.fields.is_empty();
    if has_lost_json {
        say(Kind::Shape, "$", "the result was JSON, and no longer is".to_owned());
    } else if old.fields.is_empty() && !new.fields.is_empty() && old.content.contains("text") {
        let kind = if new.content.contains(STRUCTURED) { Kind::Added } else { Kind::Behaviour };
        say(kind, "$", "the result was plain text, and now has JSON".to_owned());
    }
    let noun = |name: &str| match name {
        STRUCTURED => name.to_owned(),
        _ => format!("a block of type {name}"),
    };
    for name in old.content.difference(&new.content).filter(|_| !has_lost_json) {
        say(
            Kind::Shape,
            &format!("content/{name}"),
            format!("the result no longer has {}", noun(name)),
        );
    }
    for name in new.content.difference(&old.content) {
        say(Kind::Added, &format!("content/{name}"), format!("the result now has {}", noun(name)));
    }
}

fn types(path: &str, old: &Fields, new: &Fields, say: &mut impl FnMut(Kind, &str, String)) {
    let (was, is) = (old.solid_types(path), new.solid_types(path));
    let kind = if was.is_empty() || new.types(path).is_subset(&old.types(path)) {
        return;
    } else if !is.is_empty() && is.is_disjoint(&was) {
        Kind::Shape
    } else {
        Kind::Undecided
    };
    let [was, is] = [old, new].map(|side| Vec::from_iter(side.types(path)).join(" or "));
    say(kind, path, format!("{path} in the result was {was}, and is now {is}"));
}

fn members(parent: &str, old: &Fields, new: &Fields, say: &mut impl FnMut(Kind, &str, String)) {
    let (gone, come) = (old.lone(parent, new), new.lone(parent, old));
    let renamed = renames::pair(&gone, &come, |from, to| {
        let [before, after] = [from, to].map(|path| words_of(&path[parent.len()..]));
        let name = overlap(&before, &after).unwrap_or(0.0);
        let is_alone = gone.len() == 1 && come.len() == 1;
        (name == 1.0 || old.types(from) == new.types(to) && (is_alone || name > 0.3))
            .then_some(name)
    });
    let is_table = old.is_table(parent);
    let data = format!("{parent}.*");
    for (at, path) in gone.iter().enumerate() {
        // Beside keys that are data, and with values like theirs, a key that looks like a name may be data too.
        let is_like_data = [old, new].iter().any(|side| side.types(&data) == old.types(path));
        let is_sure = !is_table && !is_like_data && !old.types(path).contains(ABSENT);
        let successor = renamed.iter().find(|pair| pair.0 == at).map(|pair| come[pair.1]);
        let message = match successor {
            Some(successor) => format!("{path} in the result was renamed to {successor}"),
            None if is_sure => format!("{path} is gone from the result"),
            None => format!("{path}, which depends on the data, was not seen in the result"),
        };
        say(if is_sure { Kind::Shape } else { Kind::Undecided }, path, message);
    }
    for (at, path) in come.iter().enumerate() {
        if renamed.iter().all(|pair| pair.1 != at) {
            say(Kind::Added, path, format!("{path} is new in the result"));
        }
    }
}
