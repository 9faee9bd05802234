//! The surface of a running server.

use mcpassay_model::Surface;
use mcpassay_wire::List;

use super::stored::tidy;
use crate::context::GateContext;
use crate::prelude::*;

/// Stands for our temporary folder, which has another name in each run.
const SANDBOX: &str = "mcpassay-sandbox";

impl GateContext<'_> {
    /// What the server listed, masked and in stored order. None if a list did not arrive whole.
    pub fn surface(&self) -> Option<Surface> {
        let has_stopped = self.run.store.entries().run_error.is_some();
        if has_stopped || self.listings.is_incomplete() {
            return None;
        }
        let listed = |list| self.listings.entries(list).iter().map(|it| self.steady(it)).collect();
        let mut surface = Surface {
            server: self.opening.server_info.clone(),
            revisions: vec![self.revision],
            capabilities: self.opening.capabilities.clone(),
            instructions: self.opening.instructions.clone(),
            tools: listed(List::Tools),
            prompts: listed(List::Prompts),
            resources: listed(List::Resources),
            resource_templates: listed(List::Templates),
            ..Surface::default()
        };
        surface.mask(&self.run.plan.redactor);
        Some(tidy(surface))
    }

    /// A copy that does not name this run's temporary folder.
    pub fn steady(&self, value: &Value) -> Value {
        let scratch_dir = &self.run.scratch_dir;
        let mut copy = value.clone();
        rename(&mut copy, &scratch_dir.harmless.folder.to_string_lossy(), &scratch_dir.name());
        copy
    }
}

fn rename(value: &mut Value, folder: &str, name: &str) {
    match value {
        Value::String(text) if text.contains(name) => {
            *text = text.replace(folder, &format!("/{SANDBOX}")).replace(name, SANDBOX);
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, folder, name)),
        Value::Object(members) => members.values_mut().for_each(|it| rename(it, folder, name)),
        _ => {}
    }
}
