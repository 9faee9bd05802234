//! Any number of distinct, well-described, read-only tools.

use serde_json::{Value, json};

use super::tool_list::{object, read_only};
use crate::Revision;

const THINGS: [(&str, &str); 20] = [
    ("invoice", "a bill sent to a buyer, with its due date and tax"),
    ("shipment", "a parcel under way, with its carrier and route"),
    ("customer", "someone who buys from the shop, with contact preferences"),
    ("supplier", "a wholesaler that restocks goods, with lead times"),
    ("coupon", "a discount code, with its expiry and conditions"),
    ("warehouse", "a storage building, with free shelf capacity"),
    ("refund", "money returned after a complaint, with the reason"),
    ("product", "an article for sale, with price and dimensions"),
    ("review", "a star rating left by a shopper, with comments"),
    ("ticket", "a support conversation, with urgency and assignee"),
    ("campaign", "an advertising effort, with budget and reach"),
    ("contract", "a signed agreement, with renewal terms"),
    ("vehicle", "a delivery van, with mileage and next inspection"),
    ("employee", "a staff member, with role and department"),
    ("payout", "a bank transfer to a seller, with settlement day"),
    ("forecast", "predicted demand for next quarter, with confidence"),
    ("catalog", "a seasonal assortment, with publication channels"),
    ("booking", "a reserved pickup slot, with counter and hour"),
    ("warranty", "a repair guarantee, with covered defects"),
    ("subscription", "a recurring basket, with billing interval"),
];
const ASPECTS: [(&str, &str); 10] = [
    ("summary", "a short overview"),
    ("history", "the timeline of past edits"),
    ("owner", "the team accountable"),
    ("cost", "the accumulated expenses"),
    ("status", "the current workflow stage"),
    ("notes", "remarks written by colleagues"),
    ("labels", "the classification tags"),
    ("risks", "open compliance concerns"),
    ("documents", "titles of attached paperwork"),
    ("deadlines", "upcoming calendar obligations"),
];

fn name(index: usize) -> String {
    let (thing, aspect) =
        (THINGS[index % THINGS.len()].0, ASPECTS[index / THINGS.len() % ASPECTS.len()].0);
    match branch(index) {
        0 => format!("get_{thing}_{aspect}"),
        branch => format!("get_branch{branch}_{thing}_{aspect}"),
    }
}

fn branch(index: usize) -> usize {
    index / (THINGS.len() * ASPECTS.len())
}

/// The index of the tool with this name, found without walking all the tools.
pub fn index_of(wanted: &str) -> Option<usize> {
    let branch = wanted
        .strip_prefix("get_branch")
        .and_then(|rest| rest.split('_').next()?.parse::<u32>().ok());
    let per_branch = THINGS.len() * ASPECTS.len();
    let first = (branch.unwrap_or(0) as usize).checked_mul(per_branch)?;
    (first..first.checked_add(per_branch)?).find(|index| name(*index) == wanted)
}

pub fn tool(index: usize, revision: Revision) -> Value {
    let (thing, meaning) = THINGS[index % THINGS.len()];
    let (aspect, content) = ASPECTS[index / THINGS.len() % ASPECTS.len()];
    let branch = branch(index);
    let id = json!({"type": "integer", "minimum": 1, "maximum": 1_000_000, "description": format!("Number of the {thing}, such as 7.")});
    let mut tool = json!({
        "name": name(index),
        "description": format!(
            "Returns {content} for one {thing} at branch {branch}: {meaning}. Use it when you know the {thing} number."
        ),
        "inputSchema": object(json!({"id": id}), &["id"]),
        "annotations": read_only(),
    });
    if revision >= Revision::Jun2025 {
        let text = json!({"type": "string", "description": format!("The {aspect} of the {thing}, as text.")});
        tool["title"] = json!(format!("Get {thing} {aspect} at branch {branch}"));
        tool["outputSchema"] = object(json!({"id": id, "text": text}), &["id", "text"]);
    }
    tool
}
