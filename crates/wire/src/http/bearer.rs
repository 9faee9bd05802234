//! Sending a request that may carry our OAuth token.

use http::Method;
use hyper::body::Incoming;
use mcpassay_model::Transport;

use super::transfer::Transfer;
use super::{Lease, RequestHead};
use crate::oauth::AUTHORIZATION;
use crate::{Failure, Purpose, Sent};

impl Transfer {
    /// Our token is brought up to date, or left out if the URL is not its resource's. If it is
    /// rejected, the request goes once more with a new one, and only that answer is seen.
    pub(super) async fn send(
        &self,
        head: &RequestHead,
        sent: &Sent,
    ) -> Result<(http::Response<Incoming>, Lease), Failure> {
        let is_repeatable = sent.method() != "tools/call";
        let credentials = self.connector.access.credentials.get().filter(|credentials| {
            head.headers.bytes(AUTHORIZATION).is_some_and(|header| credentials.owns(header))
        });
        let Some(credentials) = credentials else {
            return self
                .connector
                .send(&self.url, head, &sent.raw, self.upper_case, is_repeatable)
                .await;
        };
        // An HTTP+SSE server takes its messages at a second URL, which it names on its own origin.
        let is_resource = credentials.is_for(&head.url)
            || self.transport == Transport::Sse && head.verb == Method::POST;
        let mut is_retry = false;
        loop {
            let header = if is_resource { credentials.fresh_header().await } else { None };
            let mut head = head.clone();
            head.headers.0.retain(|(name, _)| name != AUTHORIZATION);
            head.headers.0.extend(header.clone().map(|value| (AUTHORIZATION.into(), value.into())));
            let answer = self
                .connector
                .send(&self.url, &head, &sent.raw, self.upper_case, is_repeatable)
                .await?;
            let status = answer.0.status().as_u16();
            credentials.note(status, is_retry);
            let may_retry = status == 401 && is_resource && !is_retry;
            if !may_retry || !credentials.recover(header, sent.purpose != Purpose::Probe).await {
                return Ok(answer);
            }
            is_retry = true;
        }
    }
}
