//! The workload and its thresholds as a script for k6.

use std::collections::HashMap;
use std::time::Duration;

use mcpassay_engine::prelude::*;
use mcpassay_engine::{Plan, RevisionChoice};
use mcpassay_model::secrets::name_before;
use mcpassay_model::{Revision, Transport};
use mcpassay_wire::Target;

use super::profile::{Profile, Segment};
use super::threshold::Metric;
use super::{Churn, LoadGate, Operation, Threshold};

const SCRIPT: &str = include_str!("k6.js");
const PLAN_SLOT: &str = "{/* the plan */}";
const OPTIONS_SLOT: &str = "{/* the options */}";

/// All of a script but its workload, which may take a look at the server to settle.
pub struct Export {
    plan: Value,
    options: Value,
    redactor: std::sync::Arc<mcpassay_model::Redactor>,
    /// The number of each secret's variable.
    secrets: HashMap<String, usize>,
    variables: Vec<String>,
}

pub struct Script {
    pub text: String,
    /// What the script reads from its environment, each with what it stands for.
    pub variables: Vec<String>,
}

impl Export {
    pub fn new(
        plan: &Plan,
        target: &Target,
        timeout: Duration,
        is_insecure: bool,
    ) -> Result<Self, String> {
        let settings = plan.gate::<LoadGate>();
        let endpoint = target.endpoint().filter(|it| it.transport != Some(Transport::Sse));
        let endpoint = endpoint
            .ok_or("k6 speaks only Streamable HTTP, so --export needs such a server's URL")?;
        if settings.operations.iter().any(|operation| operation.requests().is_empty()) {
            return Err(
                "a scenario cannot be exported to k6; give calls, reads, prompts and lists"
                    .to_owned(),
            );
        }
        let mut url = endpoint.url.clone();
        let has_login = !url.username().is_empty() || url.password().is_some();
        let _ = url.set_username("").and(url.set_password(None));
        let names = endpoint.headers.iter().map(|(name, _)| name.to_ascii_lowercase());
        let mut names: Vec<_> =
            names.chain(has_login.then(|| "authorization".to_owned())).collect();
        names.sort();
        names.dedup();
        let variable = |name: &str| {
            format!(
                "MCP_HEADER_{}",
                name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            )
        };
        let mut export = Self {
            plan: Value::Null,
            options: options(settings, timeout, is_insecure),
            redactor: plan.redactor.clone(),
            secrets: HashMap::new(),
            variables: names
                .iter()
                .map(|name| format!("{} (the header {name})", variable(name)))
                .collect(),
        };
        let forced = if let RevisionChoice::Only(it) = plan.revisions { Some(it) } else { None };
        let churn = Churn::WORDS.iter().find(|(_, churn)| Some(*churn) == settings.churn);
        export.plan = json!({
            "url": export.conceal(url.as_str(), false),
            "headers": names.iter().map(|name| (name.clone(), variable(name))).collect::<Value>(),
            "modern": MODERN.iter().rev().find(|it| forced.is_none_or(|forced| forced == *it)),
            "legacy": forced.or(Some(Revision::NEWEST_LEGACY)).filter(|it| it.has(LEGACY)),
            "timeout": span(timeout),
            "thinkSeconds": settings.think_time.map(|(least, most)| [least, most].map(|it| it.as_secs_f64())),
            "churn": churn.map(|(word, _)| word),
            "sessionLength": settings.session_length.unwrap_or(1),
        });
        Ok(export)
    }

    /// Puts the name of a variable in the place of each secret.
    fn conceal(&mut self, text: &str, is_json: bool) -> String {
        let (mut concealed, mut done) = (String::new(), 0);
        for range in self.redactor.find_for_log(text) {
            let secret = &text[range.clone()];
            // The script escapes a variable's value again.
            let unescaped = is_json.then(|| serde_json::from_str(&format!("\"{secret}\"")).ok());
            let secret = unescaped.flatten().unwrap_or_else(|| secret.to_owned());
            let next = self.secrets.len() + 1;
            let number = *self.secrets.entry(secret).or_insert(next);
            if number == next {
                let name = name_before(text, range.start).map(|name| self.redactor.mask(name));
                let what = name.map_or_else(
                    || "a secret in the URL or the arguments".to_owned(),
                    |name| format!("the value of {name}"),
                );
                self.variables.push(format!("MCP_SECRET_{number} ({what})"));
            }
            concealed += &format!("{}${{MCP_SECRET_{number}}}", &text[done..range.start]);
            done = range.end;
        }
        concealed + &text[done..]
    }

    pub fn script(mut self, operations: &[Operation]) -> Script {
        let mut mix = Vec::new();
        for operation in operations {
            let mut requests = Vec::new();
            for request in operation.requests() {
                let subject = request.subject.as_deref().map(|it| self.conceal(it, false));
                let arguments = request.arguments.as_deref().map(|it| self.conceal(it, true));
                requests.push(json!({"subject": subject, "args": arguments}));
            }
            let method = operation.requests().first().map(|first| first.method);
            let name = self.redactor.mask_log(&tag(&operation.name)).into_owned();
            mix.push(json!({"name": name, "weight": operation.weight, "method": method, "requests": requests}));
        }
        self.plan["mix"] = mix.into();
        let pretty = |value: &Value| text::printable_json(&format!("{value:#}")).into_owned();
        let options = self.redactor.mask_log(&pretty(&self.options)).into_owned();
        // The slots are cut out first, so that nothing in the data can pass for one.
        let (head, rest) = SCRIPT.split_once(OPTIONS_SLOT).unwrap_or_default();
        let (middle, tail) = rest.split_once(PLAN_SLOT).unwrap_or_default();
        Script {
            text: [head, &options, middle, &pretty(&self.plan), tail].concat(),
            variables: self.variables,
        }
    }
}

fn options(settings: &LoadGate, timeout: Duration, is_insecure: bool) -> Value {
    let profile = Profile::of(settings);
    let (warm_up, measured) = profile.segments.split_at(usize::from(!profile.warm_up.is_zero()));
    let mut scenarios = json!({"load": scenario(settings, measured, timeout)});
    if !warm_up.is_empty() {
        scenarios["load"]["startTime"] = span(profile.warm_up).into();
        scenarios["warm_up"] = scenario(settings, warm_up, timeout);
    }
    let mut thresholds = json!({});
    for threshold in settings.all_thresholds() {
        let (metric, expression) = translated(&threshold, &profile);
        let scope = threshold.operation.map(|name| format!("{{operation:{}}}", tag(&name)));
        match &mut thresholds[metric.to_owned() + &scope.unwrap_or_default()] {
            Value::Array(expressions) => expressions.push(expression.into()),
            none => *none = json!([expression]),
        }
    }
    json!({
        "scenarios": scenarios,
        "thresholds": thresholds,
        "summaryTrendStats": ["avg", "min", "med", "p(95)", "p(99)", "max"],
        "insecureSkipTLSVerify": is_insecure,
    })
}

fn scenario(settings: &LoadGate, segments: &[Segment], timeout: Duration) -> Value {
    // k6 takes only whole rates.
    let is_whole = segments.iter().all(|it| it.from.fract() == 0.0 && it.to.fract() == 0.0);
    let seconds = if is_whole { 1.0 } else { 1000.0 };
    let level = |level: f64| (level * seconds).round() as u64;
    let length = |segment: &Segment| span(Duration::from_secs_f64(segment.length));
    let stage = |segment| json!({"duration": length(segment), "target": level(segment.to)});
    let (from, stages) =
        (segments.first().map(|it| level(it.from)), segments.iter().map(stage).collect::<Value>());
    // Its constant executors take nothing shorter than a second.
    let is_constant = |segment: &Segment| segment.from == segment.to && segment.length >= 1.0;
    let mut scenario = match (segments, settings.has_rate()) {
        ([only], false) if is_constant(only) => {
            json!({"executor": "constant-vus", "vus": from, "duration": length(only)})
        }
        ([only], true) if is_constant(only) => {
            json!({"executor": "constant-arrival-rate", "rate": from, "duration": length(only)})
        }
        (_, false) => json!({"executor": "ramping-vus", "startVUs": from, "stages": stages}),
        (_, true) => {
            json!({"executor": "ramping-arrival-rate", "startRate": from, "stages": stages})
        }
    };
    if settings.has_rate() {
        scenario["timeUnit"] = format!("{seconds}s").into();
        scenario["preAllocatedVUs"] = settings.first_connections().into();
        scenario["maxVUs"] = settings.most_connections().into();
    }
    scenario["gracefulStop"] = span(timeout).into();
    scenario
}

/// The metric of the script, and k6's expression on it.
fn translated(threshold: &Threshold, profile: &Profile) -> (&'static str, String) {
    let (bound, share) = (threshold.bound, threshold.bound / 100.0);
    let (metric, aggregate, bound) = match threshold.metric {
        Metric::Percentile(rank) => ("mcp_latency", format!("p({rank})"), bound),
        Metric::Mean => ("mcp_latency", "avg".to_owned(), bound),
        Metric::Max => ("mcp_latency", "max".to_owned(), bound),
        Metric::ErrorShare => ("mcp_failed", "rate".to_owned(), share),
        Metric::Errors => ("mcp_errors", "count".to_owned(), bound),
        Metric::Unsent => ("dropped_iterations", "count".to_owned(), bound),
        Metric::UnsentShare => (
            "dropped_iterations",
            "count".to_owned(),
            share * profile.due_before(profile.end) as f64,
        ),
        // k6's own rate would count the time of the warm-up and of the set-up.
        Metric::Rps => (
            "mcp_requests",
            "count".to_owned(),
            bound * (profile.end - profile.warm_up).as_secs_f64(),
        ),
    };
    (metric, format!("{aggregate}{}{bound}", threshold.comparison))
}

/// Without what would end a tag in the name of a threshold.
fn tag(name: &str) -> String {
    name.replace([',', '{', '}', '"', '\''], "_")
}

fn span(duration: Duration) -> String {
    format!("{}s", duration.as_secs_f64())
}
