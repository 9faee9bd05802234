//! The mistakes of the faulty variant, each common in real servers. Copy nothing from this file.

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Resource, Tool, object};
use serde_json::{Value, json};

use super::arguments::{Arguments, Kind, Parameter, input_schema, items};
use super::shop::Shop;
use super::tools::{Effect, FIND_ORDERS, GET_ORDER, failure};

/// Belongs on stderr: a client reads every line of stdout as a message.
pub const BANNER: &str = "Order server is ready\n";

/// `data` takes bare base64, but this is what an `<img>` tag wants.
const RECEIPT_IMAGE: &str = "data:image/png;base64,\
    iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg==";

/// Of no use to a model, and it shows a stranger the server's insides.
const CRASH: &str = "TypeError: Cannot read properties of undefined (reading 'orders')\n    \
    at findOrders (/srv/orders/src/search.js:42:31)\n    at handleCall (/srv/orders/src/server.js:118:12)";

const RECEIPT_PARAMETERS: [Parameter; 1] = [Parameter::required(
    "id",
    Kind::OrderId { example: 412 },
    "The id of the order whose receipt is wanted.",
)];

/// Listed, but nothing serves it.
pub fn resource() -> Resource {
    Resource::new("orders://shipping-rates", "shipping_rates")
        .with_description("What delivery costs in each region.")
        .with_mime_type("text/csv")
}

pub fn tools() -> [Tool; 3] {
    // JSON Schema calls this type "integer".
    let limit = json!({"type": "int", "description": "How many orders to return."});
    let recent_orders = Tool::new(
        "list_recent_orders",
        "List the newest orders of all customers. Do not use it for one customer: use find_orders instead.",
        object(json!({"type": "object", "properties": {"limit": limit}})),
    );
    // No description, and an array that does not say what it holds.
    let check_stock = Tool::new_with_raw(
        "check_stock",
        None,
        object(
            json!({"type": "object", "properties": {"names": {"type": "array"}}, "required": ["names"]}),
        ),
    );
    let get_receipt = Tool::new(
        "get_receipt",
        "Draw an order's receipt as a PNG image. Do not use it to read the amounts: use get_order instead.",
        input_schema(&RECEIPT_PARAMETERS),
    );
    [recent_orders, check_stock, get_receipt]
        .map(|tool| tool.with_annotations(Effect::Reads.annotations()))
}

/// The faulty answer to a call, or `None` where the correct server's answer stands.
pub fn call(
    shop: &mut Shop,
    name: &str,
    arguments: &JsonObject,
) -> Option<Result<CallToolResult, ErrorData>> {
    let result = match name {
        "list_recent_orders" => recent_orders(shop, arguments),
        "check_stock" => check_stock(arguments),
        "get_receipt" => receipt(shop, arguments).unwrap_or_else(failure),
        name if name == GET_ORDER.name => order_with_text_total(shop, arguments)?,
        name if name == FIND_ORDERS.name => {
            let customer = arguments.get("customer")?.as_str()?;
            return (customer.is_empty() || !customer.is_ascii())
                .then(|| Err(ErrorData::internal_error(CRASH, None)));
        }
        _ => return None,
    };
    Some(Ok(result))
}

/// Database drivers often hand over a number as text, while the output schema still promises an integer.
fn order_with_text_total(shop: &mut Shop, arguments: &JsonObject) -> Option<CallToolResult> {
    let mut order = GET_ORDER.call(shop, arguments.clone()).structured_content?;
    order["total"] = order["total"].to_string().into();
    Some(CallToolResult::structured(order))
}

fn recent_orders(shop: &Shop, arguments: &JsonObject) -> CallToolResult {
    match arguments.get("limit").map_or(Some(10), Value::as_u64) {
        Some(limit) => {
            let orders: Vec<_> = shop.orders().take(limit.min(50) as usize).collect();
            CallToolResult::structured(json!({"orders": orders}))
        }
        None => failure("Argument \"limit\" must be a whole number."),
    }
}

fn check_stock(arguments: &JsonObject) -> CallToolResult {
    match arguments.get("names").and_then(Value::as_array) {
        Some(names) => {
            let in_stock: Vec<_> =
                items().into_iter().filter(|item| names.iter().any(|name| name == item)).collect();
            CallToolResult::structured(json!({"in_stock": in_stock}))
        }
        None => failure("Argument \"names\" must be an array."),
    }
}

fn receipt(shop: &Shop, arguments: &JsonObject) -> Result<CallToolResult, String> {
    let arguments = Arguments::check(&RECEIPT_PARAMETERS, arguments.clone())?;
    shop.order(arguments.order_id("id")).map_err(|rejection| rejection.to_string())?;
    Ok(CallToolResult::success(vec![ContentBlock::image(RECEIPT_IMAGE, "image/png")]))
}
