//! The form in which a surface is stored: the same bytes for the same server, and easy to review.

use mcpassay_model::Surface;
use mcpassay_schema::compat::sort_sets;
use serde_json::Map;

use crate::prelude::*;

/// These open an entry, so that a reviewer sees whose lines have changed.
const LEADING: [&str; 6] = ["uri", "uriTemplate", "name", "title", "description", "annotations"];

/// Sorts all whose order means nothing, and drops what changes with a resource's content.
pub fn tidy(mut surface: Surface) -> Surface {
    for tool in &mut surface.tools {
        for key in ["inputSchema", "outputSchema"] {
            tool.get_mut(key).into_iter().for_each(sort_sets);
        }
    }
    for prompt in &mut surface.prompts {
        if let Some(Value::Array(arguments)) = prompt.get_mut("arguments") {
            arguments.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
        }
    }
    for resource in surface.resources.iter_mut().filter_map(Value::as_object_mut) {
        resource.remove("size");
        let annotations = resource.get_mut("annotations").and_then(Value::as_object_mut);
        if annotations.is_some_and(|it| it.remove("lastModified").is_some() && it.is_empty()) {
            resource.remove("annotations");
        }
    }
    let mut surface = surface.sorted();
    let Surface { tools, prompts, resources, resource_templates, .. } = &mut surface;
    [tools, prompts, resources, resource_templates].into_iter().flatten().for_each(lead);
    surface
}

fn lead(entry: &mut Value) {
    let Value::Object(members) = entry else { return };
    let mut ordered: Map<_, _> =
        LEADING.iter().filter_map(|key| members.shift_remove_entry(*key)).collect();
    ordered.append(members);
    *members = ordered;
}
