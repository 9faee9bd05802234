//! One tool being fuzzed: where its cases come from, and how it has fared.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use mcpassay_engine::call_outcome::leaves;
use mcpassay_engine::context::{GateContext, Tool};
use mcpassay_engine::passive::shapes::schemas::undeclared;
use mcpassay_engine::prelude::*;
use mcpassay_model::revision::STRUCTURED_OUTPUT;
use mcpassay_schema::{Case, Cases, Harmless, Undeclared, Validator, Verdict};
use mcpassay_wire::Exchange;

use super::budget::Clock;
use super::finding::Found;
use super::slowness::asked_wait;

/// A tool's cases have run out once this many in a row hold nothing valid that is new.
const MAX_STALE: usize = 400;
/// Later cases may repeat, which keeps memory flat.
const MAX_REMEMBERED: usize = 4096;
/// For a tool that has not answered yet.
const FIRST_TIMEOUT: Duration = Duration::from_secs(5);
const MIN_TIMEOUT: Duration = Duration::from_millis(250);
/// A server that we cannot restart is not asked to wait for more than this many of its units.
const MAX_ASKED_WAIT: f64 = 5.0;

#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Counts {
    pub cases: usize,
    pub valid: usize,
    pub accepted: usize,
    pub refused: usize,
    #[serde(skip)]
    pub random: usize,
    /// Valid cases that were accepted.
    #[serde(skip)]
    pub worked: usize,
    /// Invalid cases that were rejected.
    #[serde(skip)]
    pub rightly_rejected: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Mean {
    total: Duration,
    count: u32,
}

impl Mean {
    pub fn add(&mut self, sample: Duration) {
        (self.total, self.count) = (self.total + sample, self.count.saturating_add(1));
    }

    pub fn get(self) -> Option<Duration> {
        self.total.checked_div(self.count)
    }
}

/// Why a tool was tested less than it could be.
pub struct Shortfall {
    pub reason: &'static str,
    pub detail: Option<String>,
    pub help: &'static str,
}

pub struct FuzzTarget<'a> {
    pub tool: Tool<'a>,
    pub cases: Cases,
    input: Validator,
    /// One that ignores formats, and one that asserts them.
    pub output: Option<[Validator; 2]>,
    pub counts: Counts,
    /// The rules that some reply was fit to be held to.
    pub exercised: Vec<&'static Rule>,
    pub found: Vec<Found>,
    /// How many of `found` are dated, and the `--cases` that reaches the last of them.
    pub found_within: (usize, usize),
    /// Keys of symptoms that need no second look.
    pub settled: HashSet<String>,
    /// Each place at which invalid input was accepted.
    pub lax_places: Vec<String>,
    /// What it said on first turning down valid arguments.
    pub first_rejection: Option<String>,
    pub shortfall: Option<Shortfall>,
    pub accepting: Mean,
    pub answering: Mean,
    /// On its cases, without looking into failures.
    pub spent: Duration,
    pub inquiries: usize,
    pub slow_inquiries: usize,
    pub denials_in_a_row: usize,
    /// How often invalid input has crashed or stalled it.
    pub invalid_casualties: usize,
    /// No case may ask it to wait for longer than this.
    pub longest_wait: Option<f64>,
    pub is_walking: bool,
    pub is_done: bool,
    /// Slow cases to look into once the walks are over, each with its exchange if it was silent.
    pub put_off: Vec<(Case, Option<Exchange>)>,
    /// A case that was drawn before its turn.
    pub held: Option<Case>,
    /// Cases drawn since the last valid one that was new.
    staleness: usize,
    hasher: RandomState,
    sent: HashSet<u64>,
}

impl<'a> FuzzTarget<'a> {
    /// Fails, saying why, if no cases can be generated.
    pub fn new(cx: &GateContext, tool: Tool<'a>) -> Result<Self, String> {
        let (scratch_dir, plan) = (&cx.run.scratch_dir, &cx.run.plan);
        let (schema, bounds) = (&tool.definition["inputSchema"], scratch_dir.bounds);
        let input = Validator::new(schema, Undeclared::Draft7OrDraft2020, bounds)
            .map_err(|defect| defect.problem().message.clone())?;
        let is_valid = |example: &Value| input.check(example) == Verdict::Valid;
        let arguments = plan.calls.arguments(tool.name, tool.definition, scratch_dir, is_valid)?;
        let (is_from_user, base) = (arguments.is_from_user, arguments.into_first());
        // A tool that only reads may go on reading the file that the user named for it.
        let named = Some(&base)
            .filter(|_| is_from_user && tool.is_read_only)
            .map(leaves)
            .unwrap_or_default();
        let given_paths = named.iter().filter_map(|leaf| leaf.as_str()).map(String::from).collect();
        let harmless = Harmless { given_paths, ..scratch_dir.harmless.clone() };
        let cases = Cases::starting_from(schema, Some(&base), &harmless, bounds, plan.seed)?;

        let output = tool.definition.get("outputSchema").filter(|schema| schema.is_object());
        let output = output.filter(|_| cx.revision.has(STRUCTURED_OUTPUT)).and_then(|schema| {
            let dialect = undeclared(cx.revision);
            let plain = Validator::new(schema, dialect, bounds).ok()?;
            Some([plain, Validator::asserting_formats(schema, dialect, bounds).ok()?])
        });
        let is_ours = cx.run.server.target().launch().is_some();
        let longest_wait =
            (!is_ours).then(|| MAX_ASKED_WAIT.max(asked_wait(tool.name, cases.base())));
        Ok(Self {
            tool,
            cases,
            input,
            output,
            counts: Counts::default(),
            exercised: Vec::new(),
            found: Vec::new(),
            found_within: (0, 0),
            settled: HashSet::new(),
            lax_places: Vec::new(),
            first_rejection: None,
            shortfall: None,
            accepting: Mean::default(),
            answering: Mean::default(),
            spent: Duration::ZERO,
            inquiries: 0,
            slow_inquiries: 0,
            denials_in_a_row: 0,
            invalid_casualties: 0,
            longest_wait,
            is_walking: true,
            is_done: false,
            put_off: Vec::new(),
            held: None,
            staleness: 0,
            hasher: RandomState::new(),
            sent: HashSet::new(),
        })
    }

    /// The next case that has not been sent. None once they have run out.
    pub fn draw(&mut self) -> Option<Case> {
        if let Some(case) = self.held.take() {
            return Some(case);
        }
        // A tool that has died of several invalid cases checks nothing, and would die of the rest.
        let takes_invalid = self.invalid_casualties < 3;
        let mut stale = 0;
        while stale < MAX_STALE {
            let case = self.cases.next()?;
            let hash = self.hasher.hash_one(&case.value);
            let is_brief = |most| asked_wait(self.tool.name, &case.value) <= most;
            if (case.valid || takes_invalid)
                && !self.sent.contains(&hash)
                && self.longest_wait.is_none_or(is_brief)
            {
                if self.sent.len() < MAX_REMEMBERED {
                    self.sent.insert(hash);
                }
                // There is no end to invalid values, so only a valid one shows that there is more to try.
                self.staleness =
                    if case.valid || case.systematic { 0 } else { self.staleness + stale + 1 };
                return (self.staleness < MAX_STALE).then_some(case);
            }
            stale += usize::from(!case.systematic);
        }
        None
    }

    pub fn check(&self, arguments: &Value) -> Verdict {
        self.input.check(arguments)
    }

    pub fn allows(&self, arguments: &Value) -> bool {
        self.check(arguments) == Verdict::Valid
    }

    pub fn is_base(&self, case: &Case) -> bool {
        case.value == *self.cases.base()
    }

    pub fn exercise(&mut self, rule: &'static Rule) {
        if self.exercised.iter().all(|known| known.id != rule.id) {
            self.exercised.push(rule);
        }
    }

    /// Rejections are quicker than real work, so they must not drag this down.
    pub fn usual_latency(&self) -> Option<Duration> {
        self.accepting.get().max(self.answering.get())
    }

    /// A wait after which a call is plainly slower than usual.
    pub fn short_patience(&self) -> Duration {
        self.usual_latency().map_or(FIRST_TIMEOUT, |usual| (usual * 10).max(MIN_TIMEOUT))
    }

    /// How long a case gets, with room for a machine that stalls.
    pub fn wait_limit(&self, clock: Clock) -> Duration {
        let floor = (clock.whole() / 20).min(Duration::from_secs(1));
        self.short_patience().max(floor).min((clock.whole() / 4).max(MIN_TIMEOUT))
    }

    pub fn retire(&mut self, reason: &'static str, detail: Option<String>, help: &'static str) {
        self.is_done = true;
        self.shortfall = Some(Shortfall { reason, detail, help });
    }
}
