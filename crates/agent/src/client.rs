//! Getting a model's next turn: from its provider, or from a recording.

use std::fmt;

use mcpassay_model::eval::{Stop, Usage};
use mcpassay_model::{MASK, text};
use mcpassay_wire::http::{FetchErrorKind, JSON, Method, Reply, RequestHead};
use serde_json::{Map, Value, json};

use crate::dialects::{self, Dialect, Request, Turn};
use crate::{Model, Provider, rejected_tool, retry};

const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_COMPLAINT_LENGTH: usize = 400;

/// One conversation's line to a model.
pub struct ModelClient<'m> {
    pub model: &'m Model,
    /// Every reply so far, as it came.
    pub replies: Vec<Value>,
    pub usage: Usage,
    recording: Option<std::vec::IntoIter<Value>>,
}

#[derive(Clone, Debug)]
pub struct ProviderError {
    /// A whole sentence, without a final stop.
    pub message: String,
    pub help: Option<String>,
    /// No other request would fare better, as without a key.
    pub is_lasting: bool,
    /// The place of the tool whose definition the provider rejects, if that is the trouble.
    pub rejected_tool: Option<usize>,
    /// The provider's own words, if it called the request bad.
    complaint: Option<String>,
}

impl fmt::Display for ProviderError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl ProviderError {
    pub(crate) fn new(model: &Model, trouble: impl fmt::Display) -> Self {
        let message = format!("model {}: {trouble}", model.name);
        Self { message, help: None, is_lasting: false, rejected_tool: None, complaint: None }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    fn lasting(self) -> Self {
        Self { is_lasting: true, ..self }
    }
}

impl<'m> ModelClient<'m> {
    pub fn live(model: &'m Model) -> Self {
        Self { model, replies: Vec::new(), usage: Usage::default(), recording: None }
    }

    /// Gives these replies in turn, whatever is asked, and sends nothing.
    pub fn replaying(model: &'m Model, replies: Vec<Value>) -> Self {
        let replies: Vec<_> = replies.into_iter().map(with_variables).collect();
        Self { recording: Some(replies.into_iter()), ..Self::live(model) }
    }

    /// What a stored reply has in the place of a secret that this variable holds.
    pub fn stand_in(variable: &str) -> String {
        format!("{MASK}{variable}{MASK}")
    }

    /// Asks one question whose answer must be a JSON object that follows the schema.
    pub async fn ask_for_json(
        &mut self,
        system: &str,
        question: &str,
        schema: &Value,
    ) -> Result<Value, ProviderError> {
        let messages = &[self.dialect().user(&self.model.redactor.mask(question))];
        let request = Request { system, messages, tools: &[], answer_schema: Some(schema) };
        let turn = self.next_turn(request).await?;
        let whole = turn.text.trim();
        // Only a fence is forgiven. JSON amid other text might be quoted from the question.
        let fenced = whole.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        let json = fenced.map_or(whole, |inner| inner.strip_prefix("json").unwrap_or(inner));
        match (turn.stop, serde_json::from_str(json)) {
            (Stop::Finished, Ok(answer @ Value::Object(_))) => Ok(answer),
            (Stop::Finished, _) => Err(self.unreadable(&turn.text)),
            (stop, _) => {
                Err(ProviderError::new(self.model, format!("its answer is unreadable ({stop})")))
            }
        }
    }

    pub fn unreadable(&self, answer: &str) -> ProviderError {
        let trouble = format!("its answer is unreadable: {}", text::quote(answer));
        ProviderError::new(self.model, trouble)
            .help("Choose a model that can answer in structured output.")
    }

    pub(crate) fn dialect(&self) -> &'static dyn Dialect {
        dialects::of(self.model.provider)
    }

    pub(crate) async fn next_turn(&mut self, request: Request<'_>) -> Result<Turn, ProviderError> {
        let reply = match &mut self.recording {
            Some(recording) => recording.next().ok_or_else(|| {
                ProviderError::new(self.model, "the recording ends before the conversation does")
                    .help("Record it again with --save-replies.")
            })?,
            None => match self.send(request).await {
                Ok(reply) => reply,
                Err(error) => return Err(self.with_blame(error, request).await),
            },
        };
        let turn = self.dialect().turn(&reply).ok_or_else(|| {
            let words = complaint(&reply).unwrap_or_else(|| reply.to_string());
            let (api, words) = (self.model.provider.name(), text::shorten(&words, 200));
            ProviderError::new(self.model, format!("the provider sent no {api} reply: {words}"))
                .help("Check the model's provider and base_url.")
        })?;
        self.usage += turn.usage;
        self.replies.push(reply);
        Ok(turn)
    }

    /// Names the tool that the provider rejects: from its words, or else by leaving tools out.
    async fn with_blame(&mut self, error: ProviderError, request: Request<'_>) -> ProviderError {
        // Once a turn has come, the same tools have been accepted.
        let is_suspect = |words: &&str| {
            self.replies.is_empty()
                && !request.tools.is_empty()
                && rejected_tool::is_about_a_definition(words)
        };
        let Some(words) = error.complaint.as_deref().filter(is_suspect) else { return error };
        let rejected_tool = match rejected_tool::named_tool(words, request.tools) {
            Some(tool) => Some(tool),
            None => self.bisect(request).await,
        };
        ProviderError { rejected_tool, is_lasting: rejected_tool.is_some(), ..error }
    }

    /// A tool that is rejected by itself, in a request that is accepted without it.
    async fn bisect(&mut self, request: Request<'_>) -> Option<usize> {
        let mut is_rejected = async |tools| match self.send(Request { tools, ..request }).await {
            Ok(reply) => {
                self.usage += self.dialect().turn(&reply)?.usage;
                Some(false)
            }
            Err(error) => error.complaint.map(|_| true),
        };
        if is_rejected(&[]).await? {
            return None;
        }
        let mut suspects = 0..request.tools.len();
        while suspects.len() > 1 {
            let middle = suspects.start + suspects.len() / 2;
            if is_rejected(&request.tools[suspects.start..middle]).await? {
                suspects.end = middle;
            } else {
                suspects.start = middle;
            }
        }
        is_rejected(&request.tools[suspects.clone()]).await?.then_some(suspects.start)
    }

    async fn send(&self, request: Request<'_>) -> Result<Value, ProviderError> {
        let (model, head) = (self.model, self.head()?);
        // A server may put a secret in its instructions or its definitions.
        let (system, mut tools) = (&model.redactor.mask(request.system), request.tools.to_vec());
        for tool in &mut tools {
            model.redactor.mask_in_place(&mut tool.description);
            model.redactor.mask_json(&mut tool.schema);
        }
        let mut body = self.dialect().body(model, Request { system, tools: &tools, ..request });
        merge(&mut body, &model.options);
        let body = body.to_string();
        let mut attempts = 0;
        let outcome = loop {
            let outcome =
                model.connector.fetch(&head, body.clone(), model.timeout, MAX_REPLY_BYTES).await;
            attempts += 1;
            match retry::pause(model.provider, attempts, &outcome) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => break outcome,
            }
        };
        let tries = if attempts > 1 { format!(" ({attempts} attempts)") } else { String::new() };
        match outcome {
            Ok(reply) if reply.is_success() => Ok(match reply.json() {
                Value::Null => String::from_utf8_lossy(&reply.body).into(),
                json => json,
            }),
            Ok(reply) => Err(self.rejection(&reply, &tries)),
            Err(error) => Err(ProviderError {
                is_lasting: error.kind == FetchErrorKind::Unreachable,
                ..ProviderError::new(model, format!("the provider at {error}{tries}"))
            }),
        }
    }

    fn head(&self) -> Result<RequestHead, ProviderError> {
        let model = self.model;
        let has_credentials = model.key.is_some() || !model.headers.is_empty();
        if !has_credentials && model.provider != Provider::OpenAiCompatible {
            let error = ProviderError::new(model, "there is no API key");
            return Err(error.help(self.key_advice("Set")).lasting());
        }
        let url = model.endpoint(&self.dialect().path(model));
        let url = url.ok_or_else(|| ProviderError::new(model, "it has no base_url").lasting())?;
        let own = self.dialect().headers(model.key.as_deref());
        let own = own.iter().map(|(name, value)| (*name, value.as_str()));
        let given = || model.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let headers = [("content-type", JSON), ("accept", JSON)]
            .into_iter()
            .chain(own)
            .filter(|(name, _)| given().all(|(other, _)| !other.eq_ignore_ascii_case(name)))
            .chain(given());
        Ok(RequestHead::new(Method::POST, &url, headers))
    }

    fn key_advice(&self, verb: &str) -> String {
        let variable = self.model.provider.key_variables()[0];
        format!("{verb} {variable}, or the model's api_key in the project file.")
    }

    fn rejection(&self, reply: &Reply, tries: &str) -> ProviderError {
        let body = reply.json();
        let words = complaint(&body).unwrap_or_else(|| String::from_utf8_lossy(&reply.body).into());
        let (status, shown) = (reply.status, text::shorten(words.trim(), MAX_COMPLAINT_LENGTH));
        let trouble = format!("the provider answered HTTP {status}{tries}: {shown}");
        let error = ProviderError::new(self.model, trouble.trim_end_matches([':', ' ']));
        match status {
            401 | 403 => error.help(self.key_advice("Check")).lasting(),
            300..400 | 404 | 405 => error.help("Check the model's id and base_url.").lasting(),
            _ if status == 402 || retry::is_out_of_quota(&body) => error.lasting(),
            400 | 422 => ProviderError { complaint: Some(words), ..error },
            _ => error,
        }
    }
}

/// The schema of an object with exactly these members, as structured output demands of every object.
pub fn closed_object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// Puts the secrets back, so that a replayed call sends what the model sent.
fn with_variables(reply: Value) -> Value {
    let mut json = reply.to_string();
    if !json.contains(MASK) {
        return reply;
    }
    for (name, value) in std::env::vars_os() {
        let quoted = Value::from(value.to_string_lossy()).to_string();
        json = json
            .replace(&ModelClient::stand_in(&name.to_string_lossy()), &quoted[1..quoted.len() - 1]);
    }
    serde_json::from_str(&json).unwrap_or(reply)
}

/// The explanation in an error's body, with the field that it is about.
fn complaint(body: &Value) -> Option<String> {
    let body = body.get(0).unwrap_or(body);
    let error = &body["error"];
    let message =
        [&error["message"], error, &body["message"]].into_iter().find_map(Value::as_str)?;
    // OpenRouter passes on the words of the provider behind it.
    let extras = [&error["param"], &error["metadata"]["raw"]].into_iter().filter_map(Value::as_str);
    let extras = extras.filter(|extra| !message.contains(extra));
    Some(extras.fold(message.to_owned(), |words, extra| format!("{words} ({extra})")))
}

fn merge(body: &mut Value, options: &Map<String, Value>) {
    for (key, option) in options {
        match (&mut body[key], option) {
            (inner @ Value::Object(_), Value::Object(options)) => merge(inner, options),
            (place, _) => *place = option.clone(),
        }
    }
}
