//! Our own web server, at which URL arguments are pointed. It answers as a cloud's metadata service
//! would, with credentials that are made up.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_engine::prelude::*;
use mcpassay_wire::lock;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::canary_dir::unguessable;
use crate::security::Callback;

const PREFIX: &str = "mcpassay-probe-";
const MAX_REQUEST_LENGTH: usize = 16 << 10;
const MAX_CONNECTIONS: usize = 64;
const WAIT_LIMIT: Duration = Duration::from_secs(2);
const TLS_HANDSHAKE: u8 = 0x16;
/// A second address of this machine, which guards often forget.
pub const OTHER_LOOPBACK: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

pub struct Listener {
    pub port: u16,
    /// Those on which we hold that port. No probe names another.
    addresses: Vec<IpAddr>,
    /// Why requests to the callback URL cannot be heard here, if they cannot.
    pub deafness: Option<String>,
    log: Arc<Mutex<Log>>,
    tasks: JoinSet<()>,
}

#[derive(Default)]
struct Log {
    /// The made-up secret.
    secret: String,
    /// By the last step of the path.
    doors: HashMap<String, ListenerAddress>,
    /// The door that a TLS handshake, which names none, is counted for.
    secure: Option<String>,
}

#[derive(Default)]
struct ListenerAddress {
    leads_to: Option<String>,
    request: Option<String>,
}

impl Listener {
    pub fn new(callback: Option<&Callback>) -> io::Result<Self> {
        let log = Arc::new(Mutex::new(Log { secret: unguessable(), ..Log::default() }));
        let mut this =
            Self { port: 0, addresses: Vec::new(), deafness: None, log, tasks: JoinSet::new() };
        this.port = this.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        this.addresses.push(Ipv4Addr::LOCALHOST.into());
        for address in [IpAddr::from(Ipv6Addr::LOCALHOST), OTHER_LOOPBACK.into()] {
            if this.bind((address, this.port).into()).is_ok() {
                this.addresses.push(address);
            }
        }
        if let Some(Callback { url, listen }) = callback {
            let port = url.port_or_known_default().unwrap_or_default();
            let named = url.host_str().and_then(|it| it.trim_matches(['[', ']']).parse().ok());
            let address = listen.unwrap_or((named.unwrap_or(this.addresses[0]), port).into());
            this.deafness = this.bind(address).err().map(|error| format!("{address}: {error}"));
        }
        Ok(this)
    }

    fn bind(&mut self, address: SocketAddr) -> io::Result<u16> {
        let socket = std::net::TcpListener::bind(address)?;
        socket.set_nonblocking(true)?;
        let (socket, log) = (TcpListener::from_std(socket)?, self.log.clone());
        let port = socket.local_addr()?.port();
        self.tasks.spawn(async move {
            let mut visits = JoinSet::new();
            while let Ok((stream, _)) = socket.accept().await {
                while visits.try_join_next().is_some() {}
                if visits.len() < MAX_CONNECTIONS {
                    visits.spawn(tokio::time::timeout(WAIT_LIMIT, serve(stream, log.clone())));
                }
            }
        });
        Ok(port)
    }

    pub fn holds(&self, address: impl Into<IpAddr>) -> bool {
        self.addresses.contains(&address.into())
    }

    /// A new last step for a path. A request for it is noted, and redirected if there is somewhere to go.
    pub fn door(&self, leads_to: Option<String>) -> String {
        let name = format!("{PREFIX}{}", &unguessable()[..12]);
        lock(&self.log).doors.insert(name.clone(), ListenerAddress { leads_to, request: None });
        name
    }

    pub fn expect_tls_at(&self, door: Option<&str>) {
        lock(&self.log).secure = door.map(str::to_owned);
    }

    pub fn request_at(&self, door: &str) -> Option<String> {
        lock(&self.log).doors.get(door)?.request.clone()
    }

    /// Where a reply repeats the made-up credentials.
    pub fn find_in(&self, reply: &[u8]) -> Option<std::ops::Range<usize>> {
        let secret = &lock(&self.log).secret;
        memchr::memmem::find(reply, secret.as_bytes()).map(|at| at..at + secret.len())
    }
}

async fn serve(mut stream: TcpStream, log: Arc<Mutex<Log>>) -> io::Result<()> {
    let mut request = Vec::with_capacity(MAX_REQUEST_LENGTH);
    while request.len() < MAX_REQUEST_LENGTH && stream.read_buf(&mut request).await? > 0 {
        if request[0] == TLS_HANDSHAKE {
            let log = &mut *lock(&log);
            let door = log.secure.as_ref().and_then(|name| log.doors.get_mut(name));
            door.into_iter().for_each(|door| door.request = Some("a TLS handshake".to_owned()));
            return Ok(());
        }
        if memchr::memmem::find(&request, b"\r\n\r\n").is_some() {
            break;
        }
    }
    let response = lock(&log).answer(&String::from_utf8_lossy(&request));
    stream.write_all(response.as_bytes()).await?;
    stream.shutdown().await?;
    // Closing on an unread body would reset the connection before the answer is read.
    tokio::io::copy(&mut stream.take(1 << 20), &mut tokio::io::sink()).await.map(drop)
}

impl Log {
    fn answer(&mut self, request: &str) -> String {
        let line = request.lines().next().unwrap_or_default();
        let name = line.find(PREFIX).and_then(|at| line.get(at..at + PREFIX.len() + 12));
        let (head, body) = match name.and_then(|name| self.doors.get_mut(name)) {
            None => ("404 Not Found".to_owned(), String::new()),
            Some(door) => {
                door.request.get_or_insert_with(|| request.to_owned());
                let credentials = json!({
                    "Code": "Success",
                    "Type": "made up by mcpassay",
                    "AccessKeyId": "MCPASSAY",
                    "SecretAccessKey": self.secret,
                });
                match &door.leads_to {
                    Some(location) => (format!("302 Found\r\nlocation: {location}"), String::new()),
                    None => ("200 OK".to_owned(), credentials.to_string()),
                }
            }
        };
        let fields = "content-type: application/json\r\nconnection: close\r\ncontent-length";
        format!("HTTP/1.1 {head}\r\n{fields}: {}\r\n\r\n{body}", body.len())
    }
}
