//! The walk: every twist at every place, the shallow places first.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use serde_json::Value;

use super::Draft;
use super::mutation::{self, Mutation, Target};
use crate::generate::{Branches, Generator, Shape, ValueContext};
use crate::graph::{Id, ROOT};
use crate::json::{self, below};
use crate::work::Work;

const MAX_COMBINATIONS: usize = 64;
/// How often the same subschemas are walked, when they are shared or recursive.
const MAX_VISITS: usize = 2;
/// For all the documents that the walk ever queues, in bytes.
const MEMORY: usize = 32 << 20;

/// A place in a document, and one way of deciding the unions there.
#[derive(Clone, Debug)]
struct Place {
    document: Arc<Value>,
    pointer: String,
    nodes: Vec<Id>,
    name: String,
    combination: usize,
}

impl Place {
    fn slot(&self) -> ValueContext<'_> {
        ValueContext { nodes: &self.nodes, name: &self.name }
    }

    fn shape<'g>(&self, generator: &mut Generator<'g>) -> Shape<'g> {
        let branches = Branches::Nth { combination: self.combination, avoid: &[] };
        Shape::new(generator.graph, &self.nodes, branches, &mut generator.work)
    }
}

#[derive(Debug)]
pub(super) struct Walk {
    places: VecDeque<Place>,
    current: Option<(Place, std::vec::IntoIter<Mutation>)>,
    visits: HashMap<Vec<Id>, usize>,
    given: HashSet<u64>,
    memory: Work,
}

impl Walk {
    pub fn new(base: &Value) -> Self {
        let document = Arc::new(base.clone());
        let root = Place {
            document,
            pointer: String::new(),
            nodes: vec![ROOT],
            name: String::new(),
            combination: 0,
        };
        let first = vec![Mutation::Keep("is as plain as can be".to_owned())];
        Self {
            current: Some((root.clone(), first.into_iter())),
            places: VecDeque::from([root]),
            visits: HashMap::new(),
            given: HashSet::new(),
            memory: Work::new(MEMORY),
        }
    }

    pub fn is_over(&self) -> bool {
        self.current.is_none() && self.places.is_empty()
    }

    pub fn abandon(&mut self) {
        (self.current, self.places) = (None, VecDeque::new());
    }

    /// True only the first time that it is asked about a value.
    pub fn is_new(&mut self, value: &Value) -> bool {
        self.given.insert(json::fingerprint(value, &mut Work::new(0)))
    }

    /// Moves on a little, which may or may not give a draft.
    pub fn step(&mut self, generator: &mut Generator) -> Option<Draft> {
        let Some((place, mut mutations)) = self.current.take() else {
            self.current = self.places.pop_front().and_then(|place| self.arrive(place, generator));
            return None;
        };
        let (mutation, shape) = (mutations.next()?, place.shape(generator));
        let target = Target {
            document: &place.document,
            pointer: &place.pointer,
            slot: place.slot(),
            shape: &shape,
        };
        let draft = target.apply(&mutation, generator);
        let adds_a_part = match mutation {
            Mutation::Items(size) => size == shape.prefix_length() + 1,
            _ => matches!(mutation, Mutation::With(_) | Mutation::Extra),
        };
        if let Some(draft) = draft.as_ref().filter(|_| adds_a_part)
            && self.memory.spend(json::weight(&draft.value))
        {
            let grown = Place { document: Arc::new(draft.value.clone()), ..place.clone() };
            self.queue_parts(&grown, &shape, Some(&place.document), generator);
        }
        self.current = Some((place, mutations));
        draft
    }

    fn arrive(
        &mut self,
        mut place: Place,
        generator: &mut Generator,
    ) -> Option<(Place, std::vec::IntoIter<Mutation>)> {
        let shape = place.shape(generator);
        let mut mutations = Vec::new();
        let is_set = shape.combinations == 1 && place.combination == 0;
        // A later branch may hold fewer unions than an earlier one, so look on as far as any of them reaches.
        let reach = shape.combinations.min(MAX_COMBINATIONS);
        let queued = self
            .places
            .iter()
            .take_while(|next| next.pointer == place.pointer && next.combination > 0)
            .count();
        for (at, combination) in (place.combination + 1..reach).enumerate().skip(queued) {
            self.places.insert(at, Place { combination, ..place.clone() });
        }
        if !is_set || place.document.pointer(&place.pointer)?.is_null() {
            let value = generator.value_shaped(place.slot(), &shape)?;
            place.document = Arc::new(json::replaced(&place.document, &place.pointer, value)?);
            self.memory.spend(json::weight(&place.document)).then_some(())?;
            mutations.push(Mutation::Keep(format!("takes alternative {}", place.combination + 1)));
        }
        mutations.extend(mutation::all(&shape, place.document.pointer(&place.pointer)?, generator));
        self.queue_parts(&place, &shape, None, generator);
        Some((place, mutations.into_iter()))
    }

    /// Queues the members or items at a place, apart from those that the `earlier` document had too.
    fn queue_parts(
        &mut self,
        place: &Place,
        shape: &Shape,
        earlier: Option<&Value>,
        generator: &mut Generator,
    ) {
        let Some(value) = place.document.pointer(&place.pointer) else { return };
        let telling = if value.is_array() { shape.prefix_length() + 1 } else { usize::MAX };
        for (at, (step, _)) in json::parts(value).enumerate().take(telling) {
            let pointer = below(&place.pointer, &step);
            if earlier.is_some_and(|earlier| earlier.pointer(&pointer).is_some()) {
                continue;
            }
            let (nodes, name) = match value {
                Value::Array(_) => (shape.item(at, &mut generator.work), place.name.clone()),
                _ => (shape.member(&step, &mut generator.work), step),
            };
            let is_forbidden =
                Shape::new(generator.graph, &nodes, Branches::All, &mut generator.work)
                    .is_impossible();
            if nodes.is_empty()
                || is_forbidden
                || !self.memory.spend(256 + pointer.len() + name.len() + 16 * nodes.len())
            {
                continue;
            }
            let visits = self.visits.entry(nodes.clone()).or_default();
            *visits += 1;
            if *visits <= MAX_VISITS {
                self.places.push_back(Place {
                    document: Arc::clone(&place.document),
                    pointer,
                    nodes,
                    name,
                    combination: 0,
                });
            }
        }
    }
}
