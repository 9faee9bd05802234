//! `generate`: a scenario for each tool, resource and prompt of a live server.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clap::Args;
use mcpassay_config::yaml_writer;
use mcpassay_gates::scenarios::section::ScenariosSection;
use mcpassay_model::secrets::{Strength, strength};
use mcpassay_model::{MASK, Redactor, RunRecord, Severity, text};
use mcpassay_report::terminal;
use mcpassay_scenario::recording::{Sample, SampleCall, SampleOutcome};
use mcpassay_scenario::write::{Scenario, Step};
use mcpassay_wire::List;
use serde_json::{Value, json};

use super::{convert, output};
use crate::cli::args::{RuleArgs, TargetArgs, ToolArgs};
use crate::cli::console::{self, Console};
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, ExitResult, exit};
use crate::commands::eval;
use crate::project::{Project, mocks_of};

/// A server may list any number of tools, and each becomes a file.
const MAX_FILES: usize = 2000;

#[derive(Args)]
pub struct GenerateArgs {
    /// The folder to write to; with --convert, also a .yaml file [default: mcp-tests]
    #[arg(long, value_name = "PATH", help_heading = "Generating")]
    out: Option<PathBuf>,

    /// Convert this file and start no server: a recording, JSON Lines of request and response pairs, or an mcp-tester scenario
    #[arg(long, value_name = "FILE", conflicts_with_all = ["url", "command", "from"], help_heading = "Generating")]
    convert: Option<PathBuf>,

    /// With --convert: expect the recorded values, apart from times and ids, and not only their structure
    #[arg(long, requires = "convert", help_heading = "Generating")]
    exact: bool,

    #[command(flatten)]
    draft: eval::DraftArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

pub async fn run(args: &GenerateArgs, console: Console) -> ExitResult {
    let project = setup::project(&args.target)?;
    let project = project.as_ref();
    if args.draft.evals {
        let out = args.out.as_deref();
        return eval::generate(&args.draft, project, &args.target, &args.tools, out, console).await;
    }
    let out = args.out.clone().unwrap_or_else(|| usual_folder(project));
    if let Some(file) = &args.convert {
        return convert::run(file, &out, args.exact, project);
    }
    if convert::names_file(&out) || out.is_file() {
        return Err(CommandError::usage(
            "generate writes a file for each tool, resource and prompt, so --out must name a folder",
        ));
    }
    let setup = Setup::new("smoke", &[], project, &args.target, &args.tools, &RuleArgs::default())?;
    let existing = out.ancestors().find(|folder| output::exists(folder)).unwrap_or(Path::new("."));
    mcpassay_config::check_writable(&existing.join("mcpassay-probe.yaml"))?;

    let redactor = setup.redactor.clone();
    let mut names = Names {
        folder: &out,
        redactor: &redactor,
        taken: HashSet::new(),
        paths: HashMap::new(),
        kept: 0,
        surplus: 0,
    };
    let (samples, record) = setup
        .run(console, async |run| {
            mcpassay_scenario::recording::sample_all(run, |list, name| names.reserve(list, name))
                .await
        })
        .await?;
    let Some(samples) = samples.flatten() else { return Ok(explain(&record, console)) };
    if samples.is_empty() && names.kept == 0 {
        return Err(CommandError::local(
            "the server lists no tools, resources or prompts, so there is nothing to write",
        ));
    }

    let restorer = Restorer::new(project, crate::cli::target::variables(&args.target)?, &redactor);
    let (mut written, mut faulty) = (0, 0);
    for sample in &samples {
        let path = &names.paths[&(sample.list, sample.name.clone())];
        let text = match scenario(sample, &restorer).checked_text(
            path,
            project.map(Project::scope).unwrap_or_default(),
            mocks_of(project),
        ) {
            Ok(text) => text,
            Err(error) => {
                console::warn(&format!(
                    "this was not written, since `test` would reject it: {error}"
                ));
                continue;
            }
        };
        if output::write_new(path, &text).map_err(CommandError::local)? {
            let remark = remark(sample)
                .map(|remark| format!("  ({})", redactor.mask(&remark)))
                .unwrap_or_default();
            console::print(&format!(
                "{}\n",
                text::one_line(&format!("{}{remark}", path.display()))
            ))?;
            written += 1;
            faulty +=
                usize::from(sample.sample_calls.iter().any(|sample_call| {
                    matches!(sample_call.sample_outcome, SampleOutcome::Faulty(_))
                }));
        }
    }
    names.conclude(written, faulty, &record);
    Ok(match record.error {
        Some(_) => explain(&record, console),
        None if crate::commands::explore::tell_leaks(&record, console) => exit::FAILED,
        None => exit::PASSED,
    })
}

/// The first in which `test` looks.
pub fn usual_folder(project: Option<&Project>) -> PathBuf {
    let mut paths =
        project.into_iter().flat_map(|project| &project.section::<ScenariosSection>().paths);
    let folder = paths.find(|path| !path.is_file() && !convert::names_file(path));
    output::in_project(project, folder.map_or(Path::new("mcp-tests"), PathBuf::as_path))
}

/// Says why the server could not be tried, and gives the exit code.
pub(super) fn explain(record: &RunRecord, console: Console) -> u8 {
    match &record.error {
        Some(run_error) => console::tell(&terminal::run_error(run_error, console.stderr_style())),
        None => console::tell(&terminal::findings(&record.findings, console.stderr_style())),
    }
    record.exit_code().max(exit::FAILED)
}

/// Gives each thing its file.
struct Names<'a> {
    folder: &'a Path,
    redactor: &'a Redactor,
    /// In lower case, as some file systems see them.
    taken: HashSet<String>,
    paths: HashMap<(List, String), PathBuf>,
    kept: usize,
    surplus: usize,
}

impl Names<'_> {
    /// False if the file is there already, in which case nothing need be called.
    fn reserve(&mut self, list: List, name: &str) -> bool {
        let mut stem = format!("{}-{}", kind(list), output::file_stem(&self.redactor.mask(name)));
        if !self.taken.insert(stem.to_lowercase()) {
            stem = format!("{stem}-{}", output::mark(name));
        }
        let path = self.folder.join(stem + ".yaml");
        match () {
            () if output::exists(&path) => self.kept += 1,
            () if self.paths.len() == MAX_FILES => self.surplus += 1,
            () => return self.paths.insert((list, name.to_owned()), path).is_none(),
        }
        false
    }

    fn conclude(&self, written: usize, faulty: usize, record: &RunRecord) {
        let kept = if self.kept == 0 {
            String::new()
        } else {
            format!(
                ", and left {} that existed already (delete one to have it written anew)",
                text::count(self.kept, "file")
            )
        };
        console::tell(&format!(
            "Wrote {} to {}{kept}. `mcpassay test` runs them.\n",
            text::count(written, "scenario"),
            self.folder.display()
        ));
        if self.surplus > 0 {
            console::warn(&format!(
                "{} more were left out, past the limit of {MAX_FILES} in a run; run again for them",
                self.surplus
            ));
        }
        for left in &record.not_tested {
            console::warn(&format!("{}: {}. {}", left.subject, left.reason, left.help));
        }
        if faulty > 0 {
            console::warn(&format!(
                "{} will fail until the server is fixed",
                text::count(faulty, "scenario")
            ));
        } else if let errors @ 1.. = record.count(Severity::Error) {
            console::warn(&format!(
                "the server's replies have {}, which `mcpassay test` will report",
                text::count(errors, "error")
            ));
        }
    }
}

fn kind(list: List) -> &'static str {
    match list {
        List::Tools => "tool",
        List::Resources => "resource",
        List::Templates => "template",
        List::Prompts => "prompt",
    }
}

fn remark(sample: &Sample) -> Option<String> {
    let of_trial = |sample_call: &SampleCall| match &sample_call.sample_outcome {
        SampleOutcome::Faulty(why) => Some(format!("fails: {why}")),
        SampleOutcome::Unknown(why) => Some(format!("one step is skipped: {why}")),
        SampleOutcome::Works(_) | SampleOutcome::Refused => None,
    };
    sample
        .skip_reason
        .as_ref()
        .map(|skip_reason| format!("skipped: {skip_reason}"))
        .or_else(|| sample.sample_calls.iter().find_map(of_trial))
}

fn scenario(sample: &Sample, restorer: &Restorer) -> Scenario {
    let mask = |words: &str| restorer.redactor.mask(words).into_owned();
    let mut scenario = Scenario::named(&mask(&format!("{} {}", kind(sample.list), sample.name)));
    scenario
        .comments
        .push("Written by `mcpassay generate`, which never changes it again.".to_owned());
    // On a line of its own, a server's words could be a directive for an editor.
    scenario.comments.extend(
        sample.description.as_deref().map(|words| format!("The server says: {}", mask(words))),
    );
    scenario.head.insert("tags".to_owned(), json!(["generated", kind(sample.list)]));
    if let Some(skip_reason) = &sample.skip_reason {
        scenario.head.insert(
            "skip".to_owned(),
            format!("not tried ({skip_reason}); check the arguments, then remove `skip`").into(),
        );
    }
    if sample.may_write {
        scenario.head.insert("serial".to_owned(), true.into());
    }
    for sample_call in &sample.sample_calls {
        let mut step = Step::sending(
            Some(&mask(&sample_call.title)),
            sample_call.method,
            &restorer.restore(&sample_call.params),
        );
        match &sample_call.sample_outcome {
            SampleOutcome::Works(outline) => outline.0.iter().for_each(|(path, matcher)| {
                if restorer.redactor.find(path).is_empty() {
                    step.add("expect", path, restorer.restore(matcher));
                }
            }),
            SampleOutcome::Faulty(why) => {
                step.comments.push(format!("This failed when it was written: {}", mask(why)))
            }
            SampleOutcome::Unknown(why) if sample.skip_reason.is_none() => {
                if !sample_call.is_unhappy {
                    step.comments.push(
                        "Give this values that work, say what to expect, and remove `skip`."
                            .to_owned(),
                    );
                }
                step.set("skip", yaml_writer::escape_variables(&mask(why)));
            }
            SampleOutcome::Unknown(_) | SampleOutcome::Refused => {}
        }
        if sample_call.is_unhappy {
            step.add("expect", "$.is_error", true);
        }
        scenario.steps.push(step);
    }
    // With no step left to run, it would pass having tested nothing.
    let is_untried =
        |sample_call: &SampleCall| matches!(sample_call.sample_outcome, SampleOutcome::Unknown(_));
    if sample.skip_reason.is_none() && sample.sample_calls.iter().all(is_untried) {
        scenario.head.insert("skip".to_owned(), "each of its steps is skipped".into());
    }
    scenario
}

/// Puts `${name}` back where a request or a result had a secret or a mock's URL.
struct Restorer<'a> {
    redactor: &'a Redactor,
    /// The project's variables, each as its name and its value.
    project: &'a [(String, String)],
    /// Those of `--env`.
    given: Vec<(String, String)>,
    /// The project's examples as JSON.
    examples: String,
    /// Each value that is replaced wherever it is, with its variable's name. The longest come first.
    variables: Vec<(&'a str, &'a str)>,
}

/// Encloses the name of a variable until the text around it has been escaped.
/// It is random, so that no text of the server's can pass for a variable.
static NAME_MARK: LazyLock<String> =
    LazyLock::new(|| format!("\0{}\0", RandomState::new().hash_one(())));

impl<'a> Restorer<'a> {
    fn new(
        project: Option<&'a Project>,
        given: Vec<(String, String)>,
        redactor: &'a Redactor,
    ) -> Self {
        let examples =
            json!(project.map(|it| [&it.tool_examples, &it.prompt_examples])).to_string();
        let project = project.map_or(&[][..], |project| &project.variables);
        let is_fleeting = |name: &str, value: &str| {
            name.starts_with("mocks.") && name.ends_with(".url")
                || strength(value) > Strength::Guessable && !redactor.find(value).is_empty()
        };
        let mut variables: Vec<_> = project
            .iter()
            .filter(|(name, value)| is_fleeting(name, value))
            .map(|(name, value)| (&**value, &**name))
            .collect();
        variables.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        Self { redactor, project, given, examples, variables }
    }

    fn restore(&self, value: &Value) -> Value {
        let marked = |name: &str| format!("{0}{name}{0}", *NAME_MARK);
        let mut value = yaml_writer::map_text(value, &|text| {
            let replace =
                |text: String, (value, name): &(&str, &str)| text.replace(value, &marked(name));
            self.variables.iter().fold(text.to_owned(), replace)
        });
        // The redactor knows where a weak secret stands as one.
        self.redactor.replace_json(&mut value, &mut |secret| {
            let own = self.project.iter().find(|(_, value)| value == secret).map(|it| &*it.0);
            let given = self.given.iter().find(|(_, value)| value == secret).map(|it| &*it.0);
            match own.or_else(|| self.redactor.variable_holding(secret)) {
                Some(name) => marked(name),
                // The project file spells it out already, and the test needs it.
                None if self.examples.contains(&json!(secret).to_string()) => secret.to_owned(),
                None => marked(&format!("{}:-{MASK}", given.unwrap_or("MCP_SECRET"))),
            }
        });
        yaml_writer::map_text(&value, &|text| {
            let pieces = text.split(&*NAME_MARK).enumerate();
            let written = |(index, piece): (usize, &str)| match index % 2 {
                0 => yaml_writer::escape_variables(piece),
                _ => format!("${{{piece}}}"),
            };
            pieces.map(written).collect()
        })
    }
}
