//! The addresses on which a server that we started listens, as Linux lists them.

use std::collections::HashSet;
use std::fs;
use std::net::{IpAddr, SocketAddr};

use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::http::is_loopback;

const LISTENING: &str = "0A";

rules! {
    gate: CONFORMANCE;
    LOOPBACK_ONLY: "http-local-bind-loopback", Warning, ALL, WEB => {
        source: "2026-07-28/basic/transports/streamable-http#security-&-endpoint",
        cwe: [1327], owasp: [7],
        expects: "A server that runs on the user's machine listens on loopback alone.",
        why: "On any other address, everyone on the same network can reach its tools.",
        repair: "Listen on 127.0.0.1 by default, and make a wider address a setting for containers.",
    }
}

/// Checked once, since the socket is the same in every revision.
pub fn run(prober: &Prober) {
    let (recorder, server) =
        (CheckRecorder { revision: None, ..prober.recorder.clone() }, &prober.run.server);
    let is_due = prober.is_first && recorder.wants(&LOOPBACK_ONLY);
    let Some(endpoint) = server.target().endpoint().filter(|_| is_due) else {
        return;
    };
    if !is_loopback(&endpoint.url) {
        return recorder.not_applicable(&LOOPBACK_ONLY, "the server is not on loopback");
    }
    if server.target().launch().is_none() {
        let reason =
            "give the server both a command and a url in mcpassay.yaml, so that mcpassay starts it";
        return recorder.not_tested(&LOOPBACK_ONLY, reason);
    }
    let mut addresses: Vec<_> = server.process_ids().into_iter().flat_map(listeners).collect();
    addresses.retain(|address| Some(address.port()) == endpoint.url.port_or_known_default());
    match addresses.iter().find(|address| !address.ip().to_canonical().is_loopback()) {
        Some(address) => {
            let draft = FindingDraft::server(format!(
                "the server listens on {}, beyond loopback",
                address.ip()
            ));
            let seen =
                Evidence::observed(format!("its process has a socket listening on {address}"));
            recorder.fail(&LOOPBACK_ONLY, draft.evidence([seen]));
        }
        None if addresses.is_empty() => recorder.not_tested(
            &LOOPBACK_ONLY,
            "the socket was not found; this needs Linux, and a server that is not in a container",
        ),
        None => recorder.pass(&LOOPBACK_ONLY),
    }
}

fn listeners(process: u32) -> Vec<SocketAddr> {
    let descriptors = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    let inodes: HashSet<_> = descriptors
        .filter_map(|descriptor| {
            let link = fs::read_link(descriptor.path()).ok()?;
            Some(link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned())
        })
        .collect();
    let tables = ["tcp", "tcp6"].map(|table| {
        fs::read_to_string(format!("/proc/{process}/net/{table}")).unwrap_or_default()
    });
    let rows = tables.iter().flat_map(|table| table.lines());
    rows.filter_map(|row| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, _, _, _, _, _, inode, ..] if inodes.contains(inode) => {
            address(local)
        }
        _ => None,
    })
    .collect()
}

/// The kernel prints an address as 32-bit words in the machine's own byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..words.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(words.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let ip = <[u8; 4]>::try_from(&bytes[..])
        .map(IpAddr::from)
        .or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some(SocketAddr::new(ip.ok()?, u16::from_str_radix(port, 16).ok()?))
}
