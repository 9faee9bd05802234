//! Stand-ins for the secrets in what the page may send back, such as a resource's URI or a choice.

use std::cell::RefCell;

use mcpassay_model::{MASK, Redactor};
use serde_json::Value;

/// The secrets that the page has been shown a stand-in for. Each is numbered by its place.
#[derive(Default)]
pub struct Aliases(RefCell<Vec<String>>);

impl Aliases {
    pub fn hide(&self, redactor: &Redactor, mut value: Value) -> Value {
        let mut secrets = self.0.borrow_mut();
        redactor.replace_json(&mut value, &mut |secret| {
            alias(secrets.iter().position(|known| known == secret).unwrap_or_else(|| {
                secrets.push(secret.to_owned());
                secrets.len() - 1
            }))
        });
        value
    }

    pub fn restore(&self, text: &str) -> String {
        self.replace(text, str::to_owned)
    }

    /// Keeps the rest of the JSON as it is spelled.
    pub fn restore_json(&self, json: &str) -> String {
        self.replace(json, |secret| {
            let quoted = Value::from(secret).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        })
    }

    fn replace(&self, text: &str, spell: impl Fn(&str) -> String) -> String {
        let restore = |text: String, (index, secret): (usize, &String)| {
            text.replace(&alias(index), &spell(secret))
        };
        self.0.borrow().iter().enumerate().fold(text.to_owned(), restore)
    }
}

fn alias(index: usize) -> String {
    format!("{MASK}{}{MASK}", index + 1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_the_page_sends_back_is_what_the_server_offered() {
        let (mut redactor, aliases) = (Redactor::default(), Aliases::default());
        redactor.learn("first\"key-1");
        redactor.learn("second-key-2");
        let offered =
            json!({"enum": ["first\"key-1", "second-key-2"], "uri": "db://a:second-key-2@h"});
        let shown = aliases.hide(&redactor, offered.clone());
        assert!(!shown.to_string().contains("key-"), "{shown}");
        assert_eq!(aliases.restore_json(&shown.to_string()), offered.to_string());
        assert_eq!(aliases.restore(shown["uri"].as_str().unwrap()), offered["uri"]);
    }
}
