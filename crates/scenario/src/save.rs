//! Taking a value from a reply for later steps.

use mcpassay_model::text;
use serde_json::Value;

use super::compare::show;
use super::matchers::{Mismatch, MismatchKind};
use super::matching::as_number;
use super::place::Place;
use super::selector::{Selector, ValuePath};
use super::template::Saved;

#[derive(Clone, Debug)]
pub struct Save {
    pub name: String,
    pub selector: Selector,
    /// Saves the first group of this pattern in the selected string, or else the whole match.
    pub pattern: Option<regex::Regex>,
    pub is_number: bool,
    pub place: Place,
}

impl Save {
    pub(super) fn take_from(&self, view: &Value, saved: &Saved) -> Result<Value, Box<Mismatch>> {
        let root = ValuePath::root();
        let fail = |nature, wanted: &str, actual: String, hint| {
            let expected = format!("{wanted} to save as {}", self.name);
            let mismatch = Mismatch::new(&self.place, nature, expected, actual);
            Box::new(Mismatch { spot: self.selector.below(&root), hint, ..mismatch })
        };
        let matched = self.selector.select(view, &root, saved);
        let matched = matched
            .map_err(|why| fail(MismatchKind::Unfit, "a value", "none".into(), Some(why)))?;
        let mut value = match matched[..] {
            [(_, value)] => value.clone(),
            [] => {
                let hint = self.selector.nearest(view, &root, saved);
                return Err(fail(
                    MismatchKind::Absent,
                    "a value",
                    "nothing at this path".into(),
                    hint,
                ));
            }
            ref several => {
                let hint = "narrow the path to one value, or save the array that holds them";
                let actual = text::count(several.len(), "value");
                return Err(fail(
                    MismatchKind::Differs,
                    "one value",
                    actual,
                    Some(hint.to_owned()),
                ));
            }
        };
        if let Some(pattern) = &self.pattern {
            let groups = value.as_str().and_then(|text| pattern.captures(text));
            let found = groups.and_then(|groups| groups.get(groups.len().min(2) - 1));
            let wanted = format!("a match for /{pattern}/");
            value = found
                .ok_or_else(|| fail(MismatchKind::Absent, &wanted, show(&value), None))?
                .as_str()
                .into();
        }
        if self.is_number {
            let number = as_number(&value);
            value = number
                .ok_or_else(|| fail(MismatchKind::Differs, "a number", show(&value), None))?
                .into();
        }
        Ok(value)
    }
}
