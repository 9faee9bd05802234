//! Server-sent event streams, which may outlive a connection and be resumed.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::faults::has;
use crate::outlet::{Frame, Frames, Role};
use crate::server::lock;

type Chunks = Box<dyn Iterator<Item = Bytes> + Send>;

#[derive(Default)]
pub struct EventStream {
    /// The first part of its event ids. Without one it has no ids and keeps nothing.
    pub number: Option<u64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sent: Vec<Bytes>,
    connection: Option<UnboundedSender<Chunks>>,
    is_finished: bool,
}

/// The fields of a `message` event, and the blank line that ends it.
fn message_fields(message: &[u8]) -> Vec<u8> {
    if has("odd-sse") {
        let (first, rest) = message.split_at(message.len().min(1));
        return [b":keep-alive\r\ndata:", first, b"\r\n:between lines\r\ndata:", rest, b"\r\n\r\n"]
            .concat();
    }
    if has("message-under-other-name") {
        return [b"event: result\ndata: ", message, b"\n\n"].concat();
    }
    [b"event: message\ndata: ", message, b"\n\n"].concat()
}

impl EventStream {
    pub fn new(number: Option<u64>) -> Arc<Self> {
        Arc::new(Self { number, ..Self::default() })
    }

    /// The body of a connection that gets all events but the first `skip`. It keeps `guard` while it lives.
    pub fn connect<G: Send + 'static>(
        &self,
        skip: usize,
        guard: G,
    ) -> impl Stream<Item = Bytes> + Send + use<G> {
        let (connection, mut chunks) = unbounded_channel::<Chunks>();
        let mut state = lock(&self.state);
        let mark = has("odd-sse").then(|| Bytes::from("\u{feff}"));
        let replay: Vec<_> =
            mark.into_iter().chain(state.sent.iter().skip(skip).cloned()).collect();
        let _ = connection.send(Box::new(replay.into_iter()));
        state.connection = (!state.is_finished).then_some(connection);
        stream::poll_fn(move |context| {
            let _kept = &guard;
            chunks.poll_recv(context)
        })
        .flat_map(stream::iter)
    }

    pub fn is_connected(&self) -> bool {
        lock(&self.state).connection.as_ref().is_some_and(|connection| !connection.is_closed())
    }

    pub fn sent(&self) -> Vec<Bytes> {
        lock(&self.state).sent.clone()
    }

    fn write(&self, chunks: impl Iterator<Item = Bytes> + Send + 'static) {
        if let Some(connection) = &lock(&self.state).connection {
            let _ = connection.send(Box::new(chunks));
        }
    }

    /// Sends an event, given without its id.
    pub fn event(&self, fields: &[u8]) {
        let event = match self.number {
            Some(number) => {
                let sent = &mut lock(&self.state).sent;
                let number = if has("http-event-id-unique") { 0 } else { number };
                let (space, end) = if has("odd-sse") { ("", "\r\n") } else { (" ", "\n") };
                let event = Bytes::from(
                    [format!("id:{space}{number}-{}{end}", sent.len() + 1).as_bytes(), fields]
                        .concat(),
                );
                sent.push(event.clone());
                event
            }
            None => Bytes::copy_from_slice(fields),
        };
        self.write(std::iter::once(event));
    }

    /// Gives the client an id to resume from, and says how long to wait before it does.
    pub fn prime(&self) {
        self.event(if has("http-stream-retry-before-close") {
            b"data:\n\n"
        } else {
            b"retry: 50\ndata:\n\n"
        });
    }

    /// Ends the connection but not the stream.
    pub fn disconnect(&self) {
        lock(&self.state).connection = None;
    }

    pub fn finish(&self) {
        let mut state = lock(&self.state);
        (state.connection, state.is_finished) = (None, true);
    }

    pub async fn until_client_leaves(&self) {
        let connection = lock(&self.state).connection.clone();
        if let Some(connection) = connection {
            connection.closed().await;
        }
    }

    pub fn put(&self, frame: Frame) {
        match frame {
            Frame::Message(message, Role::Reply(_)) if has("sse-event-terminated") => {
                self.event(&[b"data: ", &message[..], b"\n"].concat())
            }
            Frame::Message(message, _) => self.event(&message_fields(&message)),
            Frame::Endless(piece) => self.write((0..).map(move |n| piece(n).into())),
            Frame::Flood(message) => {
                self.write((0..).map(move |n| message_fields(message(n).as_bytes()).into()))
            }
            Frame::Hang | Frame::End => {}
        }
    }

    /// Carries the answer to one POST, and then ends.
    pub async fn carry(self: Arc<Self>, mut first: Option<Frame>, mut rest: Frames) {
        let mut stays_open = has("http-stream-ends-after-response");
        while let Some(frame) = if first.is_some() { first.take() } else { rest.recv().await } {
            stays_open |= matches!(frame, Frame::Hang);
            self.put(frame);
        }
        if has("event-data-not-json") {
            self.event(b"data: [DONE]\n\n");
        }
        if stays_open {
            self.until_client_leaves().await;
        }
        self.finish();
    }
}
