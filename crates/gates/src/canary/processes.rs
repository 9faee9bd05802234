//! Finding the values that are constant in one process and differ in the next, such as a start time.

use std::collections::HashSet;

use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_model::Transport;
use mcpassay_wire::{Client, Closing};

use super::content::Content;
use super::inputs::Script;
use super::noise::Noise;
use super::replay::ask;
use super::similarity::Likeness;

/// Two further processes of OLD, started when they are first needed.
#[derive(Default)]
pub struct Processes(Option<Vec<Client>>);

impl Processes {
    /// Their results for a request that only reads. None unless OLD is a command that can run twice.
    pub async fn results(
        &mut self,
        old: &GateContext<'_>,
        script: &Script<'_>,
    ) -> Option<[Value; 2]> {
        if old.run.server.transport() != Transport::Stdio || matches!(script, Script::Scenario(_)) {
            return None;
        }
        if self.0.is_none() {
            let clients = self.0.insert(Vec::new());
            while clients.len() < 2 {
                clients.push(old.session.open().await.ok()?);
            }
        }
        let mut results = Vec::new();
        for client in self.0.iter().flatten() {
            let (exchange, _) = ask(script, old, client).await?;
            results.push(exchange.result().filter(|_| !exchange.is_tool_error())?.clone());
        }
        results.try_into().ok()
    }

    pub async fn stop(&mut self) {
        for client in self.0.take().into_iter().flatten() {
            client.close(Closing::Brief).await;
        }
    }
}

/// The places at which these results of OLD differ.
pub fn varying_places<'r>(results: &[&'r Value], noise: &Noise) -> HashSet<String> {
    let readers: [fn(&'r Value) -> Content<'r>; 2] = [Content::of, Content::beside_json];
    let places =
        readers.into_iter().filter_map(|read| Likeness::worst(results, &results[..1], read, noise));
    places.flat_map(|likeness| likeness.masked).collect()
}
