//! What hosts and model APIs accept of lawful MCP, as dated facts with their sources.
//!
//! A limit that has been lifted is taken out.

mod apis;
mod apps;

/// A host, a client library or a model API.
#[derive(Debug)]
pub struct Host {
    /// As `--host` takes it.
    pub name: &'static str,
    pub title: &'static str,
    /// A mode that few use, which is checked only if the user names it.
    pub is_opt_in: bool,
    own_limits: &'static [Limit],
}

#[derive(Debug)]
pub struct Limit {
    pub constraint: Constraint,
    pub effect: Effect,
    /// The year and month of the evidence.
    pub as_of: &'static str,
    pub source: &'static str,
}

/// What a host does past a limit, from mildest to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// It may object, but the evidence is weak or holds for only some of its users.
    Doubtful,
    /// It carries on with something that it has altered.
    Rewritten,
    /// The model gets only part of the text.
    Cut,
    /// The tool, the list or the request is lost.
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constraint {
    /// A tool's name has only ASCII letters, digits and these.
    NameCharacters(&'static str),
    /// It starts with an ASCII letter or one of these.
    NameStart(&'static str),
    NameLength(usize),
    /// The name, the server's alias and `glue` more characters come to at most `most`.
    PrefixedLength {
        most: usize,
        glue: usize,
    },
    /// An argument's name has 1 to 64 ASCII letters, digits and these.
    KeyCharacters(&'static str),
    /// A schema has no such shape.
    No(Shape),
    /// An input schema does not use these keywords.
    NoKeywords(&'static [&'static str]),
    /// An input schema has at most so many properties, levels and enum values.
    SchemaSize {
        properties: usize,
        levels: usize,
        choices: usize,
    },
    ValidInputSchema,
    DescriptionNotEmpty,
    /// In characters, for a tool's description and for the server's instructions.
    TextLength(usize),
    ToolCount(usize),
    ResultTokens(usize),
    ResultCharacters(usize),
    /// The protocol rule with this id is kept.
    Keeps(&'static str),
}

/// Something in a schema that JSON Schema allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    ArrayWithoutItems,
    RootCombinator,
    RootWithoutProperties,
    BooleanProperty,
    BooleanItems,
    /// These three are of older drafts, and fail the meta-schema of 2020-12 whatever `$schema` says.
    TupleItems,
    BooleanBound,
    FragmentId,
    Lookaround,
    UnicodeProperty,
    BracketInClass,
    LooseEscape,
    Const,
    TypeList,
    NonStringEnum,
    RefWithSiblings,
    Ref,
    NullableUnion,
    NestedCombinator,
    ExclusiveBound,
    OpenObject,
    OptionalProperty,
    Draft7Output,
    NonObjectOutput,
}

/// No host can do anything with these problems.
const EVERYWHERE: &[Limit] = &[
    limit(Constraint::Keeps("tools-input-schema-object"), Effect::Refused, "2026-07", SPECIFIED),
    limit(Constraint::Keeps("tools-name-unique"), Effect::Doubtful, "2026-07", SPECIFIED),
];
const SPECIFIED: &str = "https://modelcontextprotocol.io/specification/2026-07-28/server/tools";

const fn limit(
    constraint: Constraint,
    effect: Effect,
    as_of: &'static str,
    source: &'static str,
) -> Limit {
    Limit { constraint, effect, as_of, source }
}

const fn host(name: &'static str, title: &'static str, own_limits: &'static [Limit]) -> Host {
    Host { name, title, is_opt_in: false, own_limits }
}

impl Host {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        apps::APPS.iter().chain(apis::APIS)
    }

    pub fn names() -> Vec<&'static str> {
        Self::all().map(|host| host.name).collect()
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|host| host.name.eq_ignore_ascii_case(name))
    }

    pub fn limits(&self) -> impl Iterator<Item = &'static Limit> + use<> {
        self.own_limits.iter().chain(EVERYWHERE)
    }

    const fn opt_in(self) -> Self {
        Self { is_opt_in: true, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_limit_has_a_month_and_a_source() {
        for host in Host::all() {
            assert!(Host::named(host.name).is_some_and(|found| std::ptr::eq(found, host)));
            for limit in host.limits() {
                assert!(limit.as_of.len() == 7 && limit.as_of.starts_with("202"), "{limit:?}");
                assert!(limit.source.starts_with("https://"), "{limit:?}");
            }
        }
    }
}
