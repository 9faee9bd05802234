//! What several subschemas together ask of one value, once references are followed and unions decided.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde_json::{Number, Value};

use crate::graph::{Bound, Graph, Id, Keyword, Measure, Members, Node};
use crate::json::Types;
use crate::pattern::Pattern;
use crate::work::Work;

#[derive(Clone, Copy)]
pub(crate) enum Branches<'b> {
    /// Everything that might apply. Such a shape describes a place, but may well contradict itself.
    All,
    /// One way of deciding every union. Branches to `avoid`, and `null`, come last.
    Nth { combination: usize, avoid: &'b [Id] },
}

pub(crate) struct Shape<'g> {
    pub nodes: Vec<&'g Node>,
    pub keywords: Vec<&'g Keyword>,
    /// The branches that were taken.
    pub chosen: Vec<Id>,
    /// How many ways there were to decide the unions that were met.
    pub combinations: usize,
}

impl<'g> Shape<'g> {
    pub fn new(graph: &'g Graph, roots: &[Id], mut branches: Branches, work: &mut Work) -> Self {
        let mut shape =
            Self { nodes: Vec::new(), keywords: Vec::new(), chosen: Vec::new(), combinations: 1 };
        let (mut pending, mut seen) =
            (roots.iter().rev().copied().collect::<Vec<_>>(), HashSet::new());
        while let Some(id) = pending.pop() {
            let is_only = shape.nodes.is_empty();
            if !is_only && !seen.insert(id) {
                continue;
            }
            let node = &graph.nodes[id];
            let before = pending.len();
            shape.nodes.push(node);
            for keyword in &node.keywords {
                shape.keywords.push(keyword);
                match (keyword, &mut branches) {
                    (Keyword::Not(_), _) | (Keyword::DependentSchema(..), Branches::Nth { .. }) => {
                    }
                    (
                        Keyword::AnyOf(options) | Keyword::OneOf(options),
                        Branches::Nth { combination, avoid },
                    ) => {
                        let is_null = |id: Id| {
                            matches!(graph.nodes[id].keywords[..], [Keyword::Type(Types::NULL)])
                        };
                        let mut options = options.clone();
                        work.spend(options.len() * (4 + avoid.len()));
                        options.sort_by_cached_key(|id| (avoid.contains(id), is_null(*id)));
                        let option = options[shape.decide(options.len(), combination)];
                        shape.chosen.push(option);
                        pending.push(option);
                    }
                    (
                        Keyword::If(condition, then, otherwise),
                        Branches::Nth { combination, .. },
                    ) => {
                        let ways = [[*otherwise, None], [Some(*condition), *then]];
                        pending.extend(ways[shape.decide(2, combination)].iter().flatten());
                    }
                    _ => keyword.beside(&mut pending),
                }
            }
            pending[before..].reverse();
            if !work.spend(32 + 8 * (node.keywords.len() + pending.len() - before)) {
                break;
            }
        }
        shape
    }

    fn decide(&mut self, options: usize, combination: &mut usize) -> usize {
        self.combinations = self.combinations.saturating_mul(options);
        let choice = *combination % options;
        *combination /= options;
        choice
    }

    fn pick<T>(&self, wanted: impl Fn(&'g Keyword) -> Option<T>) -> impl Iterator<Item = T> {
        self.keywords.iter().filter_map(move |keyword| wanted(keyword))
    }

    pub fn types(&self) -> Types {
        self.keywords.iter().fold(Types::ANY, |allowed, keyword| match keyword {
            Keyword::Type(types) => allowed.and(*types),
            Keyword::Never => Types::NONE,
            _ => allowed,
        })
    }

    /// The types that the other keywords are about, when `type` says nothing.
    pub fn implied_types(&self) -> Types {
        let implied = self.pick(|keyword| match keyword {
            Keyword::Members(_)
            | Keyword::Required(_)
            | Keyword::AtLeast(Measure::Properties, _) => Some(Types::OBJECT),
            Keyword::Items(_) | Keyword::Contains(_) | Keyword::AtLeast(Measure::Items, _) => {
                Some(Types::ARRAY)
            }
            Keyword::Bound(_) | Keyword::MultipleOf(_) => Some(Types::NUMBER),
            _ => None,
        });
        implied.filter(|_| self.types() == Types::ANY).fold(Types::NONE, Types::or)
    }

    /// Whether this is just the schema `false`.
    pub fn is_impossible(&self) -> bool {
        matches!(self.keywords[..], [Keyword::Never])
    }

    pub fn unknowable(&self) -> Option<&'g str> {
        self.pick(|keyword| {
            if let Keyword::Unknowable(reason) = keyword { Some(reason.as_str()) } else { None }
        })
        .next()
    }

    /// The shortest `enum` or `const`.
    pub fn choices(&self) -> Option<&'g [Value]> {
        let lists = self.pick(|keyword| {
            if let Keyword::Choices(choices) = keyword { Some(&choices.values[..]) } else { None }
        });
        lists.min_by_key(|values| values.len())
    }

    /// Whether an `enum` or `const` names the value.
    pub fn lists(&self, value: &Value, work: &mut Work) -> bool {
        self.keywords.iter().any(
            |keyword| matches!(keyword, Keyword::Choices(choices) if choices.contains(value, work)),
        )
    }

    pub fn bounds(&self) -> impl Iterator<Item = &'g Bound> {
        self.pick(|keyword| if let Keyword::Bound(bound) = keyword { Some(bound) } else { None })
            .take(8)
    }

    pub fn steps(&self) -> impl Iterator<Item = &'g Number> {
        self.pick(|keyword| if let Keyword::MultipleOf(step) = keyword { Some(step) } else { None })
            .take(4)
    }

    pub fn patterns(&self) -> impl Iterator<Item = &'g Pattern> {
        self.pick(
            |keyword| if let Keyword::Pattern(pattern) = keyword { Some(&**pattern) } else { None },
        )
        .take(4)
    }

    pub fn formats(&self) -> impl Iterator<Item = &'g str> {
        self.pick(
            |keyword| {
                if let Keyword::Format(format) = keyword { Some(format.as_str()) } else { None }
            },
        )
    }

    pub fn members(&self) -> impl Iterator<Item = &'g Members> {
        self.pick(
            |keyword| if let Keyword::Members(members) = keyword { Some(&**members) } else { None },
        )
    }

    pub fn description(&self) -> &'g str {
        self.nodes
            .iter()
            .map(|node| node.description.as_str())
            .find(|text| !text.is_empty())
            .unwrap_or_default()
    }

    pub fn size(&self, measure: Measure) -> RangeInclusive<usize> {
        self.keywords.iter().fold(0..=usize::MAX, |range, keyword| match keyword {
            Keyword::AtLeast(of, limit) if *of == measure => {
                *limit.max(range.start())..=*range.end()
            }
            Keyword::AtMost(of, limit) if *of == measure => {
                *range.start()..=*limit.min(range.end())
            }
            _ => range,
        })
    }

    pub fn required(&self) -> impl Iterator<Item = &'g String> {
        self.pick(|keyword| if let Keyword::Required(names) = keyword { Some(names) } else { None })
            .flatten()
    }

    /// The names under `properties`, each once.
    pub fn declared(&self, work: &mut Work) -> Vec<&'g str> {
        let mut seen = HashSet::new();
        let names =
            self.members().flat_map(|members| &members.named).map(|(name, _)| name.as_str());
        names
            .take_while(|name| work.spend(8 + name.len() / 4))
            .filter(|name| seen.insert(*name))
            .collect()
    }

    /// The subschemas for the member of this name.
    pub fn member(&self, name: &str, work: &mut Work) -> Vec<Id> {
        work.spend(self.keywords.len() + name.len());
        let mut found = Vec::new();
        for members in self.members() {
            work.spend(4 * members.patterned.len());
            let before = found.len();
            found.extend(members.get(name));
            let matching = members
                .patterned
                .iter()
                .filter(|(pattern, _)| pattern.finds(name, work) == Some(true));
            found.extend(matching.map(|(_, id)| id));
            found.extend(members.rest.filter(|_| found.len() == before));
        }
        if found.is_empty() {
            found.extend(self.pick(|keyword| {
                if let Keyword::UnevaluatedProperties(id) = keyword { Some(id) } else { None }
            }));
        }
        found
    }

    /// The subschemas for the item at this position.
    pub fn item(&self, position: usize, work: &mut Work) -> Vec<Id> {
        work.spend(self.keywords.len());
        let mut found: Vec<Id> = self
            .pick(
                |keyword| {
                    if let Keyword::Items(items) = keyword { items.get(position) } else { None }
                },
            )
            .collect();
        if found.is_empty() {
            found.extend(self.pick(|keyword| {
                if let Keyword::UnevaluatedItems(id) = keyword { Some(id) } else { None }
            }));
        }
        found
    }

    /// The length of the tuple that an array starts with.
    pub fn prefix_length(&self) -> usize {
        self.pick(
            |keyword| {
                if let Keyword::Items(items) = keyword { Some(items.prefix.len()) } else { None }
            },
        )
        .max()
        .unwrap_or(0)
    }
}
