//! HTTP+SSE: one stream for all that the server says, and an endpoint for the client's messages.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::events::EventStream;
use super::http::Request;
use super::response::{EVENTS, Response, refusal, respond, streamed};
use crate::dispatch::{parse, receive};
use crate::faults::has;
use crate::outlet::Outlet;
use crate::peer::Peer;
use crate::server::{Server, lock, random_id};

#[derive(Default)]
pub struct OldSse(Mutex<HashMap<String, Arc<Peer>>>);

impl OldSse {
    pub fn open(&'static self, server: &'static Server) -> Response {
        let (id, stream) = (random_id(), EventStream::new(None));
        let (push, mut frames) = Outlet::new();
        let peer = Peer::new(server, push);
        lock(&self.0).insert(id.clone(), peer.clone());
        let body = stream.connect(0, ());
        if has("sse-endpoint-event") {
            stream.event(b"event: welcome\ndata: Order server ready\n\n");
        }
        let path = if has("sse-two-endpoints") { "/nowhere" } else { "/messages" };
        stream.event(format!("event: endpoint\ndata: {path}?session={id}\n\n").as_bytes());
        if has("sse-message-events") {
            stream.event(b"event: message\ndata: Order server ready\n\n");
        }
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    Some(frame) = frames.recv() => stream.put(frame),
                    () = stream.until_client_leaves() => break,
                }
            }
            lock(&self.0).remove(&id);
            peer.close();
        });
        streamed("get", EVENTS, body)
    }

    pub fn post(&self, request: &Request) -> Response {
        let id = request
            .uri()
            .query()
            .and_then(|query| query.strip_prefix("session="))
            .unwrap_or_default();
        let Some(peer) = lock(&self.0).get(id).cloned() else {
            return refusal("unknown-session", 404, "There is no such session.");
        };
        receive(&peer, &peer.push, parse(request.body()), false);
        respond("accepted", 202, &[], "")
    }
}
