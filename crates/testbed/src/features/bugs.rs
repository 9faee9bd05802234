//! Bugs in handlers that only unusual arguments bring out.

use std::time::Duration;

use serde_json::json;

use super::tools::{failure, structured, text};
use crate::call::Call;
use crate::error::{Outcome, RpcError};
use crate::faults::has;
use crate::process::crash;

const TRACE: &str = "Traceback (most recent call last):\n  File \"/srv/shop/shards.py\", line 18, in locate\n\
    IndexError: list index out of range";

/// What a faulty tool does with these arguments, if they set its bug off.
pub async fn strike(call: &Call, name: &str) -> Option<Outcome> {
    let given = &call.params["arguments"];
    let (words, shard) =
        (given["text"].as_str().unwrap_or_default(), given["shard"].as_u64().unwrap_or_default());
    let is_foreign = |name: &str| given[name].as_str().is_some_and(|text| !text.is_ascii());
    match name {
        "echo" if words.chars().count() >= 100 && has("crash-on-long-text") => crash(),
        "echo" if words.is_empty() && has("hang-on-empty-text") => std::future::pending().await,
        "region" if shard > 500 && has("trace-on-high-shard") => Some(Ok(failure(TRACE))),
        "region" if is_foreign("zone") && has("internal-error-on-foreign-zone") => {
            Some(Err(RpcError::new("planted", -32603, "Internal error")))
        }
        "region" if shard == 0 && has("crash-after-answering") => {
            tokio::spawn(async {
                tokio::task::yield_now().await;
                crash()
            });
            None
        }
        "add" if given["a"].as_i64().is_some_and(|a| a < 0) && has("text-sum-when-negative") => {
            Some(Ok(structured(call, json!({"sum": "negative"}))))
        }
        "region" if has("works-in-proportion") => {
            tokio::time::sleep(Duration::from_millis(if shard > 1 {
                shard.pow(2) / 500
            } else {
                0
            }))
            .await;
            Some(Ok(text("The shards were searched.")))
        }
        _ => None,
    }
}
