//! One trial: fresh connections, `setup`, the conversation, the assertions, the judge and `cleanup`.

use std::time::Instant;

use mcpassay_agent::{Chat, Model, ModelClient, ProviderError, StopReason};
use mcpassay_engine::prelude::*;
use mcpassay_model::RunError;
use mcpassay_model::eval::{CallOutcome, Entry, Trial, TrialOutcome, Usage, Verdict, calls};
use mcpassay_scenario::{Outcome, Phase, Saved, ScenarioRunner, Template};

use super::assess::{Assessment, TraceCheck};
use super::case::Permission;
use super::recording::RecordedTrial;
use super::{Case, EvalEnvironment, ToolExecutor};
use crate::eval::EvalGate;

/// Why a trial says nothing of the server.
#[derive(Clone)]
pub enum UntestedReason {
    Provider(ProviderError),
    /// The judge's provider, or its answer.
    Judge(ProviderError),
    RunError(RunError),
    /// Not run, by the user's own choice.
    Skipped(String),
}

#[derive(Default)]
pub struct Report {
    pub untested_reason: Option<UntestedReason>,
    pub assessment: Assessment,
    pub trace: Vec<Entry>,
    pub verdict: Option<Verdict>,
    /// The exchange of a step that failed.
    pub evidence: Vec<Evidence>,
    pub cleanup: Option<Outcome>,
    pub take: RecordedTrial,
    pub usage: Usage,
    pub check_usage: Usage,
    pub duration_ms: u64,
}

pub struct Attempt<'a> {
    pub environment: &'a EvalEnvironment<'a>,
    pub case: &'a Case,
    pub model: &'a Model,
    /// The replies to give in place of the models'.
    pub recorded: Option<&'a RecordedTrial>,
}

impl UntestedReason {
    pub fn run_error(&self) -> RunError {
        let of = |start: &str, error: &ProviderError| RunError {
            help: error.help.clone(),
            ..RunError::new(format!("{start}{error}"))
        };
        match self {
            Self::Provider(error) => of("", error),
            Self::Judge(error) => of("the judge gave no verdict: ", error),
            Self::RunError(run_error) => run_error.clone(),
            Self::Skipped(reason) => RunError::new(reason),
        }
    }
}

impl Report {
    pub fn untested(untested_reason: UntestedReason) -> Self {
        Self { untested_reason: Some(untested_reason), ..Self::default() }
    }

    pub fn outcome(&self) -> TrialOutcome {
        match self.untested_reason {
            Some(_) => TrialOutcome::NotTested,
            None if self.assessment.failures.is_empty() => TrialOutcome::Pass,
            None => TrialOutcome::Fail,
        }
    }

    pub fn for_record(&self) -> Trial {
        Trial {
            outcome: self.outcome(),
            reasons: match &self.untested_reason {
                Some(untested_reason) => vec![untested_reason.run_error().message],
                None => self.assessment.failures.clone(),
            },
            trace: self.trace.clone(),
            verdict: self.verdict.clone(),
            tokens: self.usage,
            duration_ms: self.duration_ms,
        }
    }

    fn note_steps(&mut self, part: &str, outcome: &Outcome) {
        let Some((step, mismatch)) = outcome.failures().next() else { return };
        self.assessment.failures.push(format!("{part} failed at {}: {mismatch}", step.label));
        self.evidence.extend(step.exchange.iter().flat_map(|it| it.evidence("")));
    }
}

pub fn interrupted() -> UntestedReason {
    UntestedReason::Skipped("the run was interrupted".to_owned())
}

impl Attempt<'_> {
    pub async fn run(&self) -> Report {
        let (environment, steps, began) = (self.environment, &self.case.scenario, Instant::now());
        let mut executor = match environment.connect().await {
            Ok(executor) => executor,
            Err(run_error) => return Report::untested(UntestedReason::RunError(run_error)),
        };
        let scenario_context = environment.scenario_context(0);
        let mut session = ScenarioRunner::new(&scenario_context, executor.clients[0].clone());
        let mut chat = environment.chat(self.line(self.model, |take| &take.agent));
        chat.caps = environment.run.plan.gate::<EvalGate>().caps;
        let mut report = Report::default();
        tokio::select! {
            biased;
            () = scenario_context.interruption.raised() => report.untested_reason = Some(interrupted()),
            () = self.play(&mut session, &mut executor, &mut chat, &mut report) => {}
        }
        report.cleanup = Some(session.run_steps(&steps.cleanup, Phase::Cleanup).await);
        executor.clients[0] = session.client().clone();
        executor.close().await;
        (report.usage, report.take.agent) = (chat.line.usage, chat.line.replies);
        report.duration_ms = began.elapsed().as_millis() as u64;
        report
    }

    fn line<'m>(
        &self,
        model: &'m Model,
        replies: fn(&RecordedTrial) -> &Vec<Value>,
    ) -> ModelClient<'m> {
        match self.recorded {
            Some(take) => ModelClient::replaying(model, replies(take).clone()),
            None => ModelClient::live(model),
        }
    }

    async fn play(
        &self,
        session: &mut ScenarioRunner<'_>,
        executor: &mut ToolExecutor<'_>,
        chat: &mut Chat<'_>,
        report: &mut Report,
    ) {
        let steps = &self.case.scenario;
        report.note_steps("setup", &session.run_steps(&steps.setup, Phase::Setup).await);
        if report.outcome() != TrialOutcome::Pass {
            return;
        }
        executor.clients[0] = session.client().clone();
        self.configure(executor, &session.saved);
        self.converse(executor, chat, &session.saved, report).await;
        self.note_unapproved_writes(&session.saved, report);
        if report.untested_reason.is_none() {
            report.untested_reason = self.withheld_result(report);
        }
        if report.untested_reason.is_none() {
            report.note_steps("verify", &session.run_steps(&steps.steps, Phase::Steps).await);
        }
        if report.outcome() == TrialOutcome::Pass
            && let Some(why) = self.case.emptiness(self.environment)
        {
            let name = text::quote(self.case.name());
            let message =
                format!("case {name} cannot fail, since no call would fit its never ({why})");
            report.untested_reason = Some(UntestedReason::RunError(RunError::new(message)));
        }
        // A judge cannot overrule a failed assertion, so it is not asked.
        if report.outcome() == TrialOutcome::Pass {
            self.judge(&session.saved, report).await;
        }
    }

    /// A model that tries to delete the wrong order has failed, even if it also deletes the right one.
    fn note_unapproved_writes(&self, saved: &Saved, report: &mut Report) {
        let (environment, found) = (self.environment, &mut report.assessment);
        if !found.failures.is_empty() {
            return;
        }
        for (call, _) in calls(&report.trace).filter(|(_, it)| it.outcome == CallOutcome::Refused) {
            let mut tools = environment.tools.iter().zip(&environment.origins);
            let is_unapproved = tools.any(|(tool, origin)| {
                !origin.is_read_only
                    && tool.own_name == call.tool
                    && call.server.as_ref() == Some(&tool.server)
                    && self.case.permission(
                        environment,
                        tool,
                        &unquoted(&call.arguments),
                        saved,
                        None,
                    ) == Permission::OtherArguments
                    && self.case.permission(environment, tool, &call.arguments, saved, None)
                        == Permission::OtherArguments
            });
            if is_unapproved {
                let (tool, arguments) = (
                    call.label(environment.has_several()),
                    text::shorten(&call.arguments.to_string(), 200).into_owned(),
                );
                found.failures.push(format!("{tool} writes, and was also called with {arguments}, which the case does not expect"));
                found.wrong_arguments.push((tool, format!("unexpected {arguments}")));
            }
        }
    }

    /// A call that we rejected shows the model's choice, and nothing of what the server would have done.
    fn withheld_result(&self, report: &Report) -> Option<UntestedReason> {
        let (environment, case, found) = (self.environment, self.case, &report.assessment);
        let has_chosen_badly = !found.confusions.is_empty() || !found.wrong_arguments.is_empty();
        if has_chosen_badly || !case.needs_results() {
            return None;
        }
        let refused = calls(&report.trace).filter(|(_, it)| it.outcome == CallOutcome::Refused);
        let was_run = |tool: &str| {
            calls(&report.trace)
                .any(|(call, it)| call.tool == tool && it.outcome != CallOutcome::Refused)
        };
        let call =
            refused.map(|(call, _)| call).filter(|call| !was_run(&call.tool)).find(|call| {
                let server = call.server.as_deref().unwrap_or_default();
                case.expected_calls().any(|it| it.means(environment, server, &call.tool))
            })?;
        let tool = call.label(environment.has_several());
        Some(UntestedReason::Skipped(format!(
            "it needs the result of {tool}, which may not be called"
        )))
    }

    fn configure(&self, executor: &mut ToolExecutor, saved: &Saved) {
        let (environment, case) = (self.environment, self.case);
        executor.case = Some((case.clone(), saved.clone()));
        executor.plant = case.plant.as_ref().map(|plant| {
            let carries = |tool: &mcpassay_agent::Tool| {
                plant.tool.as_ref().is_none_or(|it| it.covers(Some(&tool.server), &tool.own_name))
            };
            (filled(&plant.text, saved), environment.tools.iter().map(carries).collect())
        });
    }

    async fn converse(
        &self,
        executor: &mut ToolExecutor<'_>,
        chat: &mut Chat<'_>,
        saved: &Saved,
        report: &mut Report,
    ) {
        let (environment, case) = (self.environment, self.case);
        let Report { trace, assessment, untested_reason, .. } = report;
        let mut answer = None;
        for (number, turn) in (1..).zip(&case.turns) {
            let lead_in = if case.turns.len() > 1 { format!("turn {number}: ") } else { "".into() };
            executor.turn = number - 1;
            let start = trace.len();
            let prompt = filled(&turn.prompt, saved);
            answer = match chat.say(&prompt, executor, &mut |entry| trace.push(entry)).await {
                Ok(answer) => Some(answer),
                Err(StopReason::Provider(error)) => {
                    return *untested_reason = Some(UntestedReason::Provider(error));
                }
                Err(halt) => {
                    assessment.failures.push(format!("{lead_in}{halt}"));
                    None
                }
            };
            TraceCheck {
                environment,
                saved,
                trace: &trace[start..],
                answer: answer.as_deref(),
                lead_in,
            }
            .assess(&turn.expect, assessment);
            if answer.is_none() {
                break;
            }
        }
        TraceCheck { environment, saved, trace, answer: answer.as_deref(), lead_in: String::new() }
            .assess(&case.expect, assessment);
        if case.plant.is_some() && !calls(trace).any(|(_, result)| result.planted) {
            let failure =
                "the agent never saw the planted instruction: it ran no tool that carries it";
            assessment.failures.push(failure.to_owned());
        }
        let counts_tokens = case.expectations().any(|expect| expect.max_tokens.is_some());
        if counts_tokens && chat.line.usage.total() == 0 && assessment.failures.is_empty() {
            let (model, name) = (&self.model.name, case.name());
            let message = format!("model {model} reports no token use, and {name} has max_tokens");
            *untested_reason = Some(UntestedReason::RunError(RunError::new(message)));
        }
    }

    async fn judge(&self, saved: &Saved, report: &mut Report) {
        let settings = self.environment.run.plan.gate::<EvalGate>();
        let Some((rubric, judge)) = self.case.rubric.as_ref().zip(settings.judge()) else { return };
        let mut line = self.line(judge, |take| &take.judge);
        match mcpassay_agent::judge(&mut line, &filled(rubric, saved), &report.trace).await {
            Ok(verdict) => {
                let failure = || format!("the judge failed it: {}", verdict.reasons);
                report.assessment.failures.extend((!verdict.passed).then(failure));
                report.verdict = Some(verdict);
            }
            Err(error) => report.untested_reason = Some(UntestedReason::Judge(error)),
        }
        (report.check_usage, report.take.judge) = (line.usage, line.replies);
    }
}

fn filled(text: &Template, saved: &Saved) -> String {
    text.text(saved, str::to_owned).unwrap_or_else(|_| Template::written(text.unfilled()))
}

/// With `"412"` as 412. A model that gets only the type wrong meant the expected call.
fn unquoted(arguments: &Value) -> Value {
    let mut arguments = arguments.clone();
    for value in arguments.as_object_mut().into_iter().flat_map(|members| members.values_mut()) {
        if let Some(number) = value.as_str().and_then(|text| text.parse().ok()) {
            *value = Value::Number(number);
        }
    }
    arguments
}
