//! The command that shows a finding again.

use mcpassay_model::{Finding, GateId, Revision, Severity, text};
use mcpassay_wire::{Purpose, Sent};

/// A command line longer than this is of no use to a reader.
const MAX_ARGUMENTS_LENGTH: usize = 20_000;

/// How the user called us, as words that are already quoted for a shell.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// Such as `check`, or `call get_order --args '{}'`.
    pub command: String,
    /// Flags that only gates take, such as `--allow-tool`.
    pub gate_flags: Vec<String>,
    /// Flags that any command takes, then the URL or `-- COMMAND`.
    pub target: Vec<String>,
    /// A command that sets up the whole run by itself, and takes only flags that select rules.
    pub whole_command: Option<String>,
}

/// A tool call that shows a finding by itself.
#[derive(Clone, Debug)]
pub struct Call {
    tool: String,
    arguments: String,
}

impl Call {
    pub fn new(tool: &str, arguments: &serde_json::Value) -> Option<Self> {
        let arguments = text::printable_json(&arguments.to_string()).into_owned();
        let is_typable =
            !tool.is_empty() && !tool.starts_with('-') && !tool.contains(text::is_deceptive);
        (is_typable && tool.len() + arguments.len() <= MAX_ARGUMENTS_LENGTH)
            .then(|| Self { tool: tool.to_owned(), arguments })
    }

    pub fn of(sent: &Sent) -> Option<Self> {
        let params = Some(sent.params())
            .filter(|_| sent.method() == "tools/call" && sent.purpose == Purpose::Ordinary)?;
        let is_plain =
            !sent.allows_task() && params["_meta"].get(mcpassay_wire::meta::LOG_LEVEL).is_none();
        Self::new(params["name"].as_str().filter(|_| is_plain)?, params.get("arguments")?)
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.arguments.contains(text)
    }
}

/// What brought a finding out, and so must happen again for it to show.
#[derive(Clone, Debug)]
pub enum Trigger {
    /// What the rule's own gate sends for it.
    Rule,
    /// The traffic of this gate, in which a rule saw it in passing.
    Gate(GateId),
    /// One call, in the traffic of this gate, or else among the first calls.
    Call(Call, Option<GateId>),
    /// The start of a command that the gate wrote itself.
    Command(String),
}

impl Invocation {
    /// `revision` is given if detection would pick another. `gates` are those of the run.
    pub fn reproduce(
        &self,
        finding: &Finding,
        trigger: &Trigger,
        gates: &[GateId],
        revision: Option<Revision>,
    ) -> String {
        let mut words = vec!["mcpassay".to_owned()];
        let only = format!("--only {}", finding.rule);
        let own = self.whole_command.as_ref();
        match (trigger, own) {
            (Trigger::Call(call, _), _) => words.extend([
                "call".to_owned(),
                shell_word(&call.tool),
                "--args".to_owned(),
                shell_word(&call.arguments),
            ]),
            (Trigger::Command(command), None) => words.push(command.clone()),
            (Trigger::Gate(gate), _) if gates == [*gate] => words.push(self.command.clone()),
            (Trigger::Gate(gate), _) => {
                words.extend([
                    own.unwrap_or(&self.command).clone(),
                    only,
                    format!("--only {gate}"),
                ]);
            }
            _ => words.extend([own.unwrap_or(&self.command).clone(), only]),
        }
        // Without it, a report only counts the notes.
        words.extend((finding.severity == Severity::Note).then(|| "-v".to_owned()));
        let is_call = matches!(trigger, Trigger::Call(..));
        if own.is_none() && !is_call {
            words.extend(self.gate_flags.iter().cloned());
        }
        if own.is_none() || is_call {
            words.extend(revision.map(|revision| format!("--revision {revision}")));
            words.extend(self.target.iter().cloned());
        }
        words.join(" ")
    }
}

/// Quotes for a POSIX shell, always in single quotes, inside which JSON reads as itself.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:@,+=".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
