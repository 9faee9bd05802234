//! Probes of what a server offers: tools, resources, prompts, completion, lists and logging.

pub mod arguments;
mod asker;
pub mod completion;
pub mod cursors;
pub mod lists;
pub mod logging;
pub mod prompts;
pub mod resources;
pub mod tools;

use self::asker::Asker;
use super::Prober;

pub async fn run(prober: &Prober<'_>) {
    let asker = &Asker::new(prober);
    cursors::run(asker).await;
    // Early, while the scratch connection is still unused.
    lists::run(asker).await;
    resources::run(asker).await;
    prompts::run(asker).await;
    completion::run(asker).await;
    arguments::run(asker).await;
    tools::run(asker).await;
    logging::run(asker).await;
}
