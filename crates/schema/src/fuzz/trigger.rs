//! Kinds of value known to make a tool fail, so that fuzzing can go on past them.

use serde_json::Value;

use super::Case;
use super::subject::Subject;
use crate::generate::{ValueContext, WHOLE};
use crate::json::{self, Types, below};

/// After this many triggers at one place, the problem is taken to lie in any value there.
const MAX_KINDS: usize = 4;
const LONG_TEXT: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Trigger {
    /// Names of members, and `None` for any item of an array.
    path: Vec<Option<String>>,
    kind: Kind,
    /// What the base has at this place. A kind is a guess, and must not rule out what is known to be fine.
    usual: Option<Value>,
}

#[derive(Clone, Debug)]
enum Kind {
    Absent,
    Anything,
    Exactly(Value),
    OfType(Types),
    AtLeast(f64),
    AtMost(f64),
    Longer(usize),
    MoreItems(usize),
    NonAscii,
    Control,
}

impl Trigger {
    pub fn new(subject: &Subject, failing: &Case, known: &[Self]) -> Self {
        let pointer = if failing.pointer.is_empty() {
            departure(&failing.value, Some(&subject.base))
        } else {
            failing.pointer.clone()
        };
        let mut generator = subject.generator(0);
        let (mut path, mut nodes, mut place) =
            (Vec::new(), WHOLE.nodes.to_vec(), Some(&failing.value));
        for step in
            pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"))
        {
            let shape = generator.survey(ValueContext { nodes: &nodes, name: "" });
            if let (Some(Value::Array(items)), Ok(position)) = (place, step.parse::<usize>()) {
                (nodes, place) = (shape.item(position, &mut generator.work), items.get(position));
                path.push(None);
            } else {
                (nodes, place) = (
                    shape.member(&step, &mut generator.work),
                    place.and_then(|object| object.get(&step)),
                );
                path.push(Some(step));
            }
        }
        let is_wrong_type = failing
            .problem
            .as_ref()
            .is_some_and(|problem| problem.keyword == "type" && problem.pointer == pointer);
        let kind = match place {
            None => Kind::Absent,
            Some(_) if known.iter().filter(|other| other.path == path).count() >= MAX_KINDS => {
                Kind::Anything
            }
            Some(value) if is_wrong_type => Kind::OfType(Types::of(value)),
            Some(value)
                if generator
                    .survey(ValueContext { nodes: &nodes, name: "" })
                    .lists(value, &mut generator.work) =>
            {
                Kind::Exactly(value.clone())
            }
            Some(value) => Kind::of(value),
        };
        let usual = subject.base.pointer(&pointer).filter(|usual| Some(*usual) != place).cloned();
        Self { path, kind, usual }
    }

    fn is_in(&self, path: &[Option<String>], value: Option<&Value>) -> bool {
        match (path.split_first(), value) {
            (None, None) => matches!(self.kind, Kind::Absent),
            (None, Some(value)) => self.usual.as_ref() != Some(value) && self.kind.covers(value),
            (Some((Some(name), rest)), Some(Value::Object(object))) => {
                self.is_in(rest, object.get(name))
            }
            (Some((None, rest)), Some(Value::Array(items))) => {
                items.iter().any(|item| self.is_in(rest, Some(item)))
            }
            _ => false,
        }
    }
}

pub(super) fn any_in(triggers: &[Trigger], value: &Value) -> bool {
    triggers.iter().any(|trigger| trigger.is_in(&trigger.path, Some(value)))
}

impl Kind {
    fn of(minimal: &Value) -> Self {
        match (minimal, minimal.as_f64()) {
            (_, Some(_)) if Types::of(minimal) == Types::FRACTION => Self::OfType(Types::FRACTION),
            (_, Some(number)) if number > 0.0 => Self::AtLeast(number),
            (_, Some(number)) if number < 0.0 => Self::AtMost(number),
            (Value::String(text), _) if !text.is_ascii() => Self::NonAscii,
            (Value::String(text), _) if text.contains(char::is_control) => Self::Control,
            (Value::String(text), _) if text.len() >= LONG_TEXT => Self::Longer(text.len()),
            (Value::Array(items), _) if items.len() > 1 => Self::MoreItems(items.len()),
            _ => Self::Exactly(minimal.clone()),
        }
    }

    fn covers(&self, value: &Value) -> bool {
        match self {
            Self::Absent => false,
            Self::Anything => true,
            Self::Exactly(trigger) => value == trigger,
            Self::OfType(types) => Types::of(value) == *types,
            Self::AtLeast(limit) => value.as_f64().is_some_and(|number| number >= *limit),
            Self::AtMost(limit) => value.as_f64().is_some_and(|number| number <= *limit),
            Self::Longer(length) => value.as_str().is_some_and(|text| text.len() >= *length),
            Self::MoreItems(length) => value.as_array().is_some_and(|items| items.len() >= *length),
            Self::NonAscii => value.as_str().is_some_and(|text| !text.is_ascii()),
            Self::Control => value.as_str().is_some_and(|text| text.contains(char::is_control)),
        }
    }
}

/// The pointer to the first and deepest place at which `value` departs from `base`.
pub(super) fn departure(value: &Value, base: Option<&Value>) -> String {
    let base = base.filter(|base| Types::of(base) == Types::of(value));
    let in_base = |step: &str| base?.pointer(&below("", step));
    let is_longer =
        json::parts(value).count() > base.map_or(1, |base| json::parts(base).count().max(1));
    if value.is_array() && is_longer {
        return String::new();
    }
    // Of several new members, the least trivial is the likeliest cause.
    let differing = json::parts(value).filter(|(step, part)| in_base(step) != Some(part));
    if let Some((step, part)) =
        differing.min_by_key(|(_, part)| std::cmp::Reverse(part.to_string().len()))
    {
        return below("", &step) + &departure(part, in_base(&step));
    }
    let mut names = base.and_then(Value::as_object).into_iter().flatten().map(|(name, _)| name);
    names.find(|name| value.get(name).is_none()).map(|name| below("", name)).unwrap_or_default()
}
