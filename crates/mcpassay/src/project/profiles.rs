//! Profiles: which gates `check` runs, and what else differs, at one stage of a server's life.

use mcpassay_model::text::quote;
use mcpassay_model::{FailOn, Gate};
use serde_json::{Value, json};

use super::schema::{fields, list, mapping, one_of, text};
use super::sections::{self, Loading, Section};
use super::servers::{boolean, keyword};
use crate::files::{Fields, FileError, Node, suggest};

pub(super) const KEY: &str = "profiles";
const OWN_KEYS: [&str; 6] = ["gates", "server", "fail_on", "only", "skip", "harmless"];
/// These are the same under every profile.
const FIXED_SECTIONS: [&str; 2] = ["vars", "servers"];

/// What `check` runs with no profile.
pub const CHECK: &[Gate] =
    &[Gate::Smoke, Gate::Conformance, Gate::Lint, Gate::Security, Gate::Scenarios, Gate::Diff];

const BUILT_IN: [(&str, &[&[Gate]]); 4] = [
    ("dev", &[&[Gate::Smoke, Gate::Conformance, Gate::Lint]]),
    ("ci", &[CHECK, &[Gate::Fuzz]]),
    ("release", &[CHECK, &[Gate::Fuzz, Gate::Load, Gate::Latency, Gate::Eval, Gate::Audit]]),
    ("production", &[&[Gate::Smoke, Gate::Lint, Gate::Security, Gate::Diff]]),
];

/// What these send can harm a server that others are using.
const HARMFUL: [Gate; 4] = [Gate::Conformance, Gate::Fuzz, Gate::Load, Gate::Audit];

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: Option<String>,
    pub gates: Vec<Gate>,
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

    pub fn may_run(&self, gate: Gate) -> bool {
        !self.harmless || !HARMFUL.contains(&gate)
    }
}

fn replaceable() -> impl Iterator<Item = &'static Section> {
    sections::all().filter(|section| !FIXED_SECTIONS.contains(&section.key))
}

/// Checks the keys of every profile. Gives the chosen one, and its entry in the file if it has one.
pub(super) fn choose(
    root: &Node,
    name: Option<&str>,
) -> Result<(Profile, Option<Fields>), FileError> {
    let keys: Vec<_> = OWN_KEYS.into_iter().chain(replaceable().map(|it| it.key)).collect();
    let entries = root.get(KEY).map(|node| node.entries()).transpose()?.unwrap_or_default();
    let (mut names, mut chosen) = (Vec::new(), None);
    for (key, node) in &entries {
        let fields = node.fields(&keys)?;
        gates(&fields)?;
        names.push(key.text()?);
        chosen = chosen.or((Some(key.text()?) == name).then_some(fields));
    }
    let profile =
        Profile::named(name, &names).map_err(|problem| FileError::new(root.path(), problem))?;
    Ok((profile, chosen))
}

fn gates(fields: &Fields) -> Result<Option<Vec<Gate>>, FileError> {
    let Some(node) = fields.get("gates") else { return Ok(None) };
    // A canary needs two servers.
    let choices: Vec<_> = Gate::ALL
        .iter()
        .filter(|gate| **gate != Gate::Canary)
        .map(|gate| (gate.as_str(), *gate))
        .collect();
    let gates =
        node.items()?.into_iter().map(|item| keyword(&item, item.text()?, "gate", &choices));
    let gates = gates.collect::<Result<Vec<_>, _>>()?;
    if gates.is_empty() {
        return Err(node.error("this profile has no gates, so it would test nothing"));
    }
    Ok(Some(gates))
}

pub(super) fn read(loading: &mut Loading, fields: &Fields) -> Result<(), FileError> {
    let (profile, vars) = (&mut loading.project.profile, &mut loading.vars);
    if let Some(node) = fields.get("harmless") {
        profile.harmless = boolean(&node, &vars.text(&node)?)?;
    }
    if let Some((gates, node)) = gates(fields)?.zip(fields.get("gates")) {
        if let Some(gate) = gates.iter().find(|gate| !profile.may_run(**gate)) {
            let error = node.error(format!("the {gate} gate is not harmless"));
            return Err(error.help("take it out, or give this profile `harmless: false`"));
        }
        profile.gates = gates;
    }
    profile.server = fields.get("server").map(|node| vars.text(&node)).transpose()?;
    if let Some(node) = fields.get("fail_on") {
        let choices: Vec<_> = FailOn::ALL.iter().map(|each| (each.as_str(), *each)).collect();
        profile.fail_on = Some(keyword(&node, &vars.text(&node)?, "severity", &choices)?);
    }
    for (key, patterns) in [("only", &mut profile.only), ("skip", &mut profile.skip)] {
        for item in fields.items(key)? {
            patterns.push(sections::rule_pattern(&item, loading.rule_ids)?.to_owned());
        }
    }
    Ok(())
}

pub(super) fn schema() -> Value {
    let gates: Vec<_> = Gate::WORDS.iter().filter(|word| **word != Gate::Canary.as_str()).collect();
    let mut properties = json!({
        "gates": list("The gates that `check` runs.", json!({"enum": gates})),
        "server": text("The server to test when none is named."),
        "fail_on": one_of("The mildest finding that fails the run.", ["error", "warning", "note", "never"]),
        "only": list("Judge only these rules.", json!({"type": "string"})),
        "skip": list("Leave out these rules.", json!({"type": "string"})),
        "harmless": one_of("Call only read-only tools, and send no attack.", [true, false]),
    });
    for section in replaceable() {
        properties[section.key] = json!({"$ref": format!("#/properties/{}", section.key)});
    }
    let profile = fields(
        "A profile. Any other key of the project takes the place of the project's own.",
        properties,
    );
    mapping("Profiles for --profile, by name: dev, ci, release, production, or new ones.", profile)
}
