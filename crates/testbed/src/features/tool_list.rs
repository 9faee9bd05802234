//! The definitions of the usual tools.

use serde_json::{Value, json};

use crate::Revision;
use crate::faults::edited;
use crate::server::Server;

pub fn object(properties: Value, required: &[&str]) -> Value {
    let mut schema =
        json!({"type": "object", "properties": properties, "additionalProperties": false});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}

pub fn read_only() -> Value {
    json!({"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false})
}

/// A tool without arguments or annotations, which a tester therefore leaves uncalled.
pub fn plain(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": object(json!({}), &[])})
}

fn text(description: &str) -> Value {
    json!({"type": "string", "maxLength": 10_000, "description": description})
}

fn integer(description: &str) -> Value {
    json!({"type": "integer", "description": description})
}

fn bounded(minimum: u64, maximum: u64, description: &str) -> Value {
    json!({"type": "integer", "minimum": minimum, "maximum": maximum, "description": description})
}

fn mirrored(header: &str, mut property: Value) -> Value {
    property["x-mcp-header"] = json!(header);
    property
}

/// Name, title and description.
#[rustfmt::skip]
const READING: [(&str, &str, &str); 10] = [
    ("echo", "Echo text", "Returns the given text unchanged. Use it to check that the connection carries text faithfully."),
    ("add", "Add integers", "Adds two whole numbers and returns their exact sum. Use it for totals that must not be rounded."),
    ("media", "Show media samples", "Returns a small sample of each content type, such as the shop's logo. Use it to preview how media is displayed."),
    ("report", "Report on sales", "Counts today's orders and returns a one-line sales summary. Use it when asked how business is going."),
    ("region", "Locate a shard", "Returns the address of a database shard within a region. Use it to learn where records are stored."),
    ("ask_user", "Ask for a name", "Shows a form asking what the user wants to be called, and returns a greeting. Use it to personalize a conversation."),
    ("ask_url", "Open the consent page", "Invites the user to visit the shop's consent page, and returns whether they agreed to go. Use it when terms need approval."),
    ("ask_model", "Draft a slogan", "Has the client's language model draft a slogan and returns the wording. Use it when marketing copy is wanted."),
    ("ask_roots", "Count workspace roots", "Returns how many workspace folders the client has shared. Use it to see whether a project is open."),
    ("get_order", "Get an order", "Returns the item and status of one existing order, or an error if there is none. Use it when you know the order number."),
];
#[rustfmt::skip]
const WRITING: [(&str, &str, &str); 7] = [
    ("delete_all", "Delete all notes", "Permanently deletes every saved note and returns a confirmation. Use it only to clear the notebook; it cannot be undone."),
    ("create_note", "Create a note", "Saves a new note in the shop's notebook and returns a confirmation. Use it to remember something for later."),
    ("slow", "Hold the queue", "Holds the packing queue for a number of milliseconds, then returns how long it waited. Use it to pause fulfilment briefly."),
    ("fail", "Print a label", "Sends a label to the printer, which is out of paper, and so returns an error. Use it to rehearse failure handling."),
    ("task_only", "Rebuild the index", "Rebuilds the search index as a background task and returns a confirmation. Use it after a bulk import."),
    ("task_ask", "Engrave a gift", "Starts a background task that asks for the name to engrave on a gift, and returns the inscription. Use it for personalized presents."),
    ("change", "Toggle the season", "Switches the seasonal tool, prompt and resource on or off, and returns the new count of switches. Use it when a sale starts or ends."),
];

fn input_schema(name: &str) -> Value {
    match name {
        "echo" => object(json!({"text": text("The text to send back, such as hello.")}), &["text"]),
        "create_note" => {
            object(json!({"text": text("What the note should say, in plain words.")}), &["text"])
        }
        "add" => object(
            json!({"a": integer("The first number to add."), "b": integer("The second number to add.")}),
            &["a", "b"],
        ),
        "get_order" => object(
            json!({"id": bounded(1, 1_000_000, "The number printed on the order's receipt.")}),
            &["id"],
        ),
        "slow" => object(
            json!({"ms": bounded(0, 600_000, "How long to wait, in milliseconds.")}),
            &["ms"],
        ),
        "region" => object(
            json!({
                "region": mirrored("Region", text("Name of the region, such as eu-north.")),
                "shard": mirrored("Shard", bounded(0, 1000, "Number of the shard within the region.")),
                "zone": mirrored("Zone", text("Name of a zone in the region; the main zone if left out.")),
            }),
            &["region", "shard"],
        ),
        _ => object(json!({}), &[]),
    }
}

pub fn task_support(name: &str) -> Option<&'static str> {
    match name {
        "slow" | "fail" => Some("optional"),
        "task_only" | "task_ask" => Some("required"),
        _ => None,
    }
}

type Entry = (&'static str, &'static str, &'static str);

fn entries(server: &Server, revision: Revision) -> impl Iterator<Item = Entry> {
    const SEASONAL: Entry = (
        "seasonal",
        "Show the offer",
        "Returns the offer of the current sale. Use it when asked about bargains.",
    );
    let is_served = move |entry: &Entry| {
        revision >= Revision::Nov2025 || task_support(entry.0) != Some("required")
    };
    READING
        .into_iter()
        .chain(WRITING)
        .chain(server.is_changed().then_some(SEASONAL))
        .filter(is_served)
}

fn define((name, title, description): Entry, revision: Revision) -> Value {
    let mut tool =
        json!({"name": name, "description": description, "inputSchema": input_schema(name)});
    // Annotations are extra members in 2024-11-05; without them no tester could call anything there.
    if WRITING.iter().all(|entry| entry.0 != name) {
        tool["annotations"] = read_only();
    } else if name != "delete_all" {
        tool["annotations"] = json!({"readOnlyHint": false, "destructiveHint": false, "idempotentHint": false, "openWorldHint": false});
    }
    if revision >= Revision::Jun2025 {
        tool["title"] = json!(title);
        if name == "add" {
            tool["outputSchema"] =
                object(json!({"sum": integer("The two numbers added together.")}), &["sum"]);
        }
    }
    if let (Revision::Nov2025, Some(support)) = (revision, task_support(name)) {
        tool["execution"] = json!({"taskSupport": support});
    }
    edited(&format!("tool {name}"), tool)
}

pub fn listed(server: &Server, revision: Revision) -> Vec<Value> {
    entries(server, revision).map(|entry| define(entry, revision)).collect()
}

/// The tool that is listed under a name, with its own name, which differs if a fault has renamed it.
pub fn find(server: &Server, revision: Revision, name: &str) -> Option<(&'static str, Value)> {
    let defined = |entry: Entry| (entry.0, define(entry, revision));
    let unaltered = entries(server, revision).find(|entry| entry.0 == name).map(defined);
    unaltered
        .or_else(|| entries(server, revision).map(defined).find(|(_, tool)| tool["name"] == name))
}
