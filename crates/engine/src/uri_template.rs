//! RFC 6570 URI templates: their syntax, and enough expansion to read one resource.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const PATH: &AsciiSet = &UNRESERVED.remove(b'/').remove(b':');

pub struct Template<'a>(Vec<Part<'a>>);

enum Part<'a> {
    Literal(&'a str),
    Expression { operator: Option<char>, names: Vec<&'a str> },
}

impl<'a> Template<'a> {
    /// The error completes a sentence about the template.
    pub fn parse(mut rest: &'a str) -> Result<Self, String> {
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let (literal, after) = rest.split_at(rest.find('{').unwrap_or(rest.len()));
            if let Some(bad) =
                literal.chars().find(|c| c.is_control() || " \"<>\\^`|}".contains(*c))
            {
                return Err(format!("has {bad:?} outside an expression"));
            }
            parts.push(Part::Literal(literal));
            let Some(after) = after.strip_prefix('{') else { break };
            let (expression, after) =
                after.split_once('}').ok_or("has a { that is never closed")?;
            let operator = expression.chars().next().filter(|c| "+#./;?&".contains(*c));
            let names =
                expression[operator.map_or(0, char::len_utf8)..].split(',').map(variable_name);
            parts.push(Part::Expression { operator, names: names.collect::<Result<_, _>>()? });
            rest = after;
        }
        Ok(Self(parts))
    }

    /// The variables that a URI needs, which leaves out those of the query and the fragment.
    pub fn variables(&self) -> impl Iterator<Item = &'a str> {
        let needed = self.0.iter().filter_map(|part| match part {
            Part::Expression { operator: None | Some('+' | '.' | '/'), names } => Some(names),
            _ => None,
        });
        needed.flatten().copied()
    }

    /// Expands those [`variables`](Self::variables), and leaves the others undefined.
    pub fn expand(&self, values: &Map<String, Value>) -> String {
        let expand = |part: &Part| match part {
            Part::Literal(literal) => (*literal).to_owned(),
            Part::Expression { operator, names } => {
                let kept = if *operator == Some('+') { PATH } else { UNRESERVED };
                let encoded = names.iter().filter_map(|name| {
                    Some(utf8_percent_encode(values.get(*name)?.as_str()?, kept).to_string())
                });
                match operator {
                    None | Some('+') => encoded.collect::<Vec<_>>().join(","),
                    Some(prefix @ ('.' | '/')) => {
                        encoded.map(|value| format!("{prefix}{value}")).collect()
                    }
                    Some(_) => String::new(),
                }
            }
        };
        self.0.iter().map(expand).collect()
    }

    /// Whether the URI has the template's literal parts, in order.
    pub fn could_give(&self, uri: &str) -> bool {
        let mut literals = self.0.iter().filter_map(|part| {
            if let Part::Literal(literal) = part { Some(*literal) } else { None }
        });
        let rest = uri.strip_prefix(literals.next().unwrap_or_default());
        rest.and_then(|rest| {
            literals.try_fold(rest, |rest, literal| Some(rest.split_once(literal)?.1))
        })
        .is_some()
    }
}

fn variable_name(specification: &str) -> Result<&str, String> {
    let is_length = |length: &str| {
        !length.starts_with(['0', '+']) && length.parse::<u16>().is_ok_and(|length| length < 10_000)
    };
    let name = match specification.split_once(':') {
        Some((name, length)) if is_length(length) => name,
        _ => specification.strip_suffix('*').unwrap_or(specification),
    };
    let is_valid = name.split('.').all(|word| {
        !word.is_empty()
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_%".contains(&byte))
    });
    let complaint = || {
        format!(
            "has the variable {}, but a name takes only letters, digits, _ and .",
            mcpassay_model::text::quote(specification)
        )
    };
    if is_valid { Ok(name) } else { Err(complaint()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn expands_what_a_uri_needs() {
        let template = Template::parse("x://{id}/f{/path*}{.ext}{?q,n:3}").unwrap();
        assert_eq!(template.variables().collect::<Vec<_>>(), ["id", "path", "ext"]);
        let values = json!({"id": "a b", "path": "p", "ext": "md"});
        assert_eq!(template.expand(values.as_object().unwrap()), "x://a%20b/f/p.md");
        assert!(template.could_give("x://1/f") && !template.could_give("y://1/f"));
    }

    #[test]
    fn rejects_bad_syntax() {
        for template in
            ["x://{id", "x://id}", "x://{}", "x://{a b}", "x://{a:path}", "x://a b", "x://{{a}}"]
        {
            assert!(Template::parse(template).is_err(), "{template}");
        }
    }
}
