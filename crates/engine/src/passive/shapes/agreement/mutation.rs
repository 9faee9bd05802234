//! One change to a message.

use std::fmt;

use mcpassay_wire::json;

use crate::prelude::*;

#[derive(Clone)]
pub struct Mutation {
    pub pointer: String,
    /// None deletes the member or item.
    pub value: Option<Value>,
}

impl fmt::Display for Mutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => {
                write!(f, "{} = {}", self.pointer, text::shorten(&value.to_string(), 30))
            }
            None => write!(f, "{} deleted", self.pointer),
        }
    }
}

impl Mutation {
    /// Every change at every place. That a result is an object is for the envelope's rules to say.
    pub fn all(body: &Value) -> Vec<Self> {
        let mut mutations = Vec::new();
        collect(body, "", &mut mutations);
        mutations.retain(|mutation| !["", "/result"].contains(&mutation.pointer.as_str()));
        mutations
    }

    /// Whether both can be applied, in any order.
    pub fn is_apart_from(&self, other: &Self) -> bool {
        let shifts = |one: &Self, other: &Self| {
            let (parent, last) = one.pointer.rsplit_once('/').unwrap();
            let is_item_removal = one.value.is_none() && last.parse::<usize>().is_ok();
            other.pointer.starts_with(if is_item_removal { parent } else { &one.pointer })
        };
        !shifts(self, other) && !shifts(other, self)
    }

    pub fn apply(&self, mut body: Value) -> Value {
        let (parent, last) = self.pointer.rsplit_once('/').unwrap();
        match (&self.value, body.pointer_mut(parent).unwrap()) {
            (None, Value::Array(items)) => drop(items.remove(last.parse().unwrap())),
            (None, Value::Object(members)) => drop(members.shift_remove(&last.replace("~1", "/"))),
            (value, _) => *body.pointer_mut(&self.pointer).unwrap() = value.clone().unwrap(),
        }
        body
    }
}

fn collect(value: &Value, pointer: &str, mutations: &mut Vec<Mutation>) {
    // Null, each other type, and a word that no enum has.
    let mut values =
        vec![Value::Null, json!(true), json!(7), json!("no such word"), json!([]), json!({})];
    match value {
        // Out of range, or not whole.
        Value::Number(_) => values.extend([json!(-1), json!(0), json!(1.0), json!(1.5)]),
        Value::String(_) => values.push(json!("")),
        Value::Array(items) => {
            if pointer.ends_with("/values") {
                values.extend([100, 101].map(|count| vec![items[0].clone(); count].into()));
            }
            for (index, item) in items.iter().enumerate() {
                collect(item, &json::pointer(pointer, index), mutations);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                collect(member, &json::pointer(pointer, key), mutations);
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
    let changes = values.into_iter().filter(|other| other != value).map(Some).chain([None]);
    mutations.extend(changes.map(|value| Mutation { pointer: pointer.to_owned(), value }));
}
