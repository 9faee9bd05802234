//! The stdio transport.
//!
//! The one in `rmcp` ignores a line that is not JSON, drops the id of an invalid request and takes no batches, so this
//! reads the lines itself and hands `rmcp` one request at a time. That suits a server whose every answer is instant.

use std::io;

use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, GetMeta, InitializeRequestParams, JsonRpcRequest,
    ProtocolVersion, RequestId, ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::serve_directly;
use rmcp::transport::OneshotTransport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};

use super::server::OrderServer;
use super::{MAX_BATCH_MESSAGES, MAX_MESSAGE_BYTES, faults};

/// Serves the demo on standard input and output, until the input closes.
pub async fn serve_stdio(faulty: bool) -> io::Result<()> {
    match serve(BufReader::new(tokio::io::stdin()), tokio::io::stdout(), faulty).await {
        // A client that leaves without reading its answers is no failure of the server's.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

async fn serve(
    mut input: impl AsyncBufRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
    faulty: bool,
) -> io::Result<()> {
    if faulty {
        output.write_all(faults::BANNER.as_bytes()).await?;
    }
    let mut connection =
        Connection { server: OrderServer::new(faulty).logging_calls(), handshake: None };
    loop {
        output.flush().await?;
        let mut line = read_piece(&mut input).await?;
        let reply = if line.is_empty() {
            return Ok(());
        } else if is_cut_short(&line) {
            while is_cut_short(&line) {
                line = read_piece(&mut input).await?;
            }
            Some(rejection(ErrorData::invalid_request("Message too large", None), None))
        } else {
            connection.answer_line(&line).await
        };
        if let Some(reply) = reply {
            output.write_all(format!("{reply}\n").as_bytes()).await?;
        }
    }
}

/// The next line, or as much of it as a message may hold.
async fn read_piece(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut piece = Vec::new();
    input.take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut piece).await?;
    Ok(piece)
}

fn is_cut_short(piece: &[u8]) -> bool {
    piece.len() == MAX_MESSAGE_BYTES && !piece.ends_with(b"\n")
}

fn rejection(error: ErrorData, id: Option<RequestId>) -> Value {
    json!(ServerJsonRpcMessage::error(error, id))
}

struct Connection {
    server: OrderServer,
    /// The client's `initialize`, holding the revision that was agreed.
    handshake: Option<InitializeRequestParams>,
}

impl Connection {
    async fn answer_line(&mut self, line: &[u8]) -> Option<Value> {
        if line.trim_ascii().is_empty() {
            return None;
        }
        let takes_batches = self
            .handshake
            .as_ref()
            .is_some_and(|agreed| agreed.protocol_version == ProtocolVersion::V_2025_03_26);
        match serde_json::from_slice(line) {
            Ok(Value::Array(batch))
                if takes_batches && (1..=MAX_BATCH_MESSAGES).contains(&batch.len()) =>
            {
                let mut replies = Vec::new();
                for message in &batch {
                    replies.extend(self.answer_message(message).await);
                }
                (!replies.is_empty()).then(|| replies.into())
            }
            Ok(message) => self.answer_message(&message).await,
            Err(_) => Some(rejection(ErrorData::parse_error("Parse error", None), None)),
        }
    }

    async fn answer_message(&mut self, message: &Value) -> Option<Value> {
        // Nothing is ever in flight, so no notification or response needs acting on.
        let is_notification = message["method"].is_string() && message.get("id").is_none();
        let is_response = message.get("method").is_none()
            && message.get("result").or(message.get("error")).is_some();
        if is_notification || is_response {
            return None;
        }
        match ClientJsonRpcMessage::deserialize(message) {
            Ok(ClientJsonRpcMessage::Request(request)) => self.answer_request(request).await,
            _ => {
                let id = RequestId::deserialize(&message["id"]).ok();
                Some(rejection(ErrorData::invalid_request("Invalid request", None), id))
            }
        }
    }

    async fn answer_request(&mut self, request: JsonRpcRequest<ClientRequest>) -> Option<Value> {
        let mut offer = None;
        match &request.request {
            ClientRequest::InitializeRequest(initialize) => offer = Some(initialize.params.clone()),
            ClientRequest::PingRequest(_) => {}
            other => {
                let missing =
                    other.get_meta().missing_required_keys(&ProtocolVersion::V_2026_07_28);
                if self.handshake.is_none() && !missing.is_empty() {
                    let problem =
                        format!("Send initialize first, or put {} in _meta", missing.join(" and "));
                    return Some(rejection(
                        ErrorData::invalid_params(problem, None),
                        Some(request.id),
                    ));
                }
            }
        }

        let (transport, mut replies) =
            OneshotTransport::<RoleServer>::new(ClientJsonRpcMessage::Request(request));
        let _running = serve_directly(self.server.clone(), transport, self.handshake.clone());
        let reply = replies.recv().await?;

        if let (Some(mut offer), ServerJsonRpcMessage::Response(response)) = (offer, &reply)
            && let ServerResult::InitializeResult(result) = &response.result
        {
            offer.protocol_version = result.protocol_version.clone();
            self.handshake = Some(offer);
        }
        Some(json!(reply))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PING: &str = r#"{"jsonrpc":"2.0","id":9,"method":"ping"}"#;

    async fn replies(lines: &[&str]) -> Vec<Value> {
        let mut output = Vec::new();
        serve(lines.join("\n").as_bytes(), &mut output, false).await.unwrap();
        serde_json::Deserializer::from_slice(&output).into_iter().map(Result::unwrap).collect()
    }

    fn initialize(revision: &str) -> String {
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": client});
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}).to_string()
    }

    #[tokio::test]
    async fn each_bad_line_gets_its_error_and_the_server_carries_on() {
        let huge = "x".repeat(2 * MAX_MESSAGE_BYTES + 1);
        let no_handshake = r#"{"jsonrpc":"2.0","id":8,"method":"tools/list"}"#;
        let replies =
            replies(&["{", "", &huge, r#"{"jsonrpc":"2.0","id":7}"#, no_handshake, PING]).await;
        let outcomes: Vec<_> =
            replies.iter().map(|reply| json!([reply["id"], reply["error"]["code"]])).collect();
        assert_eq!(
            json!(outcomes),
            json!([[null, -32700], [null, -32600], [7, -32600], [8, -32602], [9, null]])
        );
    }

    #[tokio::test]
    async fn a_batch_is_answered_only_in_the_revision_that_has_batches() {
        let batch = format!(r#"[{PING},{{"jsonrpc":"2.0","method":"notifications/initialized"}}]"#);
        let answered = replies(&[&initialize("2025-03-26"), &batch]).await;
        assert_eq!(answered[1], json!([{"jsonrpc": "2.0", "id": 9, "result": {}}]));
        let refused = replies(&[&initialize("2025-06-18"), &batch]).await;
        assert_eq!(refused[1]["error"]["code"], -32600);
    }
}
