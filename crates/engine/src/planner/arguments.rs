//! What a tool is called with.

use serde_json::Value;

use super::CallPlanner;
use crate::scratch_dir::ScratchDir;

pub const NO_ARGUMENTS: &str = "no arguments could be generated";
pub const EXAMPLE_HELP: &str = "Put arguments that work under tools.examples in mcpassay.yaml.";

pub struct Arguments {
    /// One for each call. There is at least one.
    pub cases: Vec<Value>,
    /// Whether they are the user's examples, which are expected to work.
    pub is_from_user: bool,
}

impl Arguments {
    pub fn into_first(self) -> Value {
        self.cases.into_iter().next().unwrap_or_default()
    }
}

impl CallPlanner {
    /// The user's own arguments for a tool, from `tools.examples`.
    pub fn examples_of(&self, name: &str) -> &[Value] {
        self.examples.get(name).map_or(&[], Vec::as_slice)
    }

    /// The user's examples that `is_usable` accepts, or else arguments generated from the definition.
    /// An error says why none could be generated.
    pub fn arguments(
        &self,
        name: &str,
        definition: &Value,
        scratch_dir: &ScratchDir,
        is_usable: impl Fn(&Value) -> bool,
    ) -> Result<Arguments, String> {
        let cases: Vec<_> =
            self.examples_of(name).iter().filter(|it| is_usable(it)).cloned().collect();
        if !cases.is_empty() {
            return Ok(Arguments { cases, is_from_user: true });
        }
        let generated = scratch_dir.arguments_for(name, &definition["inputSchema"])?;
        Ok(Arguments { cases: vec![generated.value], is_from_user: false })
    }
}
