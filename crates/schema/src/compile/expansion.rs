//! What references do to a schema: cycles that consume no input, and bombs.

use super::Compiler;
use crate::graph::{Graph, Id, Keyword, ROOT};
use crate::problem::{Defect, show};

impl Compiler<'_> {
    pub(super) fn check_expansion(&mut self) {
        let is_reference =
            |keyword: &Keyword| matches!(keyword, Keyword::Ref(_) | Keyword::DynamicRef(..));
        if !self.graph.nodes.iter().any(|node| node.keywords.iter().any(is_reference)) {
            return;
        }
        // A dynamic reference may well lead elsewhere than to its first target, so it proves no cycle.
        let in_place = expand(&edges(&self.graph, |keyword, found| {
            if !matches!(keyword, Keyword::DynamicRef(..)) {
                keyword.beside(found);
            }
        }));
        let whole = expand(&edges(&self.graph, |keyword, found| {
            keyword.beside(found);
            keyword.within(found);
        }));
        let largest = in_place.sizes.iter().copied().fold(whole.sizes[ROOT], usize::max);
        if largest > self.bounds.max_subschemas {
            self.defects.truncate(crate::problem::MAX_PROBLEMS - 1);
            let limit = self.bounds.max_subschemas;
            let complaint =
                format!("has more than {limit} subschemas once its references are expanded");
            self.report(Defect::TooLarge, ROOT, "", "$ref", &complaint);
        }
        for cycle in in_place.cycles {
            let references =
                cycle.iter().filter_map(|&id| Some((id, self.sites[id].value.get("$ref")?)));
            if let Some((id, target)) = references.min_by_key(|(id, _)| *id) {
                let complaint = format!(
                    "points to {}, which leads back here without ever looking inside the value",
                    show(target)
                );
                self.report(Defect::EndlessRef, id, "/$ref", "$ref", &complaint);
            }
        }
    }
}

fn edges(graph: &Graph, add: impl Fn(&Keyword, &mut Vec<Id>)) -> Vec<Vec<Id>> {
    let mut edges = vec![Vec::new(); graph.nodes.len()];
    for (node, found) in graph.nodes.iter().zip(&mut edges) {
        node.keywords.iter().for_each(|keyword| add(keyword, found));
    }
    edges
}

struct Expansion {
    /// For each node, how many it stands for. Zero until its component is complete.
    sizes: Vec<usize>,
    cycles: Vec<Vec<Id>>,
}

/// Tarjan's strongly connected components, on a stack of our own because a chain of references can be long.
fn expand(edges: &[Vec<Id>]) -> Expansion {
    let mut expansion = Expansion { sizes: vec![0; edges.len()], cycles: Vec::new() };
    // A node's position in `open`, counted from 1, and the lowest position that it reaches.
    let (mut position, mut lowest) = (vec![0; edges.len()], vec![0; edges.len()]);
    let (mut open, mut path) = (Vec::new(), Vec::new());
    for start in 0..edges.len() {
        if position[start] == 0 {
            path.push((start, 0));
        }
        while let Some((id, next_edge)) = path.pop() {
            if position[id] == 0 {
                open.push(id);
                (position[id], lowest[id]) = (open.len(), open.len());
            }
            match edges[id].get(next_edge) {
                Some(&target) if position[target] == 0 => {
                    path.extend([(id, next_edge), (target, 0)])
                }
                Some(&target) => {
                    if expansion.sizes[target] == 0 {
                        lowest[id] = lowest[id].min(lowest[target]);
                    }
                    path.push((id, next_edge + 1));
                }
                None if lowest[id] == position[id] => {
                    expansion.complete(open.split_off(position[id] - 1), edges)
                }
                None => {}
            }
        }
    }
    expansion
}

impl Expansion {
    fn complete(&mut self, component: Vec<Id>, edges: &[Vec<Id>]) {
        let reached =
            || component.iter().flat_map(|&id| &edges[id]).map(|&target| self.sizes[target]);
        let size = reached().fold(component.len(), usize::saturating_add);
        let is_cycle = reached().any(|size| size == 0);
        component.iter().for_each(|&id| self.sizes[id] = size);
        if is_cycle {
            self.cycles.push(component);
        }
    }
}
