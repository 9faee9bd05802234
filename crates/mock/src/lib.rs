//! Stubs on loopback that stand in for the HTTP APIs behind a server.

mod journal;
mod route;
pub mod section;
mod serve;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use mcpassay_wire::lock;
use tokio::sync::Notify;

use self::journal::Journal;
pub use self::journal::Received;
pub use self::route::{Answer, MockFault, PathPattern, Reply, Route, Selector};

/// Hears of each request as it arrives, on the mock's own thread.
pub type Listener = Arc<dyn Fn(&Received) + Send + Sync>;

/// The mocks of a run. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Mocks(Vec<Mock>);

impl Mocks {
    pub fn get(&self, name: &str) -> Option<&Mock> {
        self.iter().find(|mock| mock.name() == name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mock> {
        self.0.iter()
    }

    pub fn names(&self) -> Vec<&str> {
        self.iter().map(Mock::name).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn reset(&self) {
        self.iter().for_each(Mock::reset);
    }

    /// Gives every mock this fault.
    pub fn set_fault(&self, fault: Option<MockFault>) {
        self.iter().for_each(|mock| mock.set_fault(fault.clone()));
    }

    /// What all of them have kept, oldest first.
    pub fn requests(&self) -> Vec<Received> {
        let mut requests: Vec<_> = self.iter().flat_map(Mock::requests).collect();
        requests.sort_by_key(|request| request.at);
        requests
    }
}

impl FromIterator<Mock> for Mocks {
    fn from_iter<I: IntoIterator<Item = Mock>>(mocks: I) -> Self {
        Self(mocks.into_iter().collect())
    }
}

/// Where a mock will listen. A free port is held from the start, so that its URL can be handed out.
#[derive(Debug)]
pub struct Address {
    port: u16,
    held: Option<TcpListener>,
}

impl Address {
    pub fn new(port: Option<u16>) -> io::Result<Self> {
        if let Some(port) = port {
            return Ok(Self { port, held: None });
        }
        let held = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        Ok(Self { port: held.local_addr()?.port(), held: Some(held) })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// With no slash at its end.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

/// One stub. Clones share it, and it stops with the last of them.
#[derive(Clone)]
pub struct Mock {
    stub: Arc<Stub>,
    socket: Arc<Mutex<(Address, Option<serve::Serving>)>>,
}

impl std::fmt::Debug for Mock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "mock {}", self.name())
    }
}

impl Mock {
    /// Nothing is answered until [`start`](Self::start). `fault` is the one that it starts with.
    pub fn new(name: &str, address: Address, routes: Vec<Route>, fault: Option<MockFault>) -> Self {
        let state =
            State { fault: fault.clone(), served: vec![0; routes.len()], ..State::default() };
        let stub = Stub {
            name: name.to_owned(),
            routes,
            first_fault: fault,
            state: Mutex::new(state),
            released: Notify::new(),
        };
        Self { stub: Arc::new(stub), socket: Arc::new(Mutex::new((address, None))) }
    }

    /// Does nothing if it has started already.
    pub fn start(&self) -> io::Result<()> {
        let (address, serving) = &mut *lock(&self.socket);
        if serving.is_none() {
            let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, address.port));
            let listener = address.held.take().map_or_else(bind, Ok)?;
            *serving = Some(serve::start(listener, self.stub.clone())?);
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.stub.name
    }

    pub fn url(&self) -> String {
        lock(&self.socket).0.url()
    }

    pub fn routes(&self) -> &[Route] {
        &self.stub.routes
    }

    /// From now on. None ends the fault.
    pub fn set_fault(&self, fault: Option<MockFault>) {
        self.stub.state().fault = fault;
    }

    /// As it started: its own fault, every sequence at its first reply, no requests, none held up.
    pub fn reset(&self) {
        let mut state = self.stub.state();
        state.fault = self.stub.first_fault.clone();
        state.served.fill(0);
        state.journal = Journal::default();
        self.stub.released.notify_waiters();
    }

    /// Forgets the requests so far, and nothing else.
    pub fn clear_requests(&self) {
        self.stub.state().journal = Journal::default();
    }

    /// The newest requests since the last reset, oldest first. Older ones are dropped past a bound.
    pub fn requests(&self) -> Vec<Received> {
        self.requests_after(0)
    }

    /// Those that came after [`count`](Self::count) gave this number.
    fn requests_after(&self, count: usize) -> Vec<Received> {
        self.stub.state().journal.after(count)
    }

    /// Every request since the last reset, kept or not.
    pub fn count(&self) -> usize {
        self.stub.state().journal.count
    }

    /// The most requests that were unanswered at once, since the last reset.
    pub fn most_in_flight(&self) -> usize {
        self.stub.state().journal.most_in_flight
    }

    /// How many requests are unanswered now.
    pub fn in_flight(&self) -> usize {
        self.stub.state().in_flight
    }

    pub fn tell(&self, listener: Listener) {
        self.stub.state().listener = Some(listener);
    }
}

/// What the serving thread shares with the run.
struct Stub {
    name: String,
    routes: Vec<Route>,
    first_fault: Option<MockFault>,
    state: Mutex<State>,
    /// Ends the requests that hang or are delayed.
    released: Notify,
}

#[derive(Default)]
struct State {
    fault: Option<MockFault>,
    /// How many replies each route has given.
    served: Vec<usize>,
    journal: Journal,
    in_flight: usize,
    listener: Option<Listener>,
}

impl Stub {
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Chooses the reply to a request, and notes both.
    fn receive(&self, mut request: Received, body: &[u8]) -> Reply {
        let route = self.routes.iter().position(|route| route.selector.matches(&request, body));
        let mut state = self.state();
        let (delay, answer) = state.strike(&request, body).unwrap_or((Duration::ZERO, None));
        request.is_faulted = answer.is_some() || !delay.is_zero();
        let reply = match (answer, route) {
            // A route's sequence does not move on while a fault answers for it.
            (Some(answer), _) => Reply { delay, answer },
            (None, Some(route)) => {
                let reply = self.routes[route].reply(state.served[route]);
                state.served[route] += 1;
                Reply { delay: delay + reply.delay, ..reply }
            }
            (None, None) => Reply { delay, answer: Answer::no_route(&self.name, &request) },
        };
        request.is_routed = route.is_some();
        request.answer = reply.answer.word();
        request.status = reply.answer.status();
        request.in_flight = state.in_flight;
        let listener = state.listener.clone().map(|listener| (listener, request.clone()));
        state.journal.add(request);
        drop(state);
        if let Some((listener, request)) = listener {
            listener(&request);
        }
        reply
    }
}

impl State {
    /// What the fault does to this request, if it applies and is not used up.
    fn strike(&mut self, request: &Received, body: &[u8]) -> Option<(Duration, Option<Answer>)> {
        let fault = self.fault.as_mut().filter(|fault| fault.selector.matches(request, body))?;
        if let Some(times) = &mut fault.times {
            *times = times.checked_sub(1)?;
        }
        Some((fault.delay, fault.answer.clone()))
    }
}
