//! Reading a node into a struct that derives `Deserialize`.
//!
//! Keys are read in the order of the struct's fields, whatever the file's order. An unknown key is
//! an error, and a key with no value counts as absent. A field is a string, a list, a struct or an
//! option of one, or it names its [`Parser`](super::Parser).

use std::cell::Cell;
use std::{fmt, mem, slice, vec};

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::{FileError, Node, Variables};

/// Gives the value of a key.
type Lookup<'a> = &'a dyn Fn(&str) -> Option<Node>;
type ReadFn<T> = fn(&Node, &mut Variables) -> Result<T, FileError>;

pub fn from_node<T: DeserializeOwned>(node: &Node, vars: &mut Variables) -> Result<T, FileError> {
    T::deserialize(NodeReader { node, vars, lookup: None }).map_err(|error| error.at(node))
}

/// Takes the struct's values from `lookup`, and leaves unknown keys to the caller.
pub fn from_lookup<T: DeserializeOwned>(
    node: &Node,
    vars: &mut Variables,
    lookup: Lookup,
) -> Result<T, FileError> {
    T::deserialize(NodeReader { node, vars, lookup: Some(lookup) }).map_err(|error| error.at(node))
}

/// The keys of a struct, in the order of its fields.
pub fn keys_of<T: DeserializeOwned>() -> &'static [&'static str] {
    match T::deserialize(KeyReader) {
        Err(Error::Keys(keys)) => keys,
        _ => &[],
    }
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("has no {0}")]
    Missing(&'static str),
    #[error("is not valid: {0}")]
    Invalid(String),
    #[error("has the keys {0:?}")]
    Keys(&'static [&'static str]),
}

impl Error {
    fn at(self, node: &Node) -> FileError {
        match self {
            Self::File(error) => error,
            other => node.error(format!("{} {other}", node.name())),
        }
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Invalid(message.to_string())
    }

    fn missing_field(key: &'static str) -> Self {
        Self::Missing(key)
    }
}

struct NodeReader<'a> {
    node: &'a Node,
    vars: &'a mut Variables,
    lookup: Option<Lookup<'a>>,
}

impl<'de> Deserializer<'de> for NodeReader<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_string(self.vars.text(self.node)?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Items { items: self.node.items()?.into_iter(), vars: self.vars })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.lookup.is_none() {
            self.node.fields(keys)?;
        }
        let own = |key: &str| self.node.get(key);
        let lookup = self.lookup.unwrap_or(&own);
        visitor.visit_map(Entries { keys: keys.iter(), lookup, value: None, vars: self.vars })
    }

    /// How [`with_node`] asks for the node.
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        LENT.set(Some(ParserContext {
            node: self.node.clone(),
            vars: mem::take(self.vars),
            error: None,
        }));
        let result = visitor.visit_unit();
        let Some(ParserContext { vars, error, .. }) = LENT.take() else { return result };
        *self.vars = vars;
        error.map_or(result, |error| Err(error.into()))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit_struct
        newtype_struct tuple tuple_struct map enum identifier ignored_any
    }
}

fn child<'de, S: DeserializeSeed<'de>>(
    seed: S,
    node: &Node,
    vars: &mut Variables,
) -> Result<S::Value, Error> {
    seed.deserialize(NodeReader { node, vars, lookup: None }).map_err(|error| error.at(node).into())
}

struct Items<'a> {
    items: vec::IntoIter<Node>,
    vars: &'a mut Variables,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, Error>
    where
        S: DeserializeSeed<'de>,
    {
        self.items.next().map(|item| child(seed, &item, self.vars)).transpose()
    }
}

struct Entries<'a> {
    keys: slice::Iter<'static, &'static str>,
    lookup: Lookup<'a>,
    value: Option<Node>,
    vars: &'a mut Variables,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, Error>
    where
        S: DeserializeSeed<'de>,
    {
        for key in &mut self.keys {
            self.value = (self.lookup)(key);
            if self.value.is_some() {
                return seed.deserialize(StrDeserializer::new(key)).map(Some);
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        child(seed, &self.value.take().ok_or(Error::Missing("value"))?, self.vars)
    }
}

/// Stops as soon as a struct has named its keys.
struct KeyReader;

impl<'de> Deserializer<'de> for KeyReader {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::Keys(&[]))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Error> {
        Err(Error::Keys(keys))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit seq
        unit_struct newtype_struct tuple tuple_struct map enum identifier ignored_any
    }
}

/// What the reader lends to a parser for one call, since serde carries no context and no typed error.
struct ParserContext {
    node: Node,
    vars: Variables,
    error: Option<FileError>,
}

thread_local! {
    static LENT: Cell<Option<ParserContext>> = const { Cell::new(None) };
}

/// Calls `read` with the node that `deserializer` is at.
pub(super) fn with_node<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    read: ReadFn<T>,
) -> Result<T, D::Error> {
    struct Borrower<T>(ReadFn<T>);

    impl<T> Visitor<'_> for Borrower<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a value that is read from a node")
        }

        fn visit_unit<E: de::Error>(self) -> Result<T, E> {
            let mut lent = LENT.take().ok_or_else(|| E::custom("there is no node to read"))?;
            let result = self.0(&lent.node, &mut lent.vars);
            lent.error = result.as_ref().err().cloned();
            LENT.set(Some(lent));
            result.map_err(E::custom)
        }
    }

    deserializer.deserialize_unit(Borrower(read))
}
