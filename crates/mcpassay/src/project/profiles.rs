//! Profiles: which gates `check` runs, and what else differs, at one stage of a server's life.

use mcpassay_model::text::quote;
use mcpassay_model::{FailOn, GateId};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Project, rules};
use crate::files::parsers::{Boolean, Text, Unread, keyword};
use crate::files::schema::{choice, of};
use crate::files::{Deferred, FileError, Lazy, Node, Parser, Variables};
use crate::files::{from_lookup, keys_of, parser, suggest};

const KEY: &str = "profiles";
/// These are the same under every profile.
const FIXED_KEYS: [&str; 4] = ["format", "vars", "servers", KEY];

/// What `check` runs with no profile.
pub const CHECK: &[GateId] = &[
    GateId::SMOKE,
    GateId::CONFORMANCE,
    GateId::LINT,
    GateId::SECURITY,
    GateId::SCENARIOS,
    GateId::DIFF,
];

const BUILT_IN: [(&str, &[&[GateId]]); 4] = [
    ("dev", &[&[GateId::SMOKE, GateId::CONFORMANCE, GateId::LINT]]),
    ("ci", &[CHECK, &[GateId::FUZZ]]),
    (
        "release",
        &[CHECK, &[GateId::FUZZ, GateId::LOAD, GateId::LATENCY, GateId::EVAL, GateId::AUDIT]],
    ),
    ("production", &[&[GateId::SMOKE, GateId::LINT, GateId::SECURITY, GateId::DIFF]]),
];

/// What these send can harm a server that others are using.
const HARMFUL: [GateId; 4] = [GateId::CONFORMANCE, GateId::FUZZ, GateId::LOAD, GateId::AUDIT];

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
            gates: CHECK.to_vec(),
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
        let built_in = BUILT_IN.iter().find(|(each, _)| *each == name);
        if built_in.is_none() && !own.contains(&name) {
            let mut names = BUILT_IN.map(|(name, _)| name).to_vec();
            names.extend(own.iter().filter(|own| BUILT_IN.iter().all(|(name, _)| name != *own)));
            return Err(format!(
                "there is no profile named {}; {}",
                quote(name),
                suggest(name, &names)
            ));
        }
        Ok(Self {
            name: Some(name.to_owned()),
            gates: built_in.map_or_else(|| CHECK.to_vec(), |(_, gates)| gates.concat()),
            harmless: name == "production",
            ..Self::default()
        })
    }

    pub fn may_run(&self, gate: GateId) -> bool {
        !self.harmless || !HARMFUL.contains(&gate)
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

/// All but the canary, which needs two servers.
fn gates() -> impl Iterator<Item = (&'static str, GateId)> {
    GateId::ALL.iter().filter(|gate| **gate != GateId::CANARY).map(|gate| (gate.as_str(), *gate))
}

fn replaceable_keys() -> impl Iterator<Item = &'static str> {
    keys_of::<Project>().iter().copied().filter(|key| !FIXED_KEYS.contains(key))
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
