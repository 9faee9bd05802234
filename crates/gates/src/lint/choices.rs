//! Finding a closed list of values in an argument's description.

const OPEN_ENDED: [&str; 9] =
    ["e.g", "eg.", "example", "such as", "like ", "etc", "...", "…", "separated"];
const LEAD_INS: [&str; 9] = [
    "one of",
    "either",
    "values are",
    "values:",
    "options are",
    "options:",
    "choices:",
    "must be",
    "can be",
];
/// These name a kind of value, as in "a user (name or id)".
const KINDS: &str = "name id email username login url uri path uuid slug code number absolute relative \
    ip hostname domain branch tag sha commit hash ref";
/// These say that there may be no value.
const ABSENCES: &str = "empty omitted blank null unset absent missing";
/// What follows these are the values of another argument.
const CONDITIONS: [&str; 5] =
    ["required for", "required if", "required when", "only for", "only when"];
const QUOTES: [char; 3] = ['\'', '"', '`'];
const MAX_READ_LENGTH: usize = 1000;

pub fn listed_choices(description: &str) -> Option<Vec<&str>> {
    if description.len() > MAX_READ_LENGTH {
        return None;
    }
    let lower = description.to_ascii_lowercase();
    if OPEN_ENDED.iter().any(|phrase| lower.contains(phrase)) {
        return None;
    }
    let led_in = LEAD_INS.iter().filter_map(|phrase| Some(lower.find(phrase)? + phrase.len()));
    let after_mark = description.find([':', '(']).map(|at| at + 1);
    let bare = led_in.map(|at| (at, 2)).chain(after_mark.map(|at| (at, 3)));
    bare.filter_map(|(at, fewest)| bare_list(&description[at..], fewest)).next().or_else(|| {
        let quoted = quoted_values(description);
        let is_aside = lower.contains("default") || CONDITIONS.iter().any(|it| lower.contains(it));
        (quoted.len() >= 2 && lower.contains(" or ") && !is_aside).then_some(quoted)
    })
}

fn is_value(text: &str) -> bool {
    (1..=24).contains(&text.len()) && text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

/// `a, b or c` and `a | b`, up to the end of the sentence. Two alternatives are always enough.
fn bare_list(text: &str, fewest: usize) -> Option<Vec<&str>> {
    let list = text.split(['.', ';', ')', '\n']).next()?.split(" (").next()?;
    let items = list.split([',', '|']).flat_map(|part| part.split(" or "));
    let items = items.map(|item| item.trim_matches(|c| " :[]".contains(c) || QUOTES.contains(&c)));
    let is_quoted = list.contains(QUOTES);
    let is_among =
        |words: &str, item: &str| words.split(' ').any(|it| it.eq_ignore_ascii_case(item));
    let items: Vec<_> =
        items.filter(|item| !item.is_empty() && (is_quoted || !is_among(ABSENCES, item))).collect();
    let fewest = if list.contains(" or ") || list.contains('|') { 2 } else { fewest };
    // The list of kinds is never complete, so half of them make the rest kinds too.
    let kinds = items.iter().filter(|item| is_among(KINDS, item)).count();
    let names_kinds = kinds == items.len() || !is_quoted && 2 * kinds >= items.len();
    (items.len() >= fewest && !names_kinds && items.iter().all(|item| is_value(item)))
        .then_some(items)
}

fn quoted_values(text: &str) -> Vec<&str> {
    text.split(QUOTES).skip(1).step_by(2).filter(|quoted| is_value(quoted)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closed_lists_are_told_from_examples() {
        for closed in [
            "One of: asc, desc",
            "Sort order (asc or desc).",
            "Order: asc | desc",
            "Can be asc, desc or omitted.",
            "Whether to go up ('asc') or down ('desc').",
        ] {
            assert_eq!(listed_choices(closed), Some(vec!["asc", "desc"]), "{closed}");
        }
        assert_eq!(listed_choices("Sort by: name, date, size"), Some(vec!["name", "date", "size"]));
        for open in [
            "A zone, e.g. 'UTC' or 'CET'.",
            "The user's name or the team's.",
            "Can be a path or a URL.",
            "Position (lat, lon)",
            "The user (name or ID)",
            "Repository owner (username or organization)",
            "Git ref (branch, tag or SHA)",
            "Can be empty or omitted.",
            "Required for 'create' or 'update'.",
        ] {
            assert_eq!(listed_choices(open), None, "{open}");
        }
    }
}
