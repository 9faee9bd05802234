//! A schema as a union of variants, each with no union or reference left at its top.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::rc::Rc;

use serde_json::{Number, Value};

use super::walker::{Set, Side, Walker};
use crate::generate::Shape;
use crate::graph::{Bound, Id, Keyword, Measure, Members};
use crate::json::{self, Types};

/// For unions that multiply each other. One union may be as wide as it is written.
const MAX_COMBINATIONS: usize = 512;
const MAX_VARIANTS: usize = 8192;
const MAX_NESTING: usize = 64;

/// None if there are too many.
pub type Variants<'g> = Option<Rc<[Rc<Variant<'g>>]>>;

#[derive(Clone)]
pub struct Variant<'g> {
    pub side: Side,
    pub types: Types,
    /// The branches that were taken, after the subschemas that were expanded.
    pub ids: Vec<Id>,
    pub keywords: Vec<&'g Keyword>,
    pub conditions: Vec<Condition<'g>>,
    pub layers: Vec<Layer<'g>>,
    /// From `unevaluatedItems`: a position, and the subschema for every item from there on.
    pub tails: Vec<(usize, Id)>,
    /// The one value that it is narrowed to.
    pub only: Option<Value>,
    /// The one value that a member is narrowed to.
    pub pinned: Option<(&'g str, Value)>,
    /// Whether a subschema outside this variant may evaluate members or items too.
    is_ambiguous: bool,
}

/// A keyword that is not taken apart. For `oneOf`, that no other branch than this one fits.
#[derive(Clone, Copy)]
pub struct Condition<'g> {
    pub owner: Id,
    pub keyword: &'g Keyword,
    pub branch: usize,
}

/// Members that are named or patterned, and the subschema for all others.
#[derive(Clone)]
pub struct Layer<'g> {
    pub members: Vec<&'g Members>,
    pub rest: Option<Id>,
}

impl<'g> Variant<'g> {
    fn anything(side: Side) -> Self {
        Self {
            side,
            types: Types::ANY,
            ids: Vec::new(),
            keywords: Vec::new(),
            conditions: Vec::new(),
            layers: Vec::new(),
            tails: Vec::new(),
            only: None,
            pinned: None,
            is_ambiguous: false,
        }
    }

    fn weight(&self) -> usize {
        let layers: usize = self.layers.iter().map(|layer| 4 + layer.members.len()).sum();
        64 + 8 * (self.ids.len() + self.keywords.len() + self.conditions.len() + layers)
    }

    /// A subschema that both reach is kept once, or a diamond of references would double at each step.
    fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.types = self.types.and(other.types);
        both.is_ambiguous |= other.is_ambiguous;
        unite(&mut both.ids, &other.ids, |id| *id);
        unite(&mut both.tails, &other.tails, |tail| *tail);
        unite(&mut both.keywords, &other.keywords, |keyword| std::ptr::from_ref(*keyword));
        unite(&mut both.conditions, &other.conditions, |it| {
            (std::ptr::from_ref(it.keyword), it.branch)
        });
        unite(&mut both.layers, &other.layers, |layer| {
            (layer.rest, Vec::from_iter(layer.members.iter().map(|it| std::ptr::from_ref(*it))))
        });
        both
    }

    fn add(&mut self, owner: Id, keyword: &'g Keyword) {
        let condition = Condition { owner, keyword, branch: 0 };
        let has_own = |wanted: fn(&Keyword) -> bool| self.keywords.iter().any(|it| wanted(it));
        match keyword {
            Keyword::Never => self.types = Types::NONE,
            Keyword::Type(types) => return self.types = self.types.and(*types),
            Keyword::Choices(choices) => {
                let listed = choices.values.iter().map(Types::of).fold(Types::NONE, Types::or);
                self.types = self.types.and(listed);
            }
            Keyword::Members(members) => {
                self.layers.push(Layer { members: vec![members], rest: members.rest });
            }
            Keyword::If(..) | Keyword::DependentSchema(..) | Keyword::Unknowable(_) => {
                self.is_ambiguous = true;
                self.conditions.push(condition);
            }
            Keyword::Not(_) => self.conditions.push(condition),
            Keyword::UnevaluatedProperties(_) | Keyword::UnevaluatedItems(_)
                if self.is_ambiguous || has_own(|it| matches!(it, Keyword::Contains(_))) =>
            {
                self.conditions.push(condition);
            }
            Keyword::UnevaluatedProperties(rest)
                if self.layers.iter().all(|it| it.rest.is_none()) =>
            {
                let members = self.layers.iter().flat_map(|it| &it.members).copied().collect();
                self.layers.push(Layer { members, rest: Some(*rest) });
            }
            Keyword::UnevaluatedItems(rest) => {
                let has_rest = has_own(|it| matches!(it, Keyword::Items(it) if it.rest.is_some()));
                if !has_rest && self.tails.is_empty() {
                    self.tails.push((self.shape().prefix_length(), *rest));
                }
            }
            _ => {}
        }
        self.keywords.push(keyword);
    }

    /// As the generator takes it, without the defaults and examples that it would reach for first.
    pub fn shape(&self) -> Shape<'g> {
        Shape {
            nodes: Vec::new(),
            keywords: self.keywords.clone(),
            chosen: Vec::new(),
            combinations: 1,
        }
    }

    pub fn pick<T>(&self, wanted: impl Fn(&'g Keyword) -> Option<T>) -> Vec<T> {
        self.keywords.iter().filter_map(|keyword| wanted(keyword)).collect()
    }

    pub fn bounds(&self) -> Vec<&'g Bound> {
        self.pick(|it| if let Keyword::Bound(bound) = it { Some(bound) } else { None })
    }

    pub fn steps(&self) -> Vec<&'g Number> {
        self.pick(|it| if let Keyword::MultipleOf(step) = it { Some(step) } else { None })
    }

    pub fn formats(&self) -> Vec<&'g str> {
        self.shape().formats().collect()
    }

    pub fn required(&self) -> HashSet<&'g str> {
        self.shape().required().map(String::as_str).collect()
    }

    pub fn size(&self, measure: Measure) -> RangeInclusive<usize> {
        self.shape().size(measure)
    }

    /// The steps that it takes to read through its keywords.
    pub fn bulk(&self) -> usize {
        let size = |keyword: &&Keyword| match keyword {
            Keyword::Required(names) | Keyword::DependentRequired(_, names) => {
                names.iter().map(|name| 8 + name.len() / 4).sum()
            }
            Keyword::Members(members) => members.named.len() + members.patterned.len(),
            _ => 0,
        };
        64 + 16 * self.keywords.len() + self.keywords.iter().map(size).sum::<usize>()
    }

    pub fn with_pin(&self, pinned: Option<(&'g str, Value)>) -> Self {
        Self { pinned, ..self.clone() }
    }

    pub fn is_anything(&self) -> bool {
        self.types == Types::ANY && self.keywords.is_empty() && self.conditions.is_empty()
    }
}

fn unite<T: Clone, K: Eq + std::hash::Hash>(
    ours: &mut Vec<T>,
    theirs: &[T],
    key: impl Fn(&T) -> K,
) {
    if !theirs.is_empty() {
        let known: HashSet<_> = ours.iter().map(&key).collect();
        ours.extend(theirs.iter().filter(|it| !known.contains(&key(it))).cloned());
    }
}

impl<'g> Walker<'g> {
    /// A list that has all a variant's values of one kind, if there is a short or a written one.
    pub fn listed(&mut self, variant: &Variant, kind: Types) -> Option<Vec<Value>> {
        let plain = [Value::Null, false.into(), true.into()];
        let values = match (&variant.only, variant.shape().choices()) {
            (Some(only), _) => std::slice::from_ref(only),
            (None, Some(choices)) => choices,
            _ if kind == Types::NULL || kind == Types::BOOLEAN => &plain,
            _ => return None,
        };
        let values = values.iter().take_while(|value| self.work.spend(json::weight(value) / 4));
        Some(values.filter(|value| kind.meets(Types::of(value))).cloned().collect())
    }

    pub fn variants(&mut self, set: &Set) -> Variants<'g> {
        self.work.spend(16 + set.ids.len());
        if let Some(known) = self.expanded.get(set) {
            return known.clone();
        }
        let types = set.only.as_ref().map_or(set.types, |only| set.types.and(Types::of(only)));
        let (ids, only) = (set.ids.clone(), set.only.clone());
        let start = vec![Variant { types, ids, only, ..Variant::anything(set.side) }];
        let variants: Variants = set
            .ids
            .iter()
            .try_fold(start, |so_far, id| {
                let more = self.expand(set.side, *id, 0)?;
                self.product(&so_far, &more)
            })
            .map(|all| all.into_iter().map(Rc::new).collect());
        self.expanded.insert(set.clone(), variants.clone());
        variants
    }

    fn product(&mut self, left: &[Variant<'g>], right: &[Variant<'g>]) -> Option<Vec<Variant<'g>>> {
        let most = MAX_COMBINATIONS.max(left.len()).max(right.len());
        let mut all = Vec::new();
        for (left, right) in left.iter().flat_map(|left| right.iter().map(move |it| (left, it))) {
            if left.types.meets(right.types) {
                all.push(left.and(right));
            }
            if !self.work.spend(left.weight() + right.weight()) || all.len() > most {
                return None;
            }
        }
        Some(all)
    }

    fn expand(&mut self, side: Side, id: Id, nesting: usize) -> Option<Rc<[Variant<'g>]>> {
        let id = self.schema(side).resolve(id);
        if let Some(known) = self.expanded_nodes.get(&(side, id)) {
            return known.clone();
        }
        let variants = (nesting < MAX_NESTING).then(|| self.expand_anew(side, id, nesting + 1));
        let variants = variants.flatten().map(Rc::from);
        self.expanded_nodes.insert((side, id), variants.clone());
        variants
    }

    fn expand_anew(&mut self, side: Side, id: Id, nesting: usize) -> Option<Vec<Variant<'g>>> {
        let mut all = vec![Variant::anything(side)];
        for keyword in &self.schema(side).graph.nodes[id].keywords {
            let choices = if let Keyword::Choices(it) = keyword { it.values.len() } else { 0 };
            self.work.spend((16 + choices) * (1 + all.len())).then_some(())?;
            match keyword {
                Keyword::Ref(_) | Keyword::AllOf(_) => {
                    let mut parts = Vec::new();
                    keyword.beside(&mut parts);
                    for part in parts {
                        let more = self.expand(side, part, nesting)?;
                        all = self.product(&all, &more)?;
                    }
                }
                Keyword::AnyOf(branches) | Keyword::OneOf(branches) => {
                    let more = self.union(side, id, keyword, branches, nesting)?;
                    all = self.product(&all, &more)?;
                }
                Keyword::Not(forbidden)
                    if let Some(types) = self.mere_types(side, *forbidden, nesting) =>
                {
                    all.iter_mut().for_each(|it| it.types = it.types.without(types));
                }
                _ => all.iter_mut().for_each(|variant| variant.add(id, keyword)),
            }
        }
        all.retain(|variant| variant.types != Types::NONE);
        Some(all)
    }

    /// The types that a subschema admits, if it asks nothing else.
    fn mere_types(&mut self, side: Side, id: Id, nesting: usize) -> Option<Types> {
        self.expand(side, id, nesting)?.iter().try_fold(Types::NONE, |types, it| {
            (it.keywords.is_empty() && it.conditions.is_empty()).then(|| types.or(it.types))
        })
    }

    fn union(
        &mut self,
        side: Side,
        owner: Id,
        keyword: &'g Keyword,
        branches: &[Id],
        nesting: usize,
    ) -> Option<Vec<Variant<'g>>> {
        let is_exclusive = matches!(keyword, Keyword::OneOf(_));
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for (branch, id) in branches.iter().enumerate() {
            if !seen.insert(self.schema(side).resolve(*id)) {
                continue;
            }
            for variant in self.expand(side, *id, nesting)?.iter() {
                (self.work.spend(variant.weight()) && all.len() < MAX_VARIANTS).then_some(())?;
                let mut variant = variant.clone();
                variant.ids.push(*id);
                if is_exclusive && branches.len() > 1 {
                    variant.conditions.push(Condition { owner, keyword, branch });
                }
                all.push(variant);
            }
        }
        let containers = all.iter().filter(|it| it.types.meets(Types::OBJECT.or(Types::ARRAY)));
        if !is_exclusive && containers.count() > 1 {
            all.iter_mut().for_each(|variant| variant.is_ambiguous = true);
        }
        Some(all)
    }
}
