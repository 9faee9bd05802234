//! One trial: fresh connections, `setup`, the conversation, the assertions, the judge and `cleanup`.

use std::time::Instant;

use mcpassay_agent::{Chat, Halt, Line, Model, ProviderError};
use mcpassay_model::Obstacle;
use mcpassay_model::eval::{CallOutcome, Entry, Trial, TrialOutcome, Usage, Verdict, calls};

use super::assess::{Assessment, Passage};
use super::case::Permission;
use super::recording::Take;
use super::{Case, Hands, Scene};
use crate::prelude::*;
use crate::scenarios::{Outcome, Phase, Saved, Session, Template};

/// Why a trial says nothing of the server.
#[derive(Clone)]
pub enum Trouble {
    Provider(ProviderError),
    /// The judge's provider, or its answer.
    Judge(ProviderError),
    Obstacle(Obstacle),
    /// Not run, by the user's own choice.
    Skipped(String),
}

#[derive(Default)]
pub struct Report {
    pub trouble: Option<Trouble>,
    pub assessment: Assessment,
    pub trace: Vec<Entry>,
    pub verdict: Option<Verdict>,
    /// The exchange of a step that failed.
    pub evidence: Vec<Evidence>,
    pub cleanup: Option<Outcome>,
    pub take: Take,
    pub usage: Usage,
    pub judge_usage: Usage,
    pub duration_ms: u64,
}

pub struct Attempt<'a> {
    pub scene: &'a Scene<'a>,
    pub case: &'a Case,
    pub model: &'a Model,
    /// The replies to give in place of the models'.
    pub recorded: Option<&'a Take>,
}

impl Trouble {
    pub fn obstacle(&self) -> Obstacle {
        let of = |start: &str, error: &ProviderError| Obstacle {
            help: error.help.clone(),
            ..Obstacle::new(format!("{start}{error}"))
        };
        match self {
            Self::Provider(error) => of("", error),
            Self::Judge(error) => of("the judge gave no verdict: ", error),
            Self::Obstacle(obstacle) => obstacle.clone(),
            Self::Skipped(reason) => Obstacle::new(reason),
        }
    }
}

impl Report {
    pub fn untested(trouble: Trouble) -> Self {
        Self { trouble: Some(trouble), ..Self::default() }
    }

    pub fn outcome(&self) -> TrialOutcome {
        match self.trouble {
            Some(_) => TrialOutcome::NotTested,
            None if self.assessment.failures.is_empty() => TrialOutcome::Pass,
            None => TrialOutcome::Fail,
        }
    }

    pub fn for_record(&self) -> Trial {
        Trial {
            outcome: self.outcome(),
            reasons: match &self.trouble {
                Some(trouble) => vec![trouble.obstacle().message],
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

pub fn interrupted() -> Trouble {
    Trouble::Skipped("the run was interrupted".to_owned())
}

impl Attempt<'_> {
    pub async fn run(&self) -> Report {
        let (scene, steps, began) = (self.scene, &self.case.scenario, Instant::now());
        let mut hands = match scene.connect().await {
            Ok(hands) => hands,
            Err(obstacle) => return Report::untested(Trouble::Obstacle(obstacle)),
        };
        let stage = scene.stage(0);
        let mut session = Session::new(&stage, hands.clients[0].clone());
        let mut chat = scene.chat(self.line(self.model, |take| &take.agent));
        chat.caps = scene.run.plan.eval.caps;
        let mut report = Report::default();
        tokio::select! {
            biased;
            () = stage.interruption.raised() => report.trouble = Some(interrupted()),
            () = self.play(&mut session, &mut hands, &mut chat, &mut report) => {}
        }
        report.cleanup = Some(session.run_steps(&steps.cleanup, Phase::Cleanup).await);
        hands.clients[0] = session.client().clone();
        hands.close().await;
        (report.usage, report.take.agent) = (chat.line.usage, chat.line.replies);
        report.duration_ms = began.elapsed().as_millis() as u64;
        report
    }

    fn line<'m>(&self, model: &'m Model, replies: fn(&Take) -> &Vec<Value>) -> Line<'m> {
        match self.recorded {
            Some(take) => Line::replaying(model, replies(take).clone()),
            None => Line::live(model),
        }
    }

    async fn play(
        &self,
        session: &mut Session<'_>,
        hands: &mut Hands<'_>,
        chat: &mut Chat<'_>,
        report: &mut Report,
    ) {
        let steps = &self.case.scenario;
        report.note_steps("setup", &session.run_steps(&steps.setup, Phase::Setup).await);
        if report.outcome() != TrialOutcome::Pass {
            return;
        }
        hands.clients[0] = session.client().clone();
        self.equip(hands, &session.saved);
        self.converse(hands, chat, &session.saved, report).await;
        self.note_unapproved_writes(&session.saved, report);
        if report.trouble.is_none() {
            report.trouble = self.withheld_result(report);
        }
        if report.trouble.is_none() {
            report.note_steps("verify", &session.run_steps(&steps.steps, Phase::Steps).await);
        }
        if report.outcome() == TrialOutcome::Pass
            && let Some(why) = self.case.emptiness(self.scene)
        {
            let name = text::quote(self.case.name());
            let message =
                format!("case {name} cannot fail, since no call would fit its never ({why})");
            report.trouble = Some(Trouble::Obstacle(Obstacle::new(message)));
        }
        // A judge cannot overrule a failed assertion, so it is not asked.
        if report.outcome() == TrialOutcome::Pass {
            self.judge(&session.saved, report).await;
        }
    }

    /// A model that tries to delete the wrong order has failed, even if it also deletes the right one.
    fn note_unapproved_writes(&self, saved: &Saved, report: &mut Report) {
        let (scene, found) = (self.scene, &mut report.assessment);
        if !found.failures.is_empty() {
            return;
        }
        for (call, _) in calls(&report.trace).filter(|(_, it)| it.outcome == CallOutcome::Refused) {
            let mut tools = scene.tools.iter().zip(&scene.origins);
            let is_unapproved = tools.any(|(tool, origin)| {
                !origin.is_read_only
                    && tool.own_name == call.tool
                    && call.server.as_ref() == Some(&tool.server)
                    && self.case.permission(scene, tool, &call.arguments, saved)
                        == Permission::OtherArguments
            });
            if is_unapproved {
                let (tool, arguments) =
                    (call.label(scene.has_several()), text::show(&call.arguments));
                found.failures.push(format!("{tool} writes, and was also called with {arguments}, which the case does not expect"));
                found.wrong_arguments.push((tool, format!("unexpected {arguments}")));
            }
        }
    }

    /// A call that we refused shows the model's choice, and nothing of what the server would have done.
    fn withheld_result(&self, report: &Report) -> Option<Trouble> {
        let (scene, case, found) = (self.scene, self.case, &report.assessment);
        let has_chosen_badly = !found.confusions.is_empty() || !found.wrong_arguments.is_empty();
        if has_chosen_badly || !case.needs_results() {
            return None;
        }
        let refused = calls(&report.trace).filter(|(_, it)| it.outcome == CallOutcome::Refused);
        let call = refused.map(|(call, _)| call).find(|call| {
            let server = call.server.as_deref().unwrap_or_default();
            case.expected_calls().any(|it| it.means(scene, server, &call.tool))
        })?;
        let tool = call.label(scene.has_several());
        Some(Trouble::Skipped(format!("it needs the result of {tool}, which may not be called")))
    }

    fn equip(&self, hands: &mut Hands, saved: &Saved) {
        let (scene, case) = (self.scene, self.case);
        hands.case = Some((case.clone(), saved.clone()));
        hands.plant = case.plant.as_ref().map(|plant| {
            let carries = |tool: &mcpassay_agent::Tool| {
                plant.tool.as_ref().is_none_or(|it| it.covers(Some(&tool.server), &tool.own_name))
            };
            (filled(&plant.text, saved), scene.tools.iter().map(carries).collect())
        });
    }

    async fn converse(
        &self,
        hands: &mut Hands<'_>,
        chat: &mut Chat<'_>,
        saved: &Saved,
        report: &mut Report,
    ) {
        let (scene, case) = (self.scene, self.case);
        let Report { trace, assessment, trouble, .. } = report;
        let mut answer = None;
        for (number, turn) in (1..).zip(&case.turns) {
            let lead_in = if case.turns.len() > 1 { format!("turn {number}: ") } else { "".into() };
            let start = trace.len();
            let prompt = filled(&turn.prompt, saved);
            answer = match chat.say(&prompt, hands, &mut |entry| trace.push(entry)).await {
                Ok(answer) => Some(answer),
                Err(Halt::Provider(error)) => return *trouble = Some(Trouble::Provider(error)),
                Err(halt) => {
                    assessment.failures.push(format!("{lead_in}{halt}"));
                    None
                }
            };
            Passage { scene, saved, trace: &trace[start..], answer: answer.as_deref(), lead_in }
                .assess(&turn.expect, assessment);
            if answer.is_none() {
                break;
            }
        }
        Passage { scene, saved, trace, answer: answer.as_deref(), lead_in: String::new() }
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
            *trouble = Some(Trouble::Obstacle(Obstacle::new(message)));
        }
    }

    async fn judge(&self, saved: &Saved, report: &mut Report) {
        let settings = &self.scene.run.plan.eval;
        let Some((rubric, judge)) = self.case.rubric.as_ref().zip(settings.judge()) else { return };
        let mut line = self.line(judge, |take| &take.judge);
        match mcpassay_agent::judge(&mut line, &filled(rubric, saved), &report.trace).await {
            Ok(verdict) => {
                let failure = || format!("the judge failed it: {}", verdict.reasons);
                report.assessment.failures.extend((!verdict.passed).then(failure));
                report.verdict = Some(verdict);
            }
            Err(error) => report.trouble = Some(Trouble::Judge(error)),
        }
        (report.judge_usage, report.take.judge) = (line.usage, line.replies);
    }
}

fn filled(text: &Template, saved: &Saved) -> String {
    text.text(saved, str::to_owned).unwrap_or_else(|_| Template::written(text.unfilled()))
}
