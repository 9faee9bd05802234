//! Reading one scenario file: its scenarios, each once for every row of its table of cases.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use mcpassay_config::{Fields, FileError, Node, Variables};
use mcpassay_mock::Mocks;
use mcpassay_model::text::{nearest, quote, shorten, thousands};
use mcpassay_model::{Redactor, Revision};

use super::reader::{Reader, one_or_more, reject_slips};
use super::{golden, snapshots};
use crate::{Action, Scenario, Store};

pub const FORMAT: u64 = 1;
/// In one file, with each row of a table counted.
const MAX_STEPS: usize = 100_000;
pub const SCENARIO_KEYS: [&str; 11] = [
    "name",
    "description",
    "tags",
    "skip",
    "revisions",
    "serial",
    "vars",
    "cases",
    "setup",
    "steps",
    "cleanup",
];
pub const COLLECTION_KEYS: [&str; 5] = ["name", "description", "tags", "vars", "scenarios"];

/// What one or more files hold.
#[derive(Default)]
pub struct Suite {
    pub scenarios: Vec<Scenario>,
    /// Of the files whose steps have snapshots.
    pub stores: Vec<Arc<Store>>,
    /// The name and value of every variable that was filled in, some of which are secrets.
    pub variables: Vec<(String, String)>,
    steps_in_file: usize,
}

impl Suite {
    /// Has a run's redactor mask the variables that are secrets.
    pub fn teach_secrets(&self, redactor: &Redactor) {
        let mut finder = Redactor::default();
        self.variables.iter().for_each(|(name, value)| finder.learn_variable(name, value));
        for (_, value) in &self.variables {
            finder.find(value).into_iter().for_each(|secret| redactor.learn_late(&value[secret]));
        }
    }

    /// Adds the scenarios or golden fixtures of one parsed file.
    pub fn read(
        &mut self,
        root: &Node,
        vars: Variables,
        mocks: Option<&Mocks>,
    ) -> Result<(), FileError> {
        let mut reader = Reader::new(root, vars, mocks);
        let stem = stem(root.path());
        if golden::is_fixture(root) {
            self.scenarios.push(reader.fixture(root, stem)?);
            return Ok(());
        }
        if is_list_of_fixtures(root) {
            for (index, item) in root.items()?.iter().enumerate() {
                self.scenarios.push(reader.fixture(item, format!("{stem} [{}]", index + 1))?);
            }
            return Ok(());
        }
        if root.is_list() {
            return Err(root.expected("a mapping").help("put `steps:` on the line above the list"));
        }
        let store = Arc::new(Store {
            path: snapshots::path_beside(root.path()),
            scenario_file: root.path().to_owned(),
            ..Store::default()
        });
        reader.store = Some(store.clone());
        self.steps_in_file = 0;
        let top = |keys: &[&str]| {
            root.document(FORMAT, &[keys, &["format", "$schema", "scenarios"]].concat())
        };
        match root.get("scenarios") {
            None => self.scenario(reader, root, &top(&SCENARIO_KEYS)?, &stem, &[])?,
            Some(list) => self.collection(reader, &list, &top(&COLLECTION_KEYS)?)?,
        }
        snapshots::load(&store)?;
        if Arc::strong_count(&store) > 1 {
            self.stores.push(store);
        }
        Ok(())
    }

    fn collection(
        &mut self,
        mut reader: Reader,
        list: &Node,
        fields: &Fields,
    ) -> Result<(), FileError> {
        define(&mut reader, fields.get("vars"))?;
        let (tags, items) = (words(&mut reader, fields.get("tags"))?, list.items()?);
        if items.is_empty() {
            return Err(list.error("the file has no scenarios, and so no steps"));
        }
        let mut names = HashSet::new();
        for item in &items {
            let fields = item.fields(&SCENARIO_KEYS)?;
            let name = fields.require("name")?;
            if !names.insert(name.text()?.to_owned()) {
                return Err(name.error_showing("two scenarios in this file have this name"));
            }
            let reader = Reader { key_prefix: format!("{}: ", name.text()?), ..reader.clone() };
            self.scenario(reader, item, &fields, "", &tags)?;
        }
        Ok(())
    }

    fn scenario(
        &mut self,
        mut reader: Reader,
        node: &Node,
        fields: &Fields,
        stem: &str,
        tags: &[String],
    ) -> Result<(), FileError> {
        let Some(steps) = fields
            .get("steps")
            .filter(|steps| steps.items().is_ok_and(|it| !it.is_empty()) || !steps.is_list())
        else {
            let help = "add `steps:`, and under it a step such as `- call: get_order`";
            return Err(node
                .error(format!(
                    "{} has no steps",
                    if stem.is_empty() { "this scenario" } else { "the file" }
                ))
                .help(help));
        };
        define(&mut reader, fields.get("vars"))?;
        let cases = cases(node)?;
        let length = |key| fields.get(key).and_then(|it| it.items().ok()).map_or(0, |it| it.len());
        self.steps_in_file +=
            cases.len() * (1 + length("setup") + length("steps") + length("cleanup"));
        if self.steps_in_file > MAX_STEPS {
            let most = thousands(MAX_STEPS);
            return Err(steps.error(format!("with its cases, the file has more than {most} steps")));
        }
        for (label, row) in cases {
            let mut reader = reader.clone();
            define(&mut reader, row.clone())?;
            let name = fields.get("name").map_or(Ok(stem.to_owned()), |name| reader.word(&name))?;
            reader.key_prefix.extend(label.as_ref().map(|label| format!("[{label}] ")));
            let mut list = |key| fields.get(key).map_or(Ok(Vec::new()), |list| reader.steps(&list));
            let (setup, steps_read, cleanup) = (list("setup")?, list("steps")?, list("cleanup")?);
            let mut scenario = Scenario {
                name: label.map_or(name.clone(), |label| format!("{name} [{label}]")),
                place: reader.place(&fields.get("name").unwrap_or(steps.clone())),
                tags: [tags, &words(&mut reader, fields.get("tags"))?].concat(),
                skip: reader.skip(fields.get("skip"))?,
                revisions: revisions(&mut reader, fields.get("revisions"))?,
                is_serial: fields.get("serial").map_or(Ok(false), |serial| reader.flag(&serial))?,
                setup,
                steps: steps_read,
                cleanup,
            };
            let directs_mock =
                scenario.all_steps().any(|step| matches!(step.action, Action::Mock(_)));
            scenario.is_serial |= directs_mock;
            scenario.skip = scenario.skip.take().or_else(|| scenario.reason_to_be_empty());
            let used = reader.vars.used();
            row.map_or(Ok(()), |row| reject_mistyped_columns(&row, &used))?;
            self.variables.extend(used);
            self.scenarios.push(scenario);
        }
        Ok(())
    }
}

pub fn is_list_of_fixtures(root: &Node) -> bool {
    root.is_list() && root.items().is_ok_and(|items| items.iter().any(golden::is_fixture))
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

fn define(reader: &mut Reader, vars: Option<Node>) -> Result<(), FileError> {
    vars.map_or(Ok(()), |vars| reject_slips(&vars).and_then(|()| reader.vars.define(&vars)))
}

fn words(reader: &mut Reader, node: Option<Node>) -> Result<Vec<String>, FileError> {
    let items = node.map(|node| one_or_more(&node)).transpose()?.unwrap_or_default();
    items.iter().map(|item| reader.word(item)).collect()
}

fn revisions(reader: &mut Reader, node: Option<Node>) -> Result<Vec<Revision>, FileError> {
    let items = node.map(|node| one_or_more(&node)).transpose()?.unwrap_or_default();
    items
        .iter()
        .map(|item| {
            reader.word(item)?.parse().map_err(|problem: String| item.error_showing(problem))
        })
        .collect()
}

/// With a mistyped name, a case would quietly run on the value that `vars` or a default gives.
fn reject_mistyped_columns(row: &Node, used: &[(String, String)]) -> Result<(), FileError> {
    let entries = row.entries()?;
    let is_column = |name: &str| entries.iter().any(|(key, _)| key.scalar() == Some(name));
    let used: Vec<_> = used.iter().map(|(name, _)| name.as_str()).collect();
    let others: Vec<_> = used.iter().copied().filter(|name| !is_column(name)).collect();
    for (key, _) in &entries {
        let name = key.text()?;
        let is_idle = !used.contains(&name) && !["name", "description"].contains(&name);
        if let Some(near) = nearest(name, others.iter().copied()).filter(|_| is_idle) {
            let error = key.error_showing(format!("no step uses the variable {}", quote(name)));
            return Err(error.help(format!("did you mean {}?", quote(near))));
        }
    }
    Ok(())
}

/// A row of a table with its label, or neither for a scenario that has no table.
type Case = (Option<String>, Option<Node>);

/// A row is labelled by its `name`, or else by its number.
fn cases(scenario: &Node) -> Result<Vec<Case>, FileError> {
    let entries = scenario.entries()?;
    let Some((key, table)) = entries.iter().find(|(key, _)| key.scalar() == Some("cases")) else {
        return Ok(vec![(None, None)]);
    };
    let help = "write a mapping of variables for each case, as in `- { item: book, total: 12 }`";
    let (mut cases, mut labels) = (Vec::new(), HashSet::new());
    for (index, row) in table.items().map_err(|error| error.help(help))?.into_iter().enumerate() {
        if !row.is_mapping() {
            return Err(row.expected("a mapping").help(help));
        }
        let name =
            row.get("name").and_then(|name| name.scalar().map(|it| shorten(it, 80).into_owned()));
        let mut label =
            name.filter(|name| !name.is_empty()).unwrap_or_else(|| format!("case {}", index + 1));
        if !labels.insert(label.clone()) {
            label = format!("{label}, case {}", index + 1);
        }
        cases.push((Some(label), Some(row)));
    }
    if cases.is_empty() {
        return Err(key
            .error(format!("{} has no rows, so nothing would run", quote("cases")))
            .help(help));
    }
    Ok(cases)
}
