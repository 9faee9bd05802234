//! Keys of the project file whose types only their owners know.

use std::any::Any;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{FileError, Node, Parser, Variables, from_node, schema};

type Section = Arc<dyn Any + Send + Sync>;

pub struct SectionSpec {
    pub key: &'static str,
    pub schema: fn() -> Value,
    read: fn(&Node, &mut Variables) -> Result<Section, FileError>,
    default: fn() -> Section,
}

impl SectionSpec {
    /// A mapping whose keys are the fields of `T`.
    pub const fn of<T>(key: &'static str) -> Self
    where
        T: Any + Default + DeserializeOwned + JsonSchema + Send + Sync,
    {
        Self {
            key,
            schema: schema::of::<T>,
            read: |node, vars| Ok(Arc::new(from_node::<T>(node, vars)?)),
            default: || Arc::new(T::default()),
        }
    }

    pub const fn parsed_by<P>(key: &'static str) -> Self
    where
        P: Parser<Value: Any + Default + Send + Sync>,
    {
        Self {
            key,
            schema: schema::of::<P>,
            read: |node, vars| Ok(Arc::new(P::read(node, vars)?)),
            default: || Arc::new(P::Value::default()),
        }
    }
}

/// One value for each of a list of sections.
#[derive(Clone, Debug)]
pub struct Sections(Vec<Section>);

impl Sections {
    pub fn defaults<'a>(specs: impl Iterator<Item = &'a SectionSpec>) -> Self {
        Self(specs.map(|spec| (spec.default)()).collect())
    }

    /// A section that `lookup` does not find has its default.
    pub fn read<'a>(
        specs: impl Iterator<Item = &'a SectionSpec>,
        lookup: impl Fn(&str) -> Option<Node>,
        vars: &mut Variables,
    ) -> Result<Self, FileError> {
        let read = |spec: &SectionSpec| match lookup(spec.key) {
            Some(node) => (spec.read)(&node, vars),
            None => Ok((spec.default)()),
        };
        specs.map(read).collect::<Result<_, _>>().map(Self)
    }

    pub fn get<T: Any>(&self) -> &T {
        let found = self.0.iter().find_map(|section| section.downcast_ref());
        found.expect("every section is in the list of gates")
    }
}
