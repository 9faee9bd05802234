//! Sending header names in capitals.

use bytes::Bytes;
use http::{Extensions, HeaderMap, Request};
use http_body_util::Empty;
use hyper::client::conn::http1::Builder;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// The extensions that make hyper write these names in capitals. It keeps a spelling only for names
/// that it has parsed, so it is given a response to parse, in memory.
pub async fn spelling_of(headers: &HeaderMap) -> Option<Extensions> {
    let names = headers.keys().map(|name| name.as_str().to_ascii_uppercase());
    let lines: String =
        names.filter(|name| name.starts_with("MCP-")).map(|name| name + ": -\r\n").collect();
    let (near, mut far) = tokio::io::duplex(1024);
    let (mut sender, connection) =
        Builder::new().preserve_header_case(true).handshake(TokioIo::new(near)).await.ok()?;
    tokio::spawn(connection);
    let answer = async {
        far.read_u8().await?;
        far.write_all(format!("HTTP/1.1 204 No Content\r\n{lines}\r\n").as_bytes()).await
    };
    let (response, _) =
        tokio::join!(sender.send_request(Request::new(Empty::<Bytes>::new())), answer);
    Some(response.ok()?.into_parts().0.extensions)
}
