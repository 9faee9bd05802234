//! Command lines that hold no secret and still run: each secret becomes a shell variable.

use std::ops::Range;
use std::sync::PoisonError;

use super::{MASK, Redactor};
use crate::secrets::{Strength, is_scheme, is_secret_name, name_before, strength, words};

/// A shell sets these itself, so in another shell they hold something else.
const SHELL_VARIABLES: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];

impl Redactor {
    /// The word after `--env`, as in `API_KEY="$API_KEY"`.
    pub fn env_word(&self, name: &str, value: &str) -> String {
        let wanted = if is_shell_name(name) { name.to_owned() } else { shell_name("MCP", name) };
        quoted(&format!("{name}=")) + &self.reference(&wanted, value)
    }

    /// The word after `--header`, as in `'X-Key: '"$MCP_HEADER_X_KEY"`.
    pub fn header_word(&self, name: &str, value: &str) -> String {
        let token = value.split_once(' ').filter(|(scheme, token)| {
            is_scheme(scheme)
                && self.variable_holding(value).is_none()
                && self.variable_holding(token).is_some()
        });
        let (lead_in, value) = match token {
            Some((scheme, token)) => (format!("{name}: {scheme} "), token),
            None => (format!("{name}: "), value),
        };
        quoted(&lead_in) + &self.reference(&shell_name("MCP_HEADER", name), value)
    }

    /// Replaces the secrets in a line for a POSIX shell, in which double quotes hold only variables.
    pub fn mask_command(&self, line: &str) -> String {
        let parsed = Parsed::of(line);
        let plain = parsed.plain.as_str();
        let mut secrets = self.find_for_report(plain);
        // What was masked before it was quoted would be a glob.
        let masks = plain.match_indices(MASK).filter(|(at, _)| !parsed.bytes[*at].is_quoted);
        secrets.extend(masks.map(|(at, _)| at..at + MASK.len()));
        let secrets = secrets.into_iter().map(|secret| self.widened(plain, secret)).collect();

        let (mut masked, mut done) = (String::new(), 0);
        for secret in super::merged(secrets) {
            let (first, last) = (&parsed.bytes[secret.start], &parsed.bytes[secret.end - 1]);
            // A quote that would close at once is left out.
            let opens = first.is_quoted && line[done..first.source.start].ends_with('\'');
            let closes = last.is_quoted && line[last.source.end..].starts_with('\'');
            masked += &line[done..first.source.start - usize::from(opens)];
            masked.extend((first.is_quoted && !opens).then_some('\''));
            let name = name_before(plain, secret.start)
                .filter(|name| name.len() > 2 && is_secret_name(name));
            masked += &self.reference(&shell_name("MCP", name.unwrap_or("secret")), &plain[secret]);
            masked.extend((last.is_quoted && !closes).then_some('\''));
            done = last.source.end + usize::from(closes);
        }
        masked + &line[done..]
    }

    /// The variables that a masked command needs, and that our own environment lacks.
    pub fn unset_variables<'l>(&self, line: &'l str) -> Vec<&'l str> {
        let mut unset = Vec::new();
        for name in Parsed::of(line).variables {
            if !self.environment.contains_key(name) && !unset.contains(&name) {
                unset.push(name);
            }
        }
        unset
    }

    /// A variable of our environment that has this value, and not by chance.
    pub fn variable_holding(&self, value: &str) -> Option<&str> {
        let holders = self.usable_variables().filter(|(_, held)| *held == value);
        let name = holders.map(|(name, _)| name).min_by_key(|name| !is_secret_name(name))?;
        (is_secret_name(name) || strength(value) > Strength::Word).then_some(name)
    }

    fn usable_variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.environment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        all.filter(|(name, _)| is_shell_name(name) && !SHELL_VARIABLES.contains(name))
    }

    /// A secret inside the value of one of our variables, such as a URL, grows to that whole value.
    fn widened(&self, text: &str, secret: Range<usize>) -> Range<usize> {
        let part = &text[secret.clone()];
        if self.variable_holding(part).is_some() {
            return secret;
        }
        let around = self.usable_variables().find_map(|(_, value)| {
            let starts =
                value.match_indices(part).filter_map(|(at, _)| secret.start.checked_sub(at));
            let mut places = starts.map(|start| start..start + value.len());
            places.find(|place| text.get(place.clone()) == Some(value))
        });
        around.unwrap_or(secret)
    }

    /// `"$NAME"`, for the variable that holds the value already, or else for a free name like `wanted`.
    fn reference(&self, wanted: &str, value: &str) -> String {
        if value.is_empty() {
            return String::new();
        }
        let is_held = self.environment.get(wanted).is_some_and(|held| held == value);
        if let Some(name) = is_held.then_some(wanted).or_else(|| self.variable_holding(value)) {
            return format!("\"${name}\"");
        }
        let mut references = self.references.lock().unwrap_or_else(PoisonError::into_inner);
        let is_free = |name: &String| {
            !self.environment.contains_key(name)
                && references.get(name).is_none_or(|held| held == value)
        };
        let numbered = (2..).map(|number| format!("{wanted}_{number}"));
        let name =
            [wanted.to_owned()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
        references.insert(name.clone(), value.to_owned());
        format!("\"${name}\"")
    }
}

/// A command line without its quoting.
struct Parsed<'l> {
    /// A `$` stands for each variable.
    plain: String,
    /// One for each byte of `plain`.
    bytes: Vec<Byte>,
    variables: Vec<&'l str>,
}

#[derive(Clone)]
struct Byte {
    /// Where its character is in the line.
    source: Range<usize>,
    is_quoted: bool,
}

impl<'l> Parsed<'l> {
    fn of(line: &'l str) -> Self {
        let mut parsed = Self { plain: String::new(), bytes: Vec::new(), variables: Vec::new() };
        let (mut chars, mut is_quoted) = (line.char_indices(), false);
        while let Some((start, c)) = chars.next() {
            let c = match c {
                '\'' => {
                    is_quoted = !is_quoted;
                    continue;
                }
                '\\' if !is_quoted => chars.next().map_or(c, |(_, escaped)| escaped),
                '"' if !is_quoted => {
                    let end = chars.find(|(_, c)| *c == '"').map_or(line.len(), |(at, _)| at);
                    parsed.variables.extend(line[start + 1..end].strip_prefix('$'));
                    '$'
                }
                _ => c,
            };
            parsed.plain.push(c);
            parsed
                .bytes
                .resize(parsed.plain.len(), Byte { source: start..chars.offset(), is_quoted });
        }
        parsed
    }
}

/// Quotes for a POSIX shell, always in single quotes, inside which JSON reads as itself.
fn quoted(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "_=".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

fn is_shell_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn shell_name(prefix: &str, name: &str) -> String {
    let name = words(name).join("_").to_ascii_uppercase().replace(|c: char| !c.is_ascii(), "_");
    format!("{prefix}_{name}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redactor(environment: &[(&str, &str)]) -> Redactor {
        let mut redactor = Redactor::default();
        redactor.learn_environment(environment.iter().map(|it| (it.0.into(), it.1.into())));
        redactor
    }

    #[test]
    fn a_secret_becomes_a_variable_in_any_quoting() {
        let mut redactor = redactor(&[("DB", "pg://a:tiger@db/x")]);
        redactor.learn("it's-s3cret");
        redactor.learn("hunter22");
        let line = r#"x --token hunter22 --args '{"pwd":"it'\''s-s3cret"}' 'hunter22' pg://a:tiger@db/x tiger ***"#;
        let masked = redactor.mask_command(line);
        assert_eq!(
            masked,
            r#"x --token "$MCP_TOKEN" --args '{"pwd":"'"$MCP_PWD"'"}' "$MCP_SECRET" "$DB" tiger "$MCP_SECRET_2""#
        );
        assert_eq!(redactor.mask_command(&masked), masked);
        assert_eq!(
            redactor.unset_variables(&masked),
            ["MCP_TOKEN", "MCP_PWD", "MCP_SECRET", "MCP_SECRET_2"]
        );
    }

    #[test]
    fn a_variable_of_ours_is_used_only_if_it_holds_the_value() {
        let redactor =
            redactor(&[("TOKEN", "t0ken-1"), ("HOME", "/a"), ("SHLVL", "1"), ("A", "1")]);
        assert_eq!(redactor.env_word("KEY", "t0ken-1"), r#"KEY="$TOKEN""#);
        assert_eq!(redactor.env_word("HOME", "/b"), r#"HOME="$HOME_2""#);
        assert_eq!(redactor.env_word("DEBUG", "1"), r#"DEBUG="$DEBUG""#);
        assert_eq!(
            redactor.header_word("Authorization", "Bearer t0ken-1"),
            r#"'Authorization: Bearer '"$TOKEN""#
        );
        assert_eq!(redactor.header_word("X-Access", "a"), r#"'X-Access: '"$MCP_HEADER_X_ACCESS""#);
    }
}
