//! Reading the response to one request, and handing it to the general client if it is not plain.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use mcpassay_model::Transport;

use super::connection::{ConnectionError, Head, headers_of};
use super::scan::{Scanned, scan};
use super::{Line, Prepared, link};
use crate::client::CLOSE_TIMEOUT;
use crate::http::sse::SseParser;
use crate::http::transfer::{StreamState, Transfer};
use crate::http::{Response, SseEvent};
use crate::pending::CEILING;
use crate::router::Router;
use crate::{Exchange, Failure, LimitExceeded, Pending, Purpose, Sent, lock};

pub(super) struct Call<'a> {
    line: &'a mut Line,
    prepared: &'a Prepared,
    id: u64,
    began: Instant,
    wants_exchange: bool,
    status: Option<u16>,
    trail: StreamState,
    handover: Option<Box<Handover>>,
    pub first_event: Option<Instant>,
    pub is_plain_success: bool,
}

/// The request as the general client would hold it.
struct Handover {
    pending: Pending,
    response: Option<Arc<Response>>,
    transfer: Option<Transfer>,
}

impl<'a> Call<'a> {
    pub fn new(
        line: &'a mut Line,
        prepared: &'a Prepared,
        id: u64,
        began: Instant,
        wants_exchange: bool,
    ) -> Self {
        Self {
            line,
            prepared,
            id,
            began,
            wants_exchange,
            status: None,
            trail: StreamState::default(),
            handover: None,
            first_event: None,
            is_plain_success: false,
        }
    }

    /// Reads until the reply or the end of the response.
    pub async fn read(&mut self, head: Head) -> Result<(), ConnectionError> {
        self.status = Some(head.status);
        self.wants_exchange |= head.status >= 300;
        if head.is_stream { self.read_stream().await } else { self.read_whole().await }
    }

    async fn read_whole(&mut self) -> Result<(), ConnectionError> {
        let Line { connection, alarm, body, client, .. } = &mut *self.line;
        let (connection, limits) =
            (connection.as_mut().ok_or(ConnectionError::Closed)?, &client.0.options.limits);
        self.first_event = Some(connection.used_at);
        body.clear();
        while let Some(piece) = connection.piece(alarm).await? {
            body.extend_from_slice(piece);
            if body.len() > limits.message_size {
                return Err(ConnectionError::OverLimit(
                    LimitExceeded::oversize("a body", limits, body).into(),
                ));
            }
        }
        self.is_plain_success = !self.wants_exchange && scan(body, self.id) == Scanned::Success;
        if !self.is_plain_success {
            let whole = body.clone();
            self.hand_over(|transfer, response, trail| {
                let _ = transfer.deliver_whole(whole, response, trail);
            });
        }
        Ok(())
    }

    async fn read_stream(&mut self) -> Result<(), ConnectionError> {
        let (mut parser, mut events) = (SseParser::default(), Vec::new());
        loop {
            let Line { connection, alarm, client, .. } = &mut *self.line;
            let connection = connection.as_mut().ok_or(ConnectionError::Closed)?;
            let Some(piece) = connection.piece(alarm).await? else { break };
            parser
                .push(piece, &client.0.options.limits, &mut |event| events.push(event))
                .map_err(|exceeded| ConnectionError::OverLimit(exceeded.into()))?;
            let now = connection.used_at;
            for event in events.drain(..) {
                self.first_event.get_or_insert(now);
                if self.hear(event, now) {
                    return Ok(());
                }
            }
        }
        if let Some(event) = parser.finish() {
            self.hear(event, Instant::now());
        }
        Ok(())
    }

    /// Whether this event is the reply.
    fn hear(&mut self, event: SseEvent, now: Instant) -> bool {
        let scanned =
            if event.data.is_empty() { Scanned::Notification } else { scan(&event.data, self.id) };
        match scanned {
            Scanned::Success if !self.wants_exchange => self.is_plain_success = true,
            Scanned::Progress => {
                let timeout = self.line.client.0.options.timeout;
                self.line.alarm.set((now + timeout).min(self.began + timeout * CEILING));
                self.trail.note(&event);
            }
            Scanned::Notification => self.trail.note(&event),
            Scanned::Success | Scanned::Other => {
                self.hand_over(|transfer, response, trail| {
                    transfer.deliver(event, response, trail)
                });
                return self.handover.as_ref().is_some_and(|it| it.pending.outcome().is_some());
            }
        }
        self.is_plain_success
    }

    fn hand_over(&mut self, deliver: impl FnOnce(&Transfer, &Arc<Response>, &mut StreamState)) {
        let handover = self.take_handover();
        if let Some((transfer, response)) =
            handover.transfer.as_ref().zip(handover.response.as_ref())
            && !self.is_for_another_try()
        {
            deliver(transfer, response, &mut self.trail);
        }
        self.handover = Some(handover);
    }

    /// Whether the answer is a redirect, or a rejection of a token that we may be able to renew.
    fn is_for_another_try(&self) -> bool {
        let has_login =
            || link(&self.line.client).is_some_and(|link| link.authorization().is_some());
        matches!(self.status, Some(307 | 308)) || self.status == Some(401) && has_login()
    }

    fn take_handover(&mut self) -> Box<Handover> {
        if let Some(handover) = self.handover.take() {
            return handover;
        }
        let Line { client, request, head, response_head, .. } = &*self.line;
        // A router of its own, since the client's would remember the request and not survive a breach.
        let shared = client.0.router.clone();
        let router = Arc::new(Router::new(shared.recorder.clone(), shared.limits));
        let _ = router.responder.set(Box::new(move |message| {
            shared.responder.get().into_iter().for_each(|respond| respond(message));
        }));
        let raw = Bytes::copy_from_slice(&request[request.len() - self.prepared.body_length..]);
        let mut http = head.clone();
        http.iter_mut().for_each(|head| head.headers.0.extend(self.prepared.headers()));
        let now = router.recorder.now();
        let sent = Sent {
            at: now.saturating_sub(self.began.elapsed()),
            json: serde_json::from_slice(&raw).unwrap_or_default(),
            raw,
            http,
            revision: Some(client.revision()),
            purpose: Purpose::Ordinary,
        };
        let slot = router.open(sent, client.0.options.timeout);
        let response = self.status.map(|status| {
            let (request, headers) = (slot.sent.clone(), headers_of(response_head));
            Arc::new(Response { at: now, request, status, headers })
        });
        lock(&slot.state).response = response.clone();
        let transfer = link(client).map(|link| Transfer {
            slot: slot.clone(),
            router: router.clone(),
            connector: link.connector.clone(),
            url: link.url.clone(),
            transport: Transport::Http,
            upper_case: false,
        });
        Box::new(Handover { pending: Pending { router, slot }, response, transfer })
    }

    /// `ending` is how [`read`](Self::read) ended.
    pub async fn conclude(mut self, ending: Result<(), ConnectionError>) -> Exchange {
        let Handover { pending, response, transfer } = *self.take_handover();
        if ending.is_err() {
            self.line.connection = None;
        }
        let waited = self.line.alarm.deadline.saturating_duration_since(self.began);
        let outcome = ending.map_err(|trouble| trouble.failure(waited));
        let is_repeated = self.is_for_another_try();
        if is_repeated {
            lock(&pending.slot.state).response = None;
            self.line.preamble_until = self.began;
        }
        let trail = std::mem::take(&mut self.trail);
        let rest = async {
            match transfer {
                Some(transfer) if is_repeated => transfer.run().await,
                Some(transfer) => {
                    let outcome = outcome.and_then(|()| response.ok_or(Failure::NoReply(None)));
                    transfer.conclude(outcome, trail).await;
                }
                None => {}
            }
            pending.settled().await
        };
        let exchange = tokio::select! {
            biased;
            exchange = pending.settled() => exchange,
            exchange = rest => exchange,
        };
        let client = &self.line.client;
        if let Some(Failure::TimedOut { .. }) = exchange.failure()
            && let Some(cancellation) = client.cancellation(&exchange.sent)
        {
            let farewell = client.send(cancellation.probe().timeout(CLOSE_TIMEOUT));
            tokio::spawn(async move { farewell.settled().await });
        }
        exchange
    }
}
