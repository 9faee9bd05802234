//! Reading a whole message without building it, to tell a plain success from all else.

use std::fmt;

use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Debug, PartialEq)]
pub(super) enum Scanned {
    /// The finished result of this request, without `isError`.
    Success,
    Progress,
    Notification,
    /// For the general client to look into.
    Other,
}

pub(super) fn scan(message: &[u8], id: u64) -> Scanned {
    let envelope = std::str::from_utf8(message).ok().and_then(|it| serde_json::from_str(it).ok());
    match envelope {
        Some(Envelope { id: Some(theirs), method: None, result: Some(_), error: None })
            if theirs == id =>
        {
            Scanned::Success
        }
        Some(Envelope { id: None, method: Some(method), result: None, error: None }) => {
            if method == "notifications/progress" {
                Scanned::Progress
            } else {
                Scanned::Notification
            }
        }
        _ => Scanned::Other,
    }
}

#[derive(Default)]
struct Envelope<'a> {
    id: Option<u64>,
    method: Option<&'a str>,
    result: Option<Complete>,
    error: Option<IgnoredAny>,
}

/// A result that is neither a tool's error, a question nor a task.
#[derive(Default)]
struct Complete;

/// An object that is read member by member. A derived reader would take an array too.
trait Members<'a>: Default {
    fn read<M: MapAccess<'a>>(&mut self, key: &str, map: &mut M) -> Result<(), M::Error>;
}

impl<'a> Members<'a> for Envelope<'a> {
    fn read<M: MapAccess<'a>>(&mut self, key: &str, map: &mut M) -> Result<(), M::Error> {
        match key {
            "id" => self.id = Some(map.next_value()?),
            "method" => self.method = Some(map.next_value()?),
            "result" => self.result = Some(map.next_value()?),
            "error" => self.error = map.next_value()?,
            _ => drop(map.next_value::<IgnoredAny>()?),
        }
        Ok(())
    }
}

impl<'a> Members<'a> for Complete {
    fn read<M: MapAccess<'a>>(&mut self, key: &str, map: &mut M) -> Result<(), M::Error> {
        let is_plain = match key {
            "isError" => map.next_value::<Option<bool>>()? != Some(true),
            "resultType" => map.next_value::<&str>()? == "complete",
            _ => map.next_value::<IgnoredAny>().map(|_| true)?,
        };
        if is_plain { Ok(()) } else { Err(M::Error::custom("not a plain result")) }
    }
}

struct Object<T>(T);

impl<'a, T: Members<'a>> Visitor<'a> for Object<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<T, M::Error> {
        while let Some(key) = map.next_key()? {
            self.0.read(key, &mut map)?;
        }
        Ok(self.0)
    }
}

impl<'a> Deserialize<'a> for Envelope<'a> {
    fn deserialize<D: Deserializer<'a>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_map(Object(Self::default()))
    }
}

impl<'a> Deserialize<'a> for Complete {
    fn deserialize<D: Deserializer<'a>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_map(Object(Self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_and_plain_result_with_our_id_is_a_success() {
        let fine =
            r#"{"result": {"content": [{"isError": true, "id": 8}], "isError": false}, "id": 7}"#;
        assert_eq!(scan(fine.as_bytes(), 7), Scanned::Success);
        for other in [
            r#"{"id":8,"result":{}}"#,
            r#"{"id":"7","result":{}}"#,
            r#"{"id":7,"result":[]}"#,
            r#"{"id":7,"result":{"isError" : true}}"#,
            r#"{"id":7,"result":{"is\u0045rror":true}}"#,
            r#"{"id":7,"result":{"resultType":"input_required"}}"#,
            r#"{"id":7,"result":{"content":[NaN]}}"#,
            r#"{"id":7,"result":{}} x"#,
            r#"{"id":7,"error":{"code":1}}"#,
            r#"{"id":7,"method":"ping"}"#,
        ] {
            assert_eq!(scan(other.as_bytes(), 7), Scanned::Other, "{other}");
        }
        assert_eq!(scan(b"{\"id\":7,\"result\":{\"a\":\"\xFF\"}}", 7), Scanned::Other);
        assert_eq!(scan(br#"{"method":"notifications/progress"}"#, 7), Scanned::Progress);
    }
}
