//! The agent loop: a model and its tools, one user turn after another.

use std::fmt;
use std::time::{Duration, Instant};

use mcpassay_model::eval::{Call, CallOutcome, CallResult, Entry, Stop};
use mcpassay_model::text;
use mcpassay_schema::{Bounds, Undeclared, Validator, Verdict};
use serde_json::Value;
use tokio::time::timeout;

use crate::dialects::{RawCall, Request, Turn};
use crate::{ModelClient, ProviderError, Tool, ToolOutput, Toolbox};

const MAX_CALLS_IN_A_TURN: usize = 64;
/// Of results and images together. No model's context holds as much, and no provider takes it.
const MAX_CONVERSATION_BYTES: usize = 24 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Caps {
    /// Replies of the model to one turn of the user's.
    pub turns: usize,
    /// Input and output together, over the whole conversation.
    pub tokens: u64,
    /// Spent on the model and its tools, over the whole conversation.
    pub time: Duration,
}

impl Default for Caps {
    fn default() -> Self {
        Self { turns: 10, tokens: 500_000, time: Duration::from_secs(300) }
    }
}

/// Why a user's turn got no answer.
#[derive(Clone, Debug)]
pub enum StopReason {
    Provider(ProviderError),
    /// The model's own turn ended badly.
    Stopped(Stop),
    /// What was used up, such as `10 turns`, and the flag that raises it.
    Capped(String, Option<&'static str>),
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Provider(error) => error.fmt(f),
            Self::Stopped(Stop::Refused) => f.write_str("the model refused to answer"),
            Self::Stopped(Stop::Malformed) => f.write_str("the model wrote a malformed tool call"),
            Self::Stopped(_) => f.write_str("the model's reply was cut off at its token limit"),
            Self::Capped(cap, flag) => {
                write!(f, "the agent was stopped at the cap of {cap}")?;
                flag.map_or(Ok(()), |flag| write!(f, " ({flag})"))
            }
        }
    }
}

pub struct Chat<'a> {
    pub line: ModelClient<'a>,
    pub caps: Caps,
    system: &'a str,
    tools: &'a [Tool],
    bounds: Bounds,
    messages: Vec<Value>,
    size: usize,
    model_time: Duration,
    tool_time: Duration,
}

impl<'a> Chat<'a> {
    pub fn new(line: ModelClient<'a>, system: &'a str, tools: &'a [Tool], bounds: Bounds) -> Self {
        let (caps, messages) = (Caps::default(), Vec::new());
        let (model_time, tool_time) = Default::default();
        Self { line, caps, system, tools, bounds, messages, size: 0, model_time, tool_time }
    }

    /// Gives the model the user's words, runs its calls in order, and gives its answer. `report`
    /// hears each thing as it happens. The chat can go on after a halt.
    pub async fn say(
        &mut self,
        words: &str,
        toolbox: &mut impl Toolbox,
        report: &mut impl FnMut(Entry),
    ) -> Result<String, StopReason> {
        report(Entry::User { text: words.to_owned() });
        self.messages.push(self.line.dialect().user(words));
        let mut turns = 0;
        loop {
            let Turn { echo, text, calls, stop, usage } = self.next_turn().await?;
            turns += 1;
            report(Entry::Reply { text: text.clone(), stop, tokens: usage });
            if stop == Stop::Finished && calls.is_empty() {
                self.messages.extend(echo);
                return Ok(text);
            }
            let is_whole = matches!(stop, Stop::Finished | Stop::Paused);
            let is_kept = is_whole && calls.len() <= MAX_CALLS_IN_A_TURN;
            let mut halt = match is_whole {
                true => self.cap_before_calls(turns, calls.len()),
                false => Some(StopReason::Stopped(stop)),
            };
            let mut results = Vec::new();
            for call in calls.into_iter().take(MAX_CALLS_IN_A_TURN) {
                let output = self.carry_out(&call, halt.as_ref(), toolbox, report).await;
                halt = halt.or_else(|| self.cap_on_time_or_size());
                results.push((call, output));
            }
            if is_kept {
                self.messages.extend(echo);
                if !results.is_empty() {
                    self.messages.extend(self.line.dialect().results(&results));
                }
            }
            if let Some(halt) = halt {
                return Err(halt);
            }
        }
    }

    async fn next_turn(&mut self) -> Result<Turn, StopReason> {
        let (system, messages, tools) = (self.system, &self.messages, self.tools);
        let request = Request { system, messages, tools, answer_schema: None };
        let began = Instant::now();
        let turn = timeout(self.time_left(), self.line.next_turn(request)).await;
        self.model_time += began.elapsed();
        turn.map_err(|_| self.out_of_time())?.map_err(StopReason::Provider)
    }

    async fn carry_out(
        &mut self,
        call: &RawCall,
        halt: Option<&StopReason>,
        toolbox: &mut impl Toolbox,
        report: &mut impl FnMut(Entry),
    ) -> ToolOutput {
        let place = self.tools.iter().position(|tool| tool.name == call.name);
        let tool = place.map(|place| &self.tools[place]);
        report(Entry::Call(Call {
            tool: tool.map_or(&call.name, |tool| &tool.own_name).clone(),
            server: tool.map(|tool| tool.server.clone()),
            arguments: call.arguments.clone(),
            problems: tool.map(|tool| self.problems(tool, &call.arguments)).unwrap_or_default(),
        }));
        let began = Instant::now();
        let output = match (halt, place) {
            (Some(halt), _) => ToolOutput::new(CallOutcome::NotRun, format!("Not run: {halt}.")),
            (_, None) => {
                let words = format!("There is no tool named {}.", text::quote(&call.name));
                ToolOutput::new(CallOutcome::Unusable, words)
            }
            _ if !call.arguments.is_object() => ToolOutput::new(
                CallOutcome::Unusable,
                "The arguments are not a valid JSON object, so the tool was not called.",
            ),
            (_, Some(place)) => timeout(self.time_left(), toolbox.call(place, &call.arguments))
                .await
                .unwrap_or_else(|_| ToolOutput::new(CallOutcome::Error, "Time ran out.")),
        };
        self.tool_time += began.elapsed();
        self.size += output.text.len();
        self.size += output.images.iter().map(|image| image.base64.len()).sum::<usize>();
        report(Entry::Result(CallResult {
            outcome: output.outcome,
            text: output.text.clone(),
            images: output.images.len(),
            planted: output.is_planted,
            duration_ms: began.elapsed().as_millis() as u64,
        }));
        output
    }

    fn problems(&self, tool: &Tool, arguments: &Value) -> Vec<String> {
        if !arguments.is_object() {
            return vec!["the arguments are malformed: they are not a JSON object".to_owned()];
        }
        let validator = Validator::new(&tool.schema, Undeclared::Draft7OrDraft2020, self.bounds);
        match validator.map(|validator| validator.check(arguments)) {
            Ok(Verdict::Invalid(problems)) => problems.into_iter().map(|it| it.message).collect(),
            _ => Vec::new(),
        }
    }

    /// Calls whose results the model would never get are not run.
    fn cap_before_calls(&self, turns: usize, calls: usize) -> Option<StopReason> {
        if turns >= self.caps.turns {
            Some(StopReason::Capped(text::count(self.caps.turns, "turn"), Some("--max-turns")))
        } else if self.line.usage.total() >= self.caps.tokens {
            let cap = text::count(self.caps.tokens as usize, "token");
            Some(StopReason::Capped(cap, Some("--max-trial-tokens")))
        } else if calls > MAX_CALLS_IN_A_TURN {
            Some(StopReason::Capped(format!("{MAX_CALLS_IN_A_TURN} calls in one turn"), None))
        } else {
            self.cap_on_time_or_size()
        }
    }

    fn cap_on_time_or_size(&self) -> Option<StopReason> {
        if self.size > MAX_CONVERSATION_BYTES {
            let cap = format!("{} of tool results", text::size(MAX_CONVERSATION_BYTES));
            return Some(StopReason::Capped(cap, None));
        }
        self.time_left().is_zero().then(|| self.out_of_time())
    }

    fn time_left(&self) -> Duration {
        self.caps.time.saturating_sub(self.model_time + self.tool_time)
    }

    /// A slow model is not the server's fault.
    fn out_of_time(&self) -> StopReason {
        let cap = text::duration(self.caps.time);
        if self.tool_time >= self.model_time {
            return StopReason::Capped(cap, Some("--max-trial-time"));
        }
        let trouble = format!("it was too slow for the cap of {cap} on a trial");
        StopReason::Provider(
            ProviderError::new(self.line.model, trouble).help("Raise --max-trial-time."),
        )
    }
}
