//! How much a server may send before we stop listening.

use crate::text::{nearest, quote};

const MIB: usize = 1 << 20;

/// Each default lies well above real use, and keeps a hostile server under 300 MiB of our memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes in one message, line, event or body.
    pub message_size: usize,
    /// Levels of nesting in one message.
    pub depth: usize,
    /// Pages of one list.
    pub pages: usize,
    /// Entries of one list, over all its pages.
    pub items: usize,
    /// Messages and stray lines that nobody asked for, between two replies.
    pub notifications: usize,
    /// `input_required` rounds in one request.
    pub rounds: usize,
    /// Subschemas in one schema, once its references are expanded.
    pub schema_size: usize,
    /// Resources that are read, and prompts that are fetched, in one revision.
    pub reads: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_size: 64 * MIB,
            depth: 256,
            pages: 10_000,
            items: 100_000,
            notifications: 100_000,
            rounds: 20,
            schema_size: 100_000,
            reads: 200,
        }
    }
}

impl Limits {
    /// Room for a thread to recurse over the deepest message that `--limit depth` allows. Untouched
    /// stack costs no memory.
    pub const STACK_SIZE: usize = 64 << 20;

    pub const NAMES: [&str; 8] = [
        "message_size",
        "depth",
        "pages",
        "items",
        "notifications",
        "rounds",
        "schema_size",
        "reads",
    ];

    /// Recursion over a message has to fit the stack.
    pub const MAX_DEPTH: usize = 4096;

    /// Sets a limit from its name and a value such as `5000` or `128MiB`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let name = name.replace('-', "_");
        let slot = match name.as_str() {
            "message_size" => &mut self.message_size,
            "depth" => &mut self.depth,
            "pages" => &mut self.pages,
            "items" => &mut self.items,
            "notifications" => &mut self.notifications,
            "rounds" => &mut self.rounds,
            "schema_size" => &mut self.schema_size,
            "reads" => &mut self.reads,
            _ => {
                let advice = match nearest(&name, Self::NAMES) {
                    Some(near) => format!("did you mean {near}?"),
                    None => format!("the limits are {}", Self::NAMES.join(", ")),
                };
                return Err(format!("there is no limit named {}; {advice}", quote(&name)));
            }
        };
        let amount = amount(value).filter(|amount| *amount > 0).ok_or_else(|| {
            format!(
                "{name} must be a positive number, such as 5000 or 128MiB, not {}",
                quote(value)
            )
        })?;
        if name == "depth" && amount > Self::MAX_DEPTH {
            return Err(format!("depth can be at most {}", Self::MAX_DEPTH));
        }
        *slot = amount;
        Ok(())
    }

    /// The memory that one parsed message, or all of a server's lists, may take.
    pub fn parsed_size(&self) -> usize {
        (self.message_size.max(Self::default().message_size) / 2).saturating_mul(3)
    }
}

fn amount(text: &str) -> Option<usize> {
    let text = text.trim().replace('_', "").to_lowercase();
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let unit = match text[digits..].trim() {
        "" | "b" => 1,
        "kb" => 1000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "kib" => 1 << 10,
        "mib" => MIB,
        "gib" => 1 << 30,
        _ => return None,
    };
    text[..digits].parse::<usize>().ok()?.checked_mul(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_counts_and_sizes_and_names_what_is_wrong() {
        let mut limits = Limits::default();
        limits.set("message-size", "128 MiB").unwrap();
        limits.set("pages", "20_000").unwrap();
        assert_eq!((limits.message_size, limits.pages), (128 * MIB, 20_000));
        assert!(limits.set("page", "1").unwrap_err().contains("did you mean pages?"));
        assert!(limits.set("pages", "-1").unwrap_err().contains("positive number"));
        assert!(limits.set("depth", "5000").unwrap_err().contains("at most 4096"));
    }
}
