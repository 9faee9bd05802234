//! Probes of what a server offers: tools, resources, prompts, completion, lists and logging.

pub mod arguments;
pub mod completion;
pub mod cursors;
mod feature_prober;
pub mod lists;
pub mod logging;
pub mod prompts;
pub mod resources;
pub mod tools;

use mcpassay_engine::prober::Prober;

use self::feature_prober::FeatureProber;

pub async fn run(prober: &Prober<'_>) {
    let feature_prober = &FeatureProber::new(prober);
    cursors::run(feature_prober).await;
    // Early, while the scratch connection is still unused.
    lists::run(feature_prober).await;
    resources::run(feature_prober).await;
    prompts::run(feature_prober).await;
    completion::run(feature_prober).await;
    arguments::run(feature_prober).await;
    tools::run(feature_prober).await;
    logging::run(feature_prober).await;
}
