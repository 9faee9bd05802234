//! What a watcher remembers by id or token, bounded against a flood.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};

use serde_json::Value;

const MAX_REMEMBERED: usize = 1024;

/// The latest entries. Keys match by value and type, and only their hashes are kept.
pub struct Recent<T> {
    entries: HashMap<u64, T>,
    order: VecDeque<u64>,
    hasher: RandomState,
    has_forgotten: bool,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            order: VecDeque::new(),
            hasher: RandomState::new(),
            has_forgotten: false,
        }
    }
}

impl<T> Recent<T> {
    pub fn insert(&mut self, key: &Value, entry: T) -> Option<T> {
        let key = self.hash(key);
        let earlier = self.entries.insert(key, entry);
        if earlier.is_none() {
            self.order.push_back(key);
        }
        if self.order.len() > MAX_REMEMBERED {
            self.order.pop_front().and_then(|oldest| self.entries.remove(&oldest));
            self.has_forgotten = true;
        }
        earlier
    }

    pub fn get_mut(&mut self, key: &Value) -> Option<&mut T> {
        self.entries.get_mut(&self.hash(key))
    }

    /// False only if the key was surely never inserted.
    pub fn may_have_held(&self, key: &Value) -> bool {
        self.has_forgotten || self.entries.contains_key(&self.hash(key))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.entries.values()
    }

    /// Runtimes with one number type may write `7` as `7.0`.
    pub fn hash(&self, key: &Value) -> u64 {
        let spelling = key.to_string();
        self.hasher.hash_one(spelling.strip_suffix(".0").unwrap_or(&spelling))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_match_by_value_and_type() {
        let mut recent = Recent::default();
        recent.insert(&json!(7), ());
        assert!(recent.may_have_held(&json!(7.0)));
        assert!(!recent.may_have_held(&json!("7")));
    }

    #[test]
    fn a_flood_is_forgotten_and_leaves_doubt() {
        let mut recent = Recent::default();
        (0..MAX_REMEMBERED * 3).for_each(|key| _ = recent.insert(&json!(key), ()));
        assert_eq!(recent.values().count(), MAX_REMEMBERED);
        assert!(recent.get_mut(&json!(0)).is_none());
        assert!(recent.may_have_held(&json!(0)));
    }
}
