//! Parsing untrusted JSON in bounded memory, and finding a value's place in its bytes.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use mcpassay_model::Limits;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

// Heap bytes that `serde_json` spends, rounded up.
const ITEM_COST: usize = 110;
const OBJECT_COST: usize = 160;
const MEMBER_COST: usize = 200;
const STRING_COST: usize = 32;

/// The envelope and the result's own members are kept even when memory is short.
const ENVELOPE_DEPTH: usize = 2;
const ENVELOPE_MEMBERS: usize = 64;

/// The memory for the start of a `structuredContent` that cannot be kept whole.
const OUTPUT_SAMPLE: usize = 4 << 20;

#[derive(Debug, Default)]
pub struct Parsed {
    pub value: Value,
    /// About how much memory `value` takes.
    pub weight: usize,
    pub cut: Option<Cut>,
    /// The offset of the first byte that is not UTF-8.
    pub invalid_utf8: Option<usize>,
    /// The offset of the first `\u` escape that is half of a surrogate pair.
    pub lone_surrogate: Option<usize>,
    /// The first key that an object has twice.
    pub repeated_key: Option<String>,
}

/// Why parts of a message were skipped rather than kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    TooDeep,
    TooHeavy,
    /// Only the result's `structuredContent` is incomplete. [`text_at`] gives all of it.
    LargeOutput,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SyntaxError {
    pub offset: usize,
    pub problem: String,
}

pub fn parse(bytes: &[u8], limits: &Limits) -> Result<Parsed, SyntaxError> {
    let invalid_utf8 = std::str::from_utf8(bytes).err().map(|error| error.valid_up_to());
    let text = replace_invalid_utf8(bytes);
    let parsed = parse_text(&text, limits).or_else(|error| {
        let in_range = clamp_numbers(&text);
        let (offset, mended) = match fix_surrogates(in_range.as_deref().unwrap_or(&text)) {
            Some((offset, mended)) => (Some(offset), mended),
            None => (None, in_range.ok_or(error)?),
        };
        parse_text(&mended, limits).map(|parsed| Parsed { lone_surrogate: offset, ..parsed })
    })?;
    Ok(Parsed { invalid_utf8, ..parsed })
}

fn parse_text(text: &str, limits: &Limits) -> Result<Parsed, SyntaxError> {
    let parsed = build(text, limits, &[])?;
    if parsed.cut != Some(Cut::TooHeavy) || parsed.value.get("result").is_none() {
        return Ok(parsed);
    }
    drop(parsed);
    build(text, limits, &["result", "structuredContent"])
}

/// If `sampled` has any keys, only the start of the value that they lead to is kept.
fn build(text: &str, limits: &Limits, sampled: &[&str]) -> Result<Parsed, SyntaxError> {
    let mut parsed = Parsed::default();
    let mut deserializer = serde_json::Deserializer::from_str(text);
    deserializer.disable_recursion_limit();
    let room = (limits.parsed_size(), Cut::TooHeavy);
    let builder = Builder { parsed: &mut parsed, limits, depth: 1, room, sampled };
    let value = builder.deserialize(&mut deserializer);
    match value.and_then(|value| deserializer.end().map(|()| value)) {
        Ok(value) => Ok(Parsed { value, ..parsed }),
        Err(error) => {
            let line_start: usize =
                text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
            let described = error.to_string();
            let problem = described.split(" at line ").next().unwrap_or_default().to_owned();
            Err(SyntaxError { offset: (line_start + error.column()).saturating_sub(1), problem })
        }
    }
}

/// One `?` for each bad byte, so that offsets hold and the text cannot grow.
fn replace_invalid_utf8(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    Cow::Owned(text)
}

/// JSON's grammar allows half a surrogate pair, which JavaScript writes when it cuts an emoji in two.
fn fix_surrogates(text: &str) -> Option<(usize, String)> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended: Option<(usize, String)> = None;
    let mut from = 0;
    while let Some(found) = memchr::memchr(b'\\', text.as_bytes().get(from..).unwrap_or_default()) {
        let at = from + found;
        from = at + 2;
        match (unit(at), unit(at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => from = at + 12,
            (Some(0xD800..=0xDFFF), _) => {
                mended
                    .get_or_insert_with(|| (at, text.to_owned()))
                    .1
                    .replace_range(at..at + 6, "\\ufffd");
            }
            _ => {}
        }
    }
    mended
}

/// JSON sets no bound on numbers, and Python writes integers that no `f64` can hold.
fn clamp_numbers(text: &str) -> Option<String> {
    let (bytes, mut clamped, mut at) = (text.as_bytes(), None, 0);
    let mut in_string = false;
    while let Some(byte) = bytes.get(at) {
        let start = at;
        at += if in_string && *byte == b'\\' { 2 } else { 1 };
        in_string ^= *byte == b'"';
        if !in_string && byte.is_ascii_digit() {
            at += bytes[at..].iter().take_while(|byte| b"0123456789.eE+-".contains(byte)).count();
            if text[start..at].parse().is_ok_and(f64::is_infinite) {
                let largest = "1e308".to_owned() + &" ".repeat((at - start).saturating_sub(5));
                clamped.get_or_insert_with(|| text.to_owned()).replace_range(start..at, &largest);
            }
        }
    }
    clamped
}

struct Builder<'a> {
    parsed: &'a mut Parsed,
    limits: &'a Limits,
    depth: usize,
    /// The weight past which parts are skipped, and the reason to give.
    room: (usize, Cut),
    sampled: &'a [&'a str],
}

impl Builder<'_> {
    fn child(&mut self, key: Option<&str>) -> Builder<'_> {
        let step = self.sampled.split_first().filter(|(first, _)| key == Some(**first));
        let (room, sampled) = match step {
            Some((_, [])) => ((self.parsed.weight + OUTPUT_SAMPLE, Cut::LargeOutput), &[][..]),
            Some((_, rest)) => (self.room, rest),
            None => (self.room, &[][..]),
        };
        Builder { parsed: self.parsed, limits: self.limits, depth: self.depth + 1, room, sampled }
    }

    fn reason_to_skip(&self) -> Option<Cut> {
        if self.depth > self.limits.depth {
            Some(Cut::TooDeep)
        } else {
            (self.parsed.weight > self.room.0).then_some(self.room.1)
        }
    }

    fn note(&mut self, cut: Cut) {
        if matches!(self.parsed.cut, None | Some(Cut::LargeOutput)) {
            self.parsed.cut = Some(cut);
        }
    }
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        self.parsed.weight += STRING_COST + value.len();
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        loop {
            if let Some(cut) = self.reason_to_skip() {
                while source.next_element::<IgnoredAny>()?.is_some() {
                    self.note(cut);
                }
                break;
            }
            let Some(item) = source.next_element_seed(self.child(None))? else { break };
            self.parsed.weight += ITEM_COST;
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut source: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        self.parsed.weight += OBJECT_COST;
        while let Some(key) = source.next_key::<String>()? {
            let is_envelope = self.depth <= ENVELOPE_DEPTH && members.len() < ENVELOPE_MEMBERS;
            if let Some(cut) = self.reason_to_skip().filter(|_| !is_envelope) {
                source.next_value::<IgnoredAny>()?;
                self.note(cut);
                continue;
            }
            self.parsed.weight += MEMBER_COST + key.len();
            if self.parsed.repeated_key.is_none() && members.contains_key(&key) {
                self.parsed.repeated_key = Some(key.clone());
            }
            let member = source.next_value_seed(self.child(Some(&key)))?;
            members.insert(key, member);
        }
        Ok(Value::Object(members))
    }
}

/// Appends one step to a JSON pointer.
pub fn pointer(base: &str, step: impl fmt::Display) -> String {
    format!("{base}/{}", step.to_string().replace('~', "~0").replace('/', "~1"))
}

/// The key that one step of a JSON pointer stands for.
pub fn key_of(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

/// The bytes of the value at a JSON pointer, with its key. If it is absent, those of its nearest
/// ancestor.
pub fn locate(bytes: &[u8], pointer: &str) -> Option<Range<usize>> {
    let text = std::str::from_utf8(bytes).ok()?;
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    let mut value = text.trim();
    let mut start = offset(value);
    for step in pointer.split('/').skip(1) {
        let step = key_of(step);
        let found = serde_json::Deserializer::from_str(value).deserialize_any(Step(&step));
        let Ok(Some((first, child))) = found else { break };
        (start, value) = (offset(first.get()), child.get());
    }
    Some(start..offset(value) + value.len())
}

/// The text of the value at a JSON pointer, without parsing that value.
pub fn text_at<'a>(text: &'a str, pointer: &str) -> Option<&'a str> {
    pointer.split('/').skip(1).try_fold(text, |value, step| {
        let found = serde_json::Deserializer::from_str(value).deserialize_any(Step(&key_of(step)));
        Some(found.ok()??.1.get())
    })
}

/// Finds one child of a container: its key (or itself, in an array) and its value.
struct Step<'a>(&'a str);

impl<'de> Visitor<'de> for Step<'_> {
    type Value = Option<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a container")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Self::Value, A::Error> {
        let (wanted, mut index, mut found) = (self.0.parse::<usize>().ok(), 0, None);
        while let Some(item) = source.next_element::<&RawValue>()? {
            if wanted == Some(index) {
                found = Some((item, item));
            }
            index += 1;
        }
        Ok(found)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some((key, value)) = source.next_entry::<&RawValue, &RawValue>()? {
            if serde_json::from_str::<String>(key.get()).is_ok_and(|key| key == self.0) {
                found = Some((key, value));
            }
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(bytes: impl AsRef<[u8]>) -> Parsed {
        parse(bytes.as_ref(), &Limits::default()).unwrap()
    }

    #[test]
    fn keeps_64_bit_integers_exact() {
        let text = "[9007199254740993,-9223372036854775808,18446744073709551615]";
        assert_eq!(parsed(text).value.to_string(), text);
    }

    #[test]
    fn skips_what_is_too_deep_and_keeps_the_envelope() {
        let parsed = parsed(format!(
            r#"{{"result":{}{},"id":7}}"#,
            "[".repeat(500_000),
            "]".repeat(500_000)
        ));
        assert_eq!((parsed.cut, &parsed.value["id"]), (Some(Cut::TooDeep), &json!(7)));
    }

    #[test]
    fn a_large_output_leaves_the_rest_of_its_result_whole() {
        let rows = format!("[{}{{}}]", "{},".repeat(400_000));
        let message = |key| format!(r#"{{"result":{{"{key}":{rows},"content":[{{"a":1}}]}}}}"#);
        let text = message("structuredContent");
        let large = parsed(&text);
        assert_eq!(large.cut, Some(Cut::LargeOutput));
        assert_eq!(large.value["result"]["content"], json!([{"a": 1}]));
        assert!(text_at(&text, "/result/structuredContent") == Some(&rows));
        assert_eq!(parsed(message("other")).cut, Some(Cut::TooHeavy));
    }

    #[test]
    fn reads_past_bad_encodings_and_says_where_they_are() {
        let latin1 = parsed(b"[\"caf\xe9\"]");
        assert_eq!((latin1.invalid_utf8, latin1.value), (Some(5), json!(["caf?"])));
        let halved = parsed(r#"["\\ud83d \ud83d\ude00 \ud83d"]"#);
        assert_eq!(
            (halved.lone_surrogate, halved.value),
            (Some(23), json!(["\\ud83d 😀 \u{fffd}"]))
        );
    }

    #[test]
    fn a_number_past_any_float_is_still_json() {
        let value = parsed(format!(r#"["\"1e999", -1e999, 1{}, 2]"#, "0".repeat(400))).value;
        assert_eq!(value, json!(["\"1e999", -1e308, 1e308, 2]));
    }

    #[test]
    fn a_syntax_error_has_its_offset() {
        let error = parse(b"{\n\"a\": NaN}", &Limits::default()).unwrap_err();
        assert_eq!(error, SyntaxError { offset: 7, problem: "expected value".into() });
    }

    #[test]
    fn locates_a_value_or_its_nearest_ancestor() {
        let text = r#" {"a": [1, {"b/c" : "x", "d": 2}]}"#;
        let at = |pointer| &text[locate(text.as_bytes(), pointer).unwrap()];
        assert_eq!(at("/a/1/b~1c"), r#""b/c" : "x""#);
        assert_eq!(at("/a/0"), "1");
        assert_eq!(at("/a/1/missing"), r#"{"b/c" : "x", "d": 2}"#);
    }
}
