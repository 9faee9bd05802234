//! A message before it is sent. A probe starts from a correct one and changes one thing.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use mcpassay_model::Revision;
use serde_json::Value;

use crate::{Permit, Purpose};

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub json: Value,
    pub(crate) purpose: Purpose,
    pub(crate) revision: Option<Revision>,
    pub(crate) verb: Method,
    /// Names are in lower case.
    pub(crate) headers: Vec<(String, Vec<u8>)>,
    /// Added to the query of the endpoint's URL.
    pub(crate) query: Option<(String, String)>,
    pub(crate) upper_case: bool,
    pub(crate) timeout: Option<Duration>,
    pub(crate) permit: Option<Permit>,
    bytes: Option<Bytes>,
    verbatim_arguments: Option<String>,
}

impl Outgoing {
    pub(crate) fn new(json: Value, revision: Option<Revision>) -> Self {
        Self {
            json,
            purpose: Purpose::Ordinary,
            revision,
            verb: Method::POST,
            headers: Vec::new(),
            query: None,
            upper_case: false,
            timeout: None,
            permit: None,
            bytes: None,
            verbatim_arguments: None,
        }
    }

    pub fn purpose(mut self, purpose: Purpose) -> Self {
        self.purpose = purpose;
        self
    }

    pub fn probe(self) -> Self {
        self.purpose(Purpose::Probe)
    }

    /// For a tool call that the guard would not allow by itself.
    pub fn permit(mut self, permit: Permit) -> Self {
        self.permit = Some(permit);
        self
    }

    /// Changes the body and leaves the headers as they are.
    pub fn edit(mut self, edit: impl FnOnce(&mut Value)) -> Self {
        edit(&mut self.json);
        self
    }

    /// Replaces the body with any bytes.
    pub fn bytes(mut self, bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        self.json = serde_json::from_slice(&bytes).unwrap_or_default();
        self.bytes = Some(bytes);
        self
    }

    /// Sends this JSON as `params.arguments` in its own spelling, where parsing would turn `1.10`
    /// into `1.1` and round very large integers.
    pub fn verbatim_arguments(mut self, json: &str) -> Self {
        self.verbatim_arguments = Some(json.replace(['\n', '\r'], " "));
        self
    }

    pub fn header(self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let mut outgoing = self.without_header(name);
        outgoing.headers.push((name.to_ascii_lowercase(), value.as_ref().to_vec()));
        outgoing
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.headers.retain(|(each, _)| !each.eq_ignore_ascii_case(name));
        self
    }

    /// Writes the names of the MCP headers as `MCP-METHOD` rather than `mcp-method`.
    pub fn upper_case_headers(mut self) -> Self {
        self.upper_case = true;
        self
    }

    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.query = Some((name.to_owned(), value.to_owned()));
        self
    }

    pub fn verb(mut self, verb: Method) -> Self {
        self.verb = verb;
        self
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    pub(crate) fn body(&self) -> Bytes {
        const SLOT: &str = "\0arguments\0";
        match (&self.bytes, &self.verbatim_arguments) {
            (Some(bytes), _) => bytes.clone(),
            (None, Some(arguments)) => {
                let mut json = self.json.clone();
                json["params"]["arguments"] = SLOT.into();
                json.to_string().replacen(&Value::from(SLOT).to_string(), arguments, 1).into()
            }
            (None, None) => self.json.to_string().into(),
        }
    }
}
