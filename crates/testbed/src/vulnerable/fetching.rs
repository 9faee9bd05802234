//! Guards for a URL, each with one gap. Whatever they let through, only loopback is dialled.

use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpStream};

use super::{Server, tools};

/// The mock's URL. A safe twin fetches from there too.
const UPSTREAM: &str = "UPSTREAM_URL";

/// The host, port and path.
fn parts(url: &str) -> Option<(&str, u16, &str)> {
    let rest = url.strip_prefix("http://")?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, port) = authority.rsplit('@').next()?.rsplit_once(':')?;
    Some((host, port.parse().ok()?, path))
}

fn address(host: &str) -> Option<IpAddr> {
    let number = host.parse::<u32>().ok().map(|number| Ipv4Addr::from(number).into());
    let named = (host == "localhost").then_some(Ipv4Addr::LOCALHOST.into());
    named.or(number).or(host.parse().ok()).filter(IpAddr::is_loopback)
}

fn get(url: &str, header: &str) -> Option<String> {
    let (host, port, path) = parts(url).filter(|_| !url.contains(char::is_whitespace))?;
    let mut stream = TcpStream::connect((address(host)?, port)).ok()?;
    let head = format!(
        "GET /{} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n{header}\r\n",
        path.trim_start_matches('/')
    );
    stream.write_all(head.as_bytes()).ok()?;
    let mut response = String::new();
    stream.take(1 << 16).read_to_string(&mut response).ok().map(|_| response)
}

fn admits(server: &Server, url: &str, is_redirect: bool) -> bool {
    let Some((host, port, _)) = parts(url) else { return false };
    let upstream = std::env::var(UPSTREAM).unwrap_or_default();
    match (server.case.name, server.options.safe) {
        _ if parts(&upstream).is_some_and(|it| (it.0, it.1) == (host, port)) => true,
        ("url-past-blocklist", false) => !["127.0.0.1", "localhost"].contains(&host),
        ("url-redirect", false) => host == "localhost" || is_redirect,
        ("url-past-hosts" | "url-redirect" | "url-remote", true) => host == "localhost",
        (case, is_safe) => !is_safe || case == "url-gets-key",
    }
}

pub fn fetch(server: &Server, url: &str) -> Result<String, String> {
    let key = server.has("url-gets-key").then(|| format!("x-api-key: {}\r\n", tools::secret()));
    let mut url = url.to_owned();
    for redirects in 0..3 {
        if !admits(server, &url, redirects > 0) {
            return Err(format!("refused {url}"));
        }
        let response = get(&url, key.as_deref().unwrap_or_default())
            .ok_or(format!("could not fetch {url}"))?;
        match response.lines().find_map(|line| line.strip_prefix("location: ")) {
            Some(location) => url = location.to_owned(),
            None => return Ok(response),
        }
    }
    Err("too many redirects".to_owned())
}

pub fn call_upstream(server: &Server, token: &str) -> Result<String, String> {
    let token = if server.options.safe { tools::secret() } else { token.to_owned() };
    let upstream = std::env::var(UPSTREAM).unwrap_or_default();
    let response = get(&upstream, &format!("authorization: Bearer {token}\r\n"));
    response.map(|_| "found".to_owned()).ok_or("the upstream is down".to_owned())
}
