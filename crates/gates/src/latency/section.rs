//! The `latency` section of the project file.

use std::path::PathBuf;
use std::time::Duration;

use mcpassay_config::parsers::{FilePath, Ratio, Seconds, TimeSpan};
use mcpassay_config::schema::amount;
use mcpassay_config::{Parser, parser, values};
use mcpassay_engine::chosen_call::{CallEntry, ChosenCall};
use schemars::JsonSchema;
use serde::Deserialize;

/// What `latency` times, and how much slower is too slow.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LatencySection {
    /// The calls to time, beside the handshake and the listing.
    #[serde(with = "Vec::<CallEntry>")]
    pub calls: Vec<ChosenCall>,
    /// The file to compare with, which `latency --update` writes.
    #[serde(with = "FilePath")]
    pub baseline: Option<PathBuf>,
    /// Fail at this many times the baseline. The default is 1.5.
    #[serde(with = "Ratio")]
    pub max_ratio: Option<f64>,
    /// Ignore differences under this. The default is 5ms.
    #[serde(with = "TimeSpan")]
    pub floor: Option<Duration>,
    /// Stop sampling after this long. The default is 30s.
    #[serde(with = "Seconds")]
    pub duration: Option<Duration>,
    /// The least time from the start of one sample to the next.
    #[serde(with = "TimeSpan")]
    pub pace: Option<Duration>,
    /// Samples of each operation that are thrown away. The default is 10.
    #[serde(with = "Samples")]
    pub warm_up_samples: Option<usize>,
}

parser!(Samples -> usize, amount(), flag = values::count::<0>);
