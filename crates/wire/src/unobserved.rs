//! Traffic that bypasses the transcript, and showing its observers a sample of that afterwards.

use std::sync::Arc;

use url::Url;

use crate::client::Link;
use crate::{Client, Event, Exchange, Failure, Opening, Server, lock};

impl Server {
    /// Shows the observers one exchange of an [`unobserved`](Self::unobserved) server, as if it had
    /// had a connection to itself. False if it has no answer to show.
    pub fn review(&self, opening: &Arc<Opening>, exchange: &Exchange) -> bool {
        let answer = match &exchange.reply {
            // The last message of a task answers another request.
            Ok(reply) if reply.request().is_some_and(|it| Arc::ptr_eq(it, &exchange.sent)) => {
                Event::Received(reply.clone())
            }
            Err(Failure::NoReply(Some(stray))) => Event::Stray(stray.clone()),
            _ => return false,
        };
        let recorder = self.transcript.next_connection();
        for event in [
            Event::Connected(self.transport()),
            Event::Opened(opening.clone()),
            Event::Sent(exchange.sent.clone()),
            answer,
            Event::Finished(exchange.clone()),
            Event::Closed,
        ] {
            recorder.record(event);
        }
        true
    }

    /// Closes the HTTP connections that are waiting to be used again.
    pub fn close_idle(&self) {
        self.connector.close_idle();
    }
}

impl Client {
    pub(crate) fn posts_to(&self) -> Option<Url> {
        match &self.0.link {
            Link::Stdio(_) => None,
            Link::Http(link) => Some(lock(&link.url).clone()),
        }
    }

    /// The processes of a stdio server.
    pub fn process_ids(&self) -> Vec<u32> {
        self.stdio().map(|link| link.process().ids()).unwrap_or_default()
    }
}
