//! What a fault can do to the things that the server sends.
//!
//! Each of those has a label. A fault's label selects the equal ones, and those that go on after a space.
//!
//! | Label | Thing |
//! |---|---|
//! | `METHOD NAME` | The whole response with a result, such as `tools/call echo` |
//! | `error KIND` | The whole response with the [`RpcError`](crate::error::RpcError) of that kind |
//! | `reply`, `request` | Any response; any server request |
//! | `notifications/...` | That notification |
//! | `ask TOOL` | The `{method, params}` that a tool asks the client, in either era |
//! | `tool NAME`, `prompt NAME`, `resource URI`, `template` | An entry of a list |
//! | `server`, `capabilities`, `versions`, `task STATUS` | That object, wherever it appears |
//! | `oauth resource`, `oauth issuer`, `oauth refusal` | The metadata of `--oauth`; an error of its token endpoint |
//! | `http CASE` | An HTTP response, for its status, headers and body |

use serde_json::Value;

use super::active;
use crate::outlet::Pieces;

pub enum Effect {
    /// Sets the value at a JSON pointer whose parent exists; `-` appends to an array.
    Set(&'static str, Value),
    Remove(&'static str),
    Edit(fn(&mut Value)),
    /// Answers with this error instead.
    Fail(i64, &'static str),
    /// Answers with this result instead.
    Succeed(Value),
    /// Replaces the serialized text.
    Rewrite(fn(&str) -> Vec<u8>),
    /// Sends another message, made from this one, ahead of it.
    Before(fn(&Value) -> Value),
    After(fn(&Value) -> Value),
    Drop,
    Hang,
    Crash,
    Endless(Pieces),
    Flood(Pieces),
    Status(u16),
    /// Sets a header, or removes it if the value is empty.
    Header(&'static str, &'static str),
}

fn selects(selector: &str, label: &str) -> bool {
    label.strip_prefix(selector).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}

/// The active effects on a thing with these labels.
pub fn effects(labels: &[&str]) -> impl Iterator<Item = &'static Effect> {
    let all = active().flat_map(|fault| &fault.effects);
    all.filter(|(selector, _)| labels.iter().any(|label| selects(selector, label)))
        .map(|(_, effect)| effect)
}

/// Applies the effects that alter a JSON value.
pub fn edit(labels: &[&str], value: &mut Value) {
    for effect in effects(labels) {
        match effect {
            Effect::Set(pointer, new) => match parent(value, pointer) {
                Some((Value::Object(members), key)) => drop(members.insert(key, new.clone())),
                Some((Value::Array(items), key)) if key == "-" => items.push(new.clone()),
                _ => {}
            },
            Effect::Remove(pointer) => {
                if let Some((Value::Object(members), key)) = parent(value, pointer) {
                    members.shift_remove(&key);
                }
            }
            Effect::Edit(edit) => edit(value),
            _ => {}
        }
    }
}

pub fn edited(label: &str, mut value: Value) -> Value {
    edit(&[label], &mut value);
    value
}

fn parent<'a>(value: &'a mut Value, pointer: &str) -> Option<(&'a mut Value, String)> {
    let (parent, key) = pointer.rsplit_once('/')?;
    Some((value.pointer_mut(parent)?, key.replace("~1", "/")))
}
