//! The text that stands for a value that a scenario saves later.
//!
//! It lies between Unicode noncharacters, so it passes through the expansion of variables like any other value.

use serde_json::Value;

pub const OPEN: &str = "\u{FDD0}\u{FDE0}";
pub const DEFAULT: &str = "\u{FDD1}\u{FDE1}";
pub const CLOSE: &str = "\u{FDD2}\u{FDE2}";

/// The text that stands for a saved value, or for `default` as long as there is none.
pub fn placeholder(name: &str, default: Option<&Value>) -> String {
    let default = default.map(|default| format!("{DEFAULT}{default}")).unwrap_or_default();
    format!("{OPEN}{name}{default}{CLOSE}")
}
