//! Random cases: a value generated to fit, and half the time a twist somewhere in it.

use serde_json::Value;

use super::Draft;
use super::mutation::{self, Mutation, Target};
use crate::generate::{Branches, Generator, Shape, ValueContext, WHOLE};
use crate::json::{self, below};

pub(super) fn draft(generator: &mut Generator, base: &Value) -> Option<Draft> {
    // The base stands in where chance rarely hits a valid value, and may be one that the tool is known to accept.
    let fresh = (generator.rng.u8(..8) > 0)
        .then(|| generator.varying(true, |generator| generator.value(WHOLE)))
        .flatten();
    match fresh {
        Some(value) if generator.rng.bool() => {
            Some(Draft { value, pointer: String::new(), remark: "is random".to_owned() })
        }
        fresh => twist_somewhere(generator, fresh.as_ref().unwrap_or(base)),
    }
}

fn twist_somewhere(generator: &mut Generator, document: &Value) -> Option<Draft> {
    let (mut pointer, mut nodes, mut name, mut current) =
        (String::new(), WHOLE.nodes.to_vec(), String::new(), document);
    loop {
        let shape = shape_of(generator, ValueContext { nodes: &nodes, name: &name }, current);
        let parts = current
            .as_array()
            .map(Vec::len)
            .or(current.as_object().map(|members| members.len()))
            .unwrap_or(0);
        if parts == 0 || generator.rng.u8(..4) == 0 {
            let mut mutations = mutation::all(&shape, current, generator);
            mutations.push(Mutation::RandomText);
            let mutation = &mutations[generator.rng.usize(..mutations.len())];
            let target = Target {
                document,
                pointer: &pointer,
                slot: ValueContext { nodes: &nodes, name: &name },
                shape: &shape,
            };
            return target.apply(mutation, generator);
        }
        let at = generator.rng.usize(..parts);
        let (step, part) = json::parts(current).nth(at)?;
        pointer = below(&pointer, &step);
        (nodes, name) = match current {
            Value::Array(_) => (shape.item(at, &mut generator.work), name),
            _ => (shape.member(&step, &mut generator.work), step),
        };
        current = part;
    }
}

/// The shape whose branches the value takes, or failing that the last one tried.
fn shape_of<'g>(generator: &mut Generator<'g>, slot: ValueContext, value: &Value) -> Shape<'g> {
    let mut combination = 0;
    loop {
        let shape = Shape::new(
            generator.graph,
            slot.nodes,
            Branches::Nth { combination, avoid: &[] },
            &mut generator.work,
        );
        combination += 1;
        if combination >= shape.combinations.min(32)
            || generator.fits(ValueContext { nodes: &shape.chosen, ..slot }, value)
        {
            return shape;
        }
    }
}
