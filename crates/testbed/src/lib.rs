//! One exemplary MCP server, and named faults that each make it misbehave in one way.
//!
//! It shares no code with the rest of mcpassay, so that the two cannot agree on a mistake. It speaks all
//! five revisions over stdio, Streamable HTTP and HTTP+SSE; see `mcpassay-testbed --help`.
//!
//! # Surface
//!
//! | Read-only tool | Does |
//! |---|---|
//! | `echo {text}`, `add {a, b}` | Plain text; structured output with a text copy |
//! | `media` | Every kind of content block of the revision |
//! | `report` | Progress and logs, at once |
//! | `region {region, shard, zone?}` | Mirrors its arguments in `Mcp-Param-*` headers |
//! | `ask_user`, `ask_url`, `ask_model`, `ask_roots` | Form and URL elicitation, sampling, roots |
//! | `get_order {id}` | Refuses any id but 412 |
//!
//! | Other tool | Does |
//! |---|---|
//! | `delete_all`, `create_note {text}` | Nothing; they exist to be left uncalled |
//! | `slow {ms}` | Progress every 20 ms; can be cancelled; may run as a task |
//! | `fail` | Returns `isError`; may run as a task |
//! | `task_only`, `task_ask` | Run only as tasks; the second asks for a form |
//! | `change` | Updates `testbed://counter`, and adds or removes an entry in each list |
//!
//! The resources are `testbed://readme`, `logo` (a blob), `counter` and the template `orders/{id}`; the
//! prompts are `greet`, `review_order {order_id, tone?}` and `explain_readme`. Not listed are
//! `testbed://slow-calls`, which counts the `running` and `finished` calls of `slow`, and the resource
//! `testbed://broken` and prompt `broken`, which fail with -32603 (as does completion for that prompt).
//!
//! # Adding a fault
//!
//! Add a line to a table in `faults/tables/`, named after the requirement that it breaks. Say with
//! `.on(LABEL)` what it touches, then how; `faults/effects.rs` lists the labels. If data cannot express
//! it, give the line no effect and ask `has("its-name")` where the server should stray.

mod call;
mod dispatch;
pub mod drifting;
mod error;
mod faults;
mod features;
mod journal;
pub mod model;
mod options;
mod outlet;
pub mod paced;
mod peer;
mod process;
mod revision;
mod server;
mod transport;
pub mod vulnerable;

pub use faults::{Fault, Need, TOKEN, faults};
pub use options::{OAuth, Options, Replies, Transport};
pub use process::run;
pub use revision::Revision;
