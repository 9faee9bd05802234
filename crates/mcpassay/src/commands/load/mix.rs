//! Reading the operations of a workload, each with its rows of data.

use std::path::Path;

use mcpassay_config::{Environment, FileError, Node, Variables};
use mcpassay_engine::CallPlanner;
use mcpassay_gates::load::section::{ACTIONS, MixEntry};
use mcpassay_gates::load::{Action, Operation, Request, TURN_VARIABLE, USER_VARIABLE};
use mcpassay_model::Redactor;
use mcpassay_scenario::read::document::Suite;
use serde_json::{Map, Value};

use super::args::LoadOptions;
use super::rows::Rows;
use crate::cli::args::TargetArgs;
use crate::cli::{CommandError, target};
use crate::commands::latency::calls::parse_arguments;
use crate::commands::scenarios;
use crate::project::Project;

const MAX_OPERATIONS: usize = 200;

pub struct Reader<'a> {
    pub project: Option<&'a Project>,
    pub vars: Variables,
    /// Only for the variables that were filled in, some of which are secrets.
    seen: Suite,
}

impl<'a> Reader<'a> {
    pub fn new(project: Option<&'a Project>, args: &TargetArgs) -> Result<Self, CommandError> {
        let environment = Environment::with(&target::variables(args)?);
        let vars = project.map_or_else(|| Variables::new(environment), Project::scope);
        Ok(Self { project, vars, seen: Suite::default() })
    }

    pub fn teach_secrets(mut self, redactor: &Redactor) {
        self.seen.variables.extend(self.vars.used());
        self.seen.teach_secrets(redactor);
    }

    /// The workload that the flags name, if they name one.
    pub fn requested(
        &mut self,
        options: &LoadOptions,
        calls: &CallPlanner,
    ) -> Result<Option<Operation>, CommandError> {
        let rows = options.rows.as_deref().map(Rows::read).transpose()?;
        if let Some(path) = &options.scenario {
            return Ok(Some(self.scenarios(path, rows)?));
        }
        let Some(tool) = &options.call else { return Ok(None) };
        let given = options.args.as_deref().map(|json| parse_arguments(tool, json)).transpose()?;
        let call = |arguments: String| Request::call(tool, arguments);
        let requests = match (rows, &options.args, calls.examples_of(tool)) {
            (Some(rows), ..) => {
                let merged = |row: &Map<_, _>| {
                    let mut arguments = given.clone().unwrap_or_default();
                    arguments.extend(row.clone());
                    Request {
                        is_untyped: rows.is_untyped,
                        ..call(Value::from(arguments).to_string())
                    }
                };
                rows.rows.iter().map(merged).collect()
            }
            (None, Some(arguments), _) => vec![call(arguments.clone())],
            (None, None, examples @ [_, ..]) => {
                examples.iter().map(|example| call(example.to_string())).collect()
            }
            (None, None, _) => vec![call("{}".to_owned())],
        };
        Ok(Some(Operation::of(requests)))
    }

    pub fn mix(&mut self, entries: &[(Node, MixEntry)]) -> Result<Vec<Operation>, FileError> {
        if let Some((surplus, _)) = entries.get(MAX_OPERATIONS) {
            return Err(surplus.error(format!("a mix has at most {MAX_OPERATIONS} entries")));
        }
        let mut operations = Vec::<Operation>::new();
        for (node, entry) in entries {
            let mut operation = self.operation(node, entry)?;
            let name = self.vars.resolve(&entry.name)?;
            let is_taken = |name: &str| operations.iter().any(|earlier| earlier.name == name);
            if name.as_deref().is_some_and(is_taken) {
                return Err(node.error("an earlier entry of the mix has this name"));
            }
            let numbered = (2..).map(|number| format!("{} {number}", operation.name));
            let mut names = name.into_iter().chain([operation.name.clone()]).chain(numbered);
            operation.name = names.find(|name| !is_taken(name)).unwrap_or_default();
            operation.weight = self.vars.resolve(&entry.weight)?.unwrap_or(1) as u32;
            operations.push(operation);
        }
        Ok(operations)
    }

    fn operation(&mut self, node: &Node, entry: &MixEntry) -> Result<Operation, FileError> {
        let actions: Vec<_> =
            ACTIONS.iter().filter_map(|key| Some((*key, node.get(key)?))).collect();
        let [(action, subject)] = &actions[..] else {
            return Err(
                node.error(format!("an entry of the mix needs just one of {}", ACTIONS.join(", ")))
            );
        };
        let (with, takes_arguments) = (&entry.with, matches!(*action, "call" | "prompt"));
        let misplaced = with.as_deref().filter(|_| !takes_arguments);
        if let Some(node) = misplaced.or(entry.rows.as_deref().filter(|_| *action == "list")) {
            return Err(node.error(format!("{} does not go with {action}", node.name())));
        }
        let rows = self.vars.resolve(&entry.rows)?.map(|path| Rows::read(&path)).transpose()?;
        if let Some(path) = self.vars.resolve(&entry.scenario)? {
            return self.scenarios(&path, rows);
        }
        if let Some(list) = self.vars.resolve(&entry.list)? {
            return Ok(Operation::of(vec![Request::list(list.method())]));
        }
        let method = match *action {
            "call" => "tools/call",
            "prompt" => "prompts/get",
            _ => "resources/read",
        };
        let no_rows = [Map::new()];
        let (mut requests, mut vars) = (Vec::new(), self.vars.clone());
        let mut is_merged = None;
        for row in rows.as_ref().map_or(&no_rows[..], |rows| &rows.rows) {
            // The rows of a JSON Lines file may differ in their keys.
            let mut own =
                rows.as_ref().is_some_and(|rows| !rows.is_untyped).then(|| self.vars.clone());
            let vars = own.as_mut().unwrap_or(&mut vars);
            row.iter().for_each(|(column, value)| vars.save(column, value.clone()));
            let subject =
                if takes_arguments { self.vars.text(subject)? } else { vars.text(subject)? };
            let mut arguments = match vars.resolve(with)? {
                Some(Value::Object(arguments)) => arguments,
                _ => Map::new(),
            };
            if is_merged.is_none() {
                let used = vars.used();
                is_merged = Some(used.iter().all(|(name, _)| !row.contains_key(name)));
                self.seen.variables.extend(used);
            }
            if is_merged == Some(true) {
                arguments.extend(row.clone());
            }
            // A prompt's arguments are always strings.
            for value in arguments.values_mut().filter(|it| *action == "prompt" && !it.is_string())
            {
                *value = value.to_string().into();
            }
            requests.push(Request {
                method,
                subject: Some(subject),
                arguments: takes_arguments.then(|| Value::from(arguments).to_string()),
                is_untyped: *action == "call" && rows.as_ref().is_some_and(|rows| rows.is_untyped),
            });
        }
        let mut operation = Operation::of(requests);
        if rows.is_some() && !takes_arguments {
            operation.name = subject.text()?.to_owned();
        }
        Ok(operation)
    }

    fn scenarios(&mut self, path: &Path, rows: Option<Rows>) -> Result<Operation, FileError> {
        let rows = rows.map(Rows::into_variables).unwrap_or_default();
        let mut vars = self.vars.clone();
        vars.deferred.extend([USER_VARIABLE, TURN_VARIABLE].map(str::to_owned));
        vars.deferred.extend(rows.iter().flat_map(|row| row.keys().cloned()));
        let mut suite = scenarios::load(&[path.to_owned()], &vars, self.project)?;
        self.seen.variables.append(&mut suite.variables);
        suite
            .scenarios
            .retain(|scenario| scenario.skip.is_none() && scenario.requests().next().is_some());
        let name = match &suite.scenarios[..] {
            [] => {
                return Err(FileError::new(path, "there is no scenario here that sends a request"));
            }
            [only] => only.name.clone(),
            _ => path.file_stem().unwrap_or(path.as_os_str()).to_string_lossy().into_owned(),
        };
        let action = Action::Scenarios { scenarios: suite.scenarios.into(), rows: rows.into() };
        Ok(Operation { name, weight: 1, action })
    }
}
