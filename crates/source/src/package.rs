//! The manifests, README and `server.json` that a server is published with.

use serde_json::Value;

/// The files of the folder that a server is published from.
#[derive(Clone, Debug, Default)]
pub struct Package {
    pub folder: String,
    pub manifests: Vec<Manifest>,
    pub readme: Option<String>,
    /// Or why it cannot be read.
    pub server_json: Option<Result<Value, String>>,
}

#[derive(Clone, Debug)]
pub struct Manifest {
    pub registry: Registry,
    /// The part that describes the package, or why it cannot be read.
    pub fields: Result<Value, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Registry {
    Npm,
    Pypi,
    Cargo,
    Go,
}

impl Registry {
    /// Those whose manifest gives the package's version and description.
    pub const DESCRIBING: [Self; 3] = [Self::Npm, Self::Pypi, Self::Cargo];

    pub fn manifest(self) -> &'static str {
        ["package.json", "pyproject.toml", "Cargo.toml", "go.mod"][self as usize]
    }

    /// As `server.json` and package URLs have it.
    pub fn word(self) -> &'static str {
        ["npm", "pypi", "cargo", "golang"][self as usize]
    }

    /// As OSV has it.
    pub fn ecosystem(self) -> &'static str {
        ["npm", "PyPI", "crates.io", "Go"][self as usize]
    }

    /// PyPI takes `a_b`, `a.b` and `A-B` for one name.
    pub fn spelling(self, name: &str) -> String {
        match self {
            Self::Pypi => name.to_lowercase().replace(['_', '.'], "-"),
            _ => name.to_owned(),
        }
    }

    /// The part of a parsed manifest that describes the package, if it describes one.
    pub fn fields(self, file: &Value) -> Option<&Value> {
        match self {
            Self::Npm => Some(file),
            Self::Pypi => file.get("project").or(file.pointer("/tool/poetry")),
            Self::Cargo => file.get("package"),
            Self::Go => None,
        }
    }
}

pub fn parse_toml(text: &str) -> Result<Value, String> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.map(|before| format!(" at line {}", before.split('\n').count()));
        format!("the file is not TOML: {}{}", error.message().trim(), line.unwrap_or_default())
    })
}

pub fn parse_json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| format!("the file is not JSON: {error}"))
}

/// The items of an array, and none of anything else.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The members of an object, and none of anything else.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A string that says something.
pub fn words(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}
