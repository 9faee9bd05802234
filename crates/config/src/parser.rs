//! How the value of a key is read, and how an editor's schema describes it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serializer};
use serde_json::json;

use super::de::with_node;
use super::{FileError, Node, Variables, from_lookup, from_node, keys_of, schema};

/// A field names its parser as `#[serde(with = "Name")]`, which serves reading and the schema alike.
/// The field's type is `Value`, or anything made `From` it, such as an option.
pub trait Parser: JsonSchema {
    type Value;

    fn read(node: &Node, vars: &mut Variables) -> Result<Self::Value, FileError>;

    /// Finds the mistakes that show without filling in a variable.
    fn check(node: &Node) -> Result<(), FileError> {
        match node.scalar() {
            Some(text) if text.contains("${") => Ok(()),
            _ => Self::read(node, &mut Variables::default()).map(drop),
        }
    }

    fn deserialize<'de, D: Deserializer<'de>, T: From<Self::Value>>(
        deserializer: D,
    ) -> Result<T, D::Error> {
        with_node(deserializer, Self::read).map(T::from)
    }

    /// schemars asks for this to state a default. Descriptions state ours.
    fn serialize<T, S: Serializer>(_: &T, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_none()
    }
}

/// The items of a `JsonSchema` impl whose schema is this JSON value.
#[macro_export]
macro_rules! schema_is {
    ($schema:expr) => {
        fn schema_name() -> std::borrow::Cow<'static, str> {
            std::any::type_name::<Self>().into()
        }

        fn json_schema(_: &mut $crate::schemars::SchemaGenerator) -> $crate::schemars::Schema {
            $crate::schemars::Schema::try_from($schema).unwrap_or_default()
        }
    };
}

/// Declares a [`Parser`] from its value's type, its schema, and how it reads: either
/// `|node, vars| ...`, or `flag = f` for a `fn(&str) -> Result<T, String>` that a flag shares.
#[macro_export]
macro_rules! parser {
    ($(#[$doc:meta])* $vis:vis $name:ident -> $value:ty, $schema:expr, flag = $parse:expr) => {
        $crate::parser!($(#[$doc])* $vis $name -> $value, $schema, |node, vars| {
            vars.parse(node, $parse)
        });
    };
    ($(#[$doc:meta])* $vis:vis $name:ident -> $value:ty, $schema:expr, |$node:pat_param, $vars:pat_param| $read:expr) => {
        $(#[$doc])*
        $vis struct $name;

        impl $crate::Parser for $name {
            type Value = $value;

            fn read(
                $node: &$crate::Node,
                $vars: &mut $crate::Variables,
            ) -> Result<$value, $crate::FileError> {
                $read
            }
        }

        impl $crate::schemars::JsonSchema for $name {
            $crate::schema_is!($schema);
        }
    };
}

impl<P: Parser> Parser for Vec<P> {
    type Value = Vec<P::Value>;

    fn read(node: &Node, vars: &mut Variables) -> Result<Self::Value, FileError> {
        node.items()?.iter().map(|item| P::read(item, vars)).collect()
    }

    fn check(node: &Node) -> Result<(), FileError> {
        node.items()?.iter().try_for_each(P::check)
    }
}

/// A mapping whose keys the user chooses, in the file's order.
pub struct Mapping<K, V>(PhantomData<(K, V)>);

impl<K: Parser, V: Parser> Parser for Mapping<K, V> {
    type Value = Vec<(K::Value, V::Value)>;

    fn read(node: &Node, vars: &mut Variables) -> Result<Self::Value, FileError> {
        let entries = node.entries()?.into_iter();
        entries.map(|(key, value)| Ok((K::read(&key, vars)?, V::read(&value, vars)?))).collect()
    }

    fn check(node: &Node) -> Result<(), FileError> {
        node.entries()?.iter().try_for_each(|(key, value)| K::check(key).and(V::check(value)))
    }
}

impl<K, V: JsonSchema> JsonSchema for Mapping<K, V> {
    schema_is!(json!({"type": "object", "additionalProperties": schema::of::<V>()}));
}

/// A derived struct, where a parser is needed. Its check looks only at the keys.
pub struct Struct<T>(PhantomData<T>);

impl<T: DeserializeOwned + JsonSchema> Parser for Struct<T> {
    type Value = T;

    fn read(node: &Node, vars: &mut Variables) -> Result<T, FileError> {
        from_node(node, vars)
    }

    fn check(node: &Node) -> Result<(), FileError> {
        node.fields(keys_of::<T>()).map(drop)
    }
}

impl<T: JsonSchema> JsonSchema for Struct<T> {
    schema_is!(schema::of::<T>());
}

/// A derived struct, or a single value that stands for its first key.
pub struct ShortOr<T>(PhantomData<T>);

impl<T: DeserializeOwned + JsonSchema> Parser for ShortOr<T> {
    type Value = T;

    fn read(node: &Node, vars: &mut Variables) -> Result<T, FileError> {
        if node.scalar().is_none() {
            return from_node(node, vars);
        }
        let first = keys_of::<T>().first();
        from_lookup(node, vars, &|key| (Some(&key) == first).then(|| node.clone()))
    }
}

impl<T: JsonSchema> JsonSchema for ShortOr<T> {
    schema_is!(json!({"anyOf": [{"type": "string"}, schema::of::<T>()]}));
}

/// A value whose variables are filled in only when it is used, so that no other command needs them.
/// If `CHECKED`, the mistakes that show without them are reported when the file is read.
pub struct Deferred<P, const CHECKED: bool = true>(Node, PhantomData<fn() -> P>);

/// A value that is not looked at until it is used.
pub type Lazy<P> = Deferred<P, false>;

impl<P: Parser, const CHECKED: bool> Deferred<P, CHECKED> {
    pub fn resolve(&self, vars: &mut Variables) -> Result<P::Value, FileError> {
        P::read(&self.0, vars)
    }
}

impl Variables {
    /// The value of an optional key.
    pub fn resolve<P: Parser, const CHECKED: bool>(
        &mut self,
        value: &Option<Deferred<P, CHECKED>>,
    ) -> Result<Option<P::Value>, FileError> {
        value.as_ref().map(|value| value.resolve(self)).transpose()
    }
}

impl<'de, P: Parser, const CHECKED: bool> Deserialize<'de> for Deferred<P, CHECKED> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let node = with_node(deserializer, |node, _| {
            if CHECKED {
                P::check(node)?;
            }
            Ok(node.clone())
        });
        Ok(Self(node?, PhantomData))
    }
}

impl<P: JsonSchema, const CHECKED: bool> JsonSchema for Deferred<P, CHECKED> {
    schema_is!(schema::of::<P>());
}

impl<P, const CHECKED: bool> Deref for Deferred<P, CHECKED> {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl<P, const CHECKED: bool> Clone for Deferred<P, CHECKED> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<P, const CHECKED: bool> fmt::Debug for Deferred<P, CHECKED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
