//! Profiles: which gates `check` runs, and what else differs, at one stage of a server's life.

use mcpassay_config::parsers::{Boolean, Text, Unread, keyword};
use mcpassay_config::schema::{choice, of};
use mcpassay_config::{
    Deferred, FileError, Lazy, Node, Parser, Variables, from_lookup, keys_of, parser, suggest,
};
use mcpassay_engine::profiles::{CHECK, NAMED, PRODUCTION};
use mcpassay_model::text::quote;
use mcpassay_model::{FailOn, GateId};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rules;

const KEY: &str = "profiles";
/// These are the same under every profile.
const FIXED_KEYS: [&str; 4] = ["format", "vars", "servers", KEY];

/// The gates of a built-in profile.
fn gates_of(profile: &str) -> Vec<GateId> {
    let specs = mcpassay_gates::specs().into_iter();
    specs.filter(|spec| spec.profiles.contains(&profile)).map(|spec| spec.id).collect()
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: Option<String>,
    pub gates: Vec<GateId>,
    pub server: Option<String>,
    pub fail_on: Option<FailOn>,
    pub only: Vec<String>,
    pub skip: Vec<String>,
    /// Only read-only tools are called on our own initiative, and no argument is an attack.
    pub harmless: bool,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: None,
            gates: gates_of(CHECK),
            server: None,
            fail_on: None,
            only: Vec::new(),
            skip: Vec::new(),
            harmless: false,
        }
    }
}

impl Profile {
    /// A built-in profile, or the start of one of the project's `own`.
    pub fn named(name: Option<&str>, own: &[&str]) -> Result<Self, String> {
        let Some(name) = name else { return Ok(Self::default()) };
        let built_in = NAMED.into_iter().find(|each| *each == name);
        if built_in.is_none() && !own.contains(&name) {
            let mut names = NAMED.to_vec();
            names.extend(own.iter().filter(|own| !NAMED.contains(own)));
            return Err(format!(
                "there is no profile named {}; {}",
                quote(name),
                suggest(name, &names)
            ));
        }
        Ok(Self {
            name: Some(name.to_owned()),
            gates: gates_of(built_in.unwrap_or(CHECK)),
            harmless: name == PRODUCTION,
            ..Self::default()
        })
    }

    pub fn may_run(&self, gate: GateId) -> bool {
        !self.harmless || mcpassay_gates::spec(gate).is_some_and(|spec| spec.is_harmless)
    }
}

/// A profile. Any other key of the project takes the place of the project's own.
#[derive(Deserialize, JsonSchema)]
struct OwnKeys {
    /// The gates that `check` runs.
    gates: Option<Deferred<Gates>>,
    /// The server to test when none is named.
    server: Option<Lazy<Text>>,
    /// The mildest finding that fails the run.
    fail_on: Option<Lazy<Threshold>>,
    /// Check only these rules.
    only: Option<Lazy<Vec<Unread>>>,
    /// Leave out these rules.
    skip: Option<Lazy<Vec<Unread>>>,
    /// Call only read-only tools, and send no attack.
    harmless: Option<Lazy<Boolean>>,
}

/// A profile as the file describes it.
pub(super) struct ProfileEntry {
    pub node: Node,
    own: OwnKeys,
}

parser!(pub(super) Profiles -> Vec<(String, ProfileEntry)>, schema(), |node, vars| {
    let keys: Vec<_> = keys_of::<OwnKeys>().iter().copied().chain(replaceable_keys()).collect();
    let mut profiles = Vec::new();
    for (name, node) in node.entries()? {
        node.fields(&keys)?;
        let own = from_lookup(&node, vars, &|key| node.get(key))?;
        profiles.push((name.text()?.to_owned(), ProfileEntry { node, own }));
    }
    Ok(profiles)
});
parser!(
    Gates -> Vec<GateId>,
    json!({"type": "array", "items": {"enum": Value::from_iter(gates().map(|(word, _)| word))}}),
    |node, _| match &node.items()?[..] {
        [] => Err(node.error("this profile has no gates, so it would test nothing")),
        items => items.iter().map(|item| keyword(item, item.text()?, "gate", gates())).collect(),
    }
);
parser!(Threshold -> FailOn, choice(FailOn::WORDS.iter().copied()), |node, vars| {
    keyword(node, &vars.text(node)?, "severity", FailOn::ALL.iter().map(|it| (it.as_str(), *it)))
});

/// The gates that a profile can have.
fn gates() -> impl Iterator<Item = (&'static str, GateId)> {
    let specs = mcpassay_gates::specs().into_iter().filter(|spec| !spec.needs_second_server);
    specs.map(|spec| (spec.id.as_str(), spec.id))
}

fn replaceable_keys() -> impl Iterator<Item = &'static str> {
    super::keys().into_iter().filter(|key| !FIXED_KEYS.contains(key))
}

fn schema() -> Value {
    let mut profile = of::<OwnKeys>();
    for key in replaceable_keys() {
        profile["properties"][key] = json!({"$ref": format!("#/properties/{key}")});
    }
    json!({"type": "object", "additionalProperties": profile})
}

/// Checks the keys of every profile. Gives the chosen one, and its entry in the file if it has one.
pub(super) fn choose(
    root: &Node,
    name: Option<&str>,
) -> Result<(Profile, Option<ProfileEntry>), FileError> {
    let read = |node: Node| Profiles::read(&node, &mut Variables::default());
    let entries = root.get(KEY).map(read).transpose()?.unwrap_or_default();
    let names: Vec<_> = entries.iter().map(|(name, _)| name.as_str()).collect();
    let profile =
        Profile::named(name, &names).map_err(|problem| FileError::new(root.path(), problem))?;
    let chosen = entries.into_iter().find(|(each, _)| Some(each.as_str()) == name);
    Ok((profile, chosen.map(|(_, entry)| entry)))
}

impl ProfileEntry {
    pub fn apply(
        &self,
        profile: &mut Profile,
        vars: &mut Variables,
        rule_ids: &[&str],
    ) -> Result<(), FileError> {
        let OwnKeys { gates, server, fail_on, only, skip, harmless } = &self.own;
        profile.harmless = vars.resolve(harmless)?.unwrap_or(profile.harmless);
        if let Some(node) = gates {
            profile.gates = node.resolve(vars)?;
            if let Some(gate) = profile.gates.iter().find(|gate| !profile.may_run(**gate)) {
                let error = node.error(format!("the {gate} gate is not harmless"));
                return Err(error.help("take it out, or give this profile `harmless: false`"));
            }
        }
        (profile.server, profile.fail_on) = (vars.resolve(server)?, vars.resolve(fail_on)?);
        for (items, patterns) in [(only, &mut profile.only), (skip, &mut profile.skip)] {
            for item in vars.resolve(items)?.unwrap_or_default() {
                patterns.push(rules::pattern(&item, rule_ids)?);
            }
        }
        Ok(())
    }
}
