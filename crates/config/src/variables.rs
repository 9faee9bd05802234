//! `${name}` in our own files: a saved value, else an entry of `vars`, else the environment.

use std::collections::{BTreeMap, BTreeSet};

use mcpassay_model::text::{nearest, quote, spelling};
use serde_json::{Map, Value};

use super::{FileError, Node};

/// Variables may be made of variables, so a short file could expand without end.
const MAX_DEPTH: usize = 16;
const MAX_BYTES: usize = 16 << 20;
const BYTES_PER_USE: usize = 64;

/// Environment variables. The default is the process's own.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    given: Vec<(String, String)>,
    is_isolated: bool,
}

impl Environment {
    /// The process's variables, beaten by these.
    pub fn with(given: &[(String, String)]) -> Self {
        Self { given: given.to_vec(), is_isolated: false }
    }

    /// These, and none of the process's.
    pub fn only(given: &[(&str, &str)]) -> Self {
        let given = given.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        Self { given: given.collect(), is_isolated: true }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        match self.given.iter().rfind(|(given, _)| given == name) {
            Some((_, value)) => Some(value.clone()),
            None if self.is_isolated => None,
            None => std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()),
        }
    }
}

/// Expands nodes. An entry of `vars` is itself expanded only when it is used.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    environment: Environment,
    defined: BTreeMap<String, Node>,
    saved: BTreeMap<String, Value>,
    /// Names whose values are known only once steps run. Each expands to a placeholder of a [`Template`].
    pub deferred: BTreeSet<String>,
    used: BTreeSet<(String, String)>,
}

impl Variables {
    pub fn new(environment: Environment) -> Self {
        Self { environment, ..Self::default() }
    }

    /// Adds the entries of a `vars` mapping, which beat earlier ones.
    pub fn define(&mut self, vars: &Node) -> Result<(), FileError> {
        for (key, value) in vars.entries()? {
            if !is_variable_name(key.text()?) {
                let error = key.error("this cannot be the name of a variable");
                return Err(error.help("use letters, digits, _, - and ."));
            }
            self.defined.insert(key.text()?.to_owned(), value);
        }
        Ok(())
    }

    pub fn save(&mut self, name: &str, value: Value) {
        self.saved.insert(name.to_owned(), value);
    }

    /// The name and value of every variable substituted so far.
    pub fn used(&self) -> Vec<(String, String)> {
        self.used.iter().cloned().collect()
    }

    /// A scalar as it is written, with its variables filled in.
    pub fn text(&mut self, node: &Node) -> Result<String, FileError> {
        self.expand(node, node.text()?)
    }

    /// A scalar, read as the flag of the same meaning is.
    pub fn parse<T>(
        &mut self,
        node: &Node,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, FileError> {
        parse(&self.text(node)?)
            .map_err(|why| node.error_showing(format!("{}: {why}", node.name())))
    }

    /// Fills in the variables of `text`, which is part of `node`.
    pub fn expand(&mut self, node: &Node, text: &str) -> Result<String, FileError> {
        Expansion::new(self).text(node, text)
    }

    /// Any node as JSON. A string that is only `${name}` takes the type of the variable.
    pub fn json(&mut self, node: &Node) -> Result<Value, FileError> {
        Expansion::new(self).json(node)
    }
}

struct Expansion<'a> {
    variables: &'a mut Variables,
    /// The variables being expanded, outermost first.
    open: Vec<String>,
    bytes: usize,
}

impl<'a> Expansion<'a> {
    fn new(variables: &'a mut Variables) -> Self {
        Self { variables, open: Vec::new(), bytes: 0 }
    }

    fn json(&mut self, node: &Node) -> Result<Value, FileError> {
        if node.is_list() {
            return node.items()?.iter().map(|item| self.json(item)).collect();
        }
        if node.is_mapping() {
            let mut object = Map::new();
            for (key, value) in node.entries()? {
                let name = self.text(&key, key.text()?)?;
                if object.insert(name, self.json(&value)?).is_some() {
                    return Err(key.error("with its variables filled in, this key is a duplicate"));
                }
            }
            return Ok(object.into());
        }
        let text = node.text()?;
        match text.strip_prefix("${") {
            Some(rest) if closing_brace(rest).is_some_and(|end| end + 1 == rest.len()) => {
                self.reference(node, &rest[..rest.len() - 1], true)
            }
            _ if text.contains("${") => self.text(node, text).map(Value::from),
            _ => node.typed(),
        }
    }

    fn text(&mut self, node: &Node, mut rest: &str) -> Result<String, FileError> {
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            expanded.push_str(before);
            if before.ends_with('$') {
                expanded.push('{');
                rest = after;
                continue;
            }
            let Some(end) = closing_brace(after) else {
                let error = node.error("a `${` has no closing brace");
                return Err(error.help("write `$${` for a literal `${`"));
            };
            expanded.push_str(&spelling(&self.reference(node, &after[..end], false)?));
            rest = &after[end + 1..];
        }
        Ok(expanded + rest)
    }

    /// The value of what stands between `${` and `}`.
    fn reference(&mut self, node: &Node, inside: &str, typed: bool) -> Result<Value, FileError> {
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        if !is_variable_name(name) {
            let error = node.error("a `${` is not followed by the name of a variable");
            return Err(error.help("write ${NAME} or ${NAME:-default}, or `$${` for a literal"));
        }
        if self.open.len() >= MAX_DEPTH {
            let message = format!("{} is defined in a circle or too long a chain", quote(name));
            return Err(node.error(message));
        }
        // As in `TOKEN: Bearer ${TOKEN}`, a definition's own name means the environment's.
        let is_own_name = self.open.last().is_some_and(|open| open == name);
        let defined = self.variables.defined.get(name).filter(|_| !is_own_name).cloned();
        self.open.push(name.to_owned());
        if self.variables.deferred.contains(name) {
            let fallback = match (defined, default) {
                (Some(defined), _) => Some(self.json(&defined)?),
                (None, Some(default)) => Some(self.text(node, default)?.into()),
                (None, None) => None,
            };
            self.open.pop();
            let placeholder = crate::placeholder::placeholder(name, fallback.as_ref());
            self.count(node, placeholder.len())?;
            return Ok(placeholder.into());
        }
        let value = match (self.variables.saved.get(name), defined) {
            (Some(saved), _) => Some(saved.clone()),
            (None, Some(defined)) if typed || defined.scalar().is_none() => {
                Some(self.json(&defined)?)
            }
            (None, Some(defined)) => Some(self.text(&defined, defined.text()?)?.into()),
            (None, None) => self.variables.environment.get(name).map(Value::from),
        };
        let value = match (value, default) {
            (Some(value), None) => value,
            (Some(value), Some(_)) if value != "" => value,
            (_, Some(default)) => self.text(node, default)?.into(),
            (None, None) => return Err(self.unset(node, name)),
        };
        self.open.pop();
        let spelling = spelling(&value).into_owned();
        self.count(node, spelling.len())?;
        self.variables.used.insert((name.to_owned(), spelling));
        Ok(value)
    }

    fn count(&mut self, node: &Node, bytes: usize) -> Result<(), FileError> {
        self.bytes += BYTES_PER_USE + bytes;
        if self.bytes > MAX_BYTES {
            let message = format!("variables expand to more than {} MiB", MAX_BYTES >> 20);
            return Err(node.error(message));
        }
        Ok(())
    }

    fn unset(&self, node: &Node, name: &str) -> FileError {
        let known = self.variables.saved.keys().chain(self.variables.defined.keys());
        let known = known.chain(&self.variables.deferred);
        let help = match nearest(name, known.map(String::as_str).filter(|known| *known != name)) {
            Some(near) => format!("did you mean ${{{near}}}?"),
            None => format!("set it in the environment or in vars, or write ${{{name}:-default}}"),
        };
        node.error(format!("the variable {name} is not set")).help(help)
    }
}

pub fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}

/// Where the brace that was opened just before `text` is closed.
pub fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 1;
    text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })
}
