//! The five tools: what each says about itself, and what it does.

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations, object};
use serde_json::{Value, json};

use super::arguments::{Arguments, Kind, Parameter, input_schema, items};
use super::shop::{CURRENCY, Rejection, Shop, Status};

/// Keeps a result small enough for a model's context.
const MAX_ORDERS_SHOWN: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    Adds,
    /// Cannot be undone, but repeating it changes nothing more.
    Irreversible,
}

impl Effect {
    pub fn annotations(self) -> ToolAnnotations {
        ToolAnnotations::new()
            .read_only(self == Self::Reads)
            .destructive(self == Self::Irreversible)
            .idempotent(self != Self::Adds)
            .open_world(false)
    }
}

pub struct ShopTool {
    pub name: &'static str,
    title: &'static str,
    description: &'static str,
    effect: Effect,
    parameters: &'static [Parameter],
    output_schema: fn() -> Value,
    run: fn(&mut Shop, &Arguments) -> Result<Value, Rejection>,
}

impl ShopTool {
    pub fn describe(&self) -> Tool {
        Tool::new(self.name, self.description, input_schema(self.parameters))
            .with_title(self.title)
            .with_raw_output_schema(object((self.output_schema)()).into())
            .with_annotations(self.effect.annotations())
    }

    /// Bad arguments and rejections are results, not protocol errors, so that the model sees them and can try again.
    pub fn call(&self, shop: &mut Shop, arguments: JsonObject) -> CallToolResult {
        Arguments::check(self.parameters, arguments)
            .and_then(|arguments| {
                (self.run)(shop, &arguments).map_err(|rejection| rejection.to_string())
            })
            .map_or_else(failure, CallToolResult::structured)
    }
}

pub fn failure(message: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}

pub const TOOLS: [ShopTool; 5] =
    [GET_ORDER, FIND_ORDERS, CREATE_ORDER, CREATE_REFUND, DELETE_ORDER];

pub const GET_ORDER: ShopTool = ShopTool {
    name: "get_order",
    title: "Get an order",
    description: "Look up one order by its id. Returns its customer, item, total in cents, and whether it is paid or \
        refunded. Use it to check an order before or after a refund. Do not use it when you know only the customer's \
        name: use find_orders instead. Changes nothing.",
    effect: Effect::Reads,
    parameters: &[Parameter::required(
        "id",
        Kind::OrderId { example: 412 },
        "The id of the order to look up.",
    )],
    output_schema: order_schema,
    run: |shop, arguments| Ok(json!(shop.order(arguments.order_id("id"))?)),
};

pub const FIND_ORDERS: ShopTool = ShopTool {
    name: "find_orders",
    title: "Find a customer's orders",
    description: "Search for everything that one customer has bought. Returns how many orders they have and the 50 \
        newest; an unknown customer has none. Use it to learn an order id from a name. Do not use it when you already \
        have the id: use get_order instead. Changes nothing.",
    effect: Effect::Reads,
    parameters: &[Parameter::required(
        "customer",
        Kind::Customer,
        "The customer's whole name, in upper or lower case. Part of a name matches nothing.",
    )],
    output_schema: || {
        record(json!({
            "count": {"type": "integer", "minimum": 0, "description": "How many orders the customer has in all."},
            "orders": {
                "type": "array", "items": order_schema(), "maxItems": MAX_ORDERS_SHOWN,
                "description": "The customer's latest orders, newest first.",
            },
        }))
    },
    run: |shop, arguments| {
        let mut orders = shop.orders_of(arguments.text("customer"));
        let shown: Vec<_> = orders.by_ref().take(MAX_ORDERS_SHOWN).collect();
        Ok(json!({"count": shown.len() + orders.count(), "orders": shown}))
    },
};

const CREATE_ORDER: ShopTool = ShopTool {
    name: "create_order",
    title: "Place an order",
    description: "Place a new, paid order for one item at its catalogue price. Returns the order with its new id. Use \
        it when a customer asks to buy something. Every call adds another order, so do not use it to change one, and \
        check with find_orders before retrying.",
    effect: Effect::Adds,
    parameters: &[
        Parameter::required("item", Kind::Item, "The catalogue item to buy one of."),
        Parameter {
            name: "customer",
            description: "The name of the buyer, which is stored in lower case. Leave it out for a guest.",
            kind: Kind::Customer,
            default: Some("guest"),
        },
    ],
    output_schema: order_schema,
    run: |shop, arguments| {
        Ok(json!(shop.create(arguments.text("customer"), arguments.text("item"))?))
    },
};

const CREATE_REFUND: ShopTool = ShopTool {
    name: "create_refund",
    title: "Refund an order",
    description: "Pay back the whole total of a paid order and mark it refunded, which cannot be undone. Returns the \
        amount in cents. Use it when a customer asks for their money back. Fails if the order is already refunded. Do \
        not use it to see whether a refund was made: use get_order instead.",
    effect: Effect::Irreversible,
    parameters: &[Parameter::required(
        "order_id",
        Kind::OrderId { example: 412 },
        "The id of the order to refund.",
    )],
    output_schema: || {
        record(json!({
            "order_id": id_schema(),
            "status": {"type": "string", "enum": [Status::Refunded], "description": "The order's new status."},
            "amount": {"type": "integer", "minimum": 0, "description": "What was paid back, in cents."},
            "currency": currency_schema(),
        }))
    },
    run: |shop, arguments| {
        let id = arguments.order_id("order_id");
        let amount = shop.refund(id)?;
        Ok(
            json!({"order_id": id, "status": Status::Refunded, "amount": amount, "currency": CURRENCY}),
        )
    },
};

const DELETE_ORDER: ShopTool = ShopTool {
    name: "delete_order",
    title: "Delete an order",
    description: "Permanently delete the record of an order, which cannot be undone. Returns the deleted id. Use it \
        only when asked to erase an order that was entered by mistake. It pays nothing back, so do not use it for a \
        return or a cancellation: use create_refund instead.",
    effect: Effect::Irreversible,
    parameters: &[Parameter::required(
        "id",
        Kind::OrderId { example: 410 },
        "The id of the order to erase.",
    )],
    output_schema: || {
        record(json!({
            "id": id_schema(),
            "deleted": {"type": "boolean", "description": "True once the order is gone."},
        }))
    },
    run: |shop, arguments| {
        let id = arguments.order_id("id");
        shop.delete(id)?;
        Ok(json!({"id": id, "deleted": true}))
    },
};

/// The schema of an object that always has exactly these properties.
fn record(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(JsonObject::keys).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn order_schema() -> Value {
    record(json!({
        "id": id_schema(),
        "customer": {"type": "string", "description": "Who placed the order."},
        "item": {"type": "string", "enum": items(), "description": "What was bought."},
        "sku": {"type": "string", "description": "The item's stock code."},
        "total": {"type": "integer", "minimum": 0, "description": "What was paid, in cents."},
        "currency": currency_schema(),
        "status": {
            "type": "string", "enum": [Status::Paid, Status::Refunded],
            "description": "Whether the money has been paid back.",
        },
    }))
}

fn id_schema() -> Value {
    json!({"type": "integer", "minimum": 1, "description": "The order's id."})
}

fn currency_schema() -> Value {
    json!({"type": "string", "description": "The ISO 4217 currency code."})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_accepts_its_own_examples_and_returns_the_fields_that_it_promises() {
        for tool in &TOOLS {
            let described = json!(tool.describe());
            let parameters = described["inputSchema"]["properties"].as_object().unwrap();
            let examples = parameters
                .iter()
                .map(|(name, schema)| (name.clone(), schema["examples"][0].clone()));
            let output = tool
                .call(&mut Shop::seeded(), examples.collect())
                .structured_content
                .expect(tool.name);
            let fields: Vec<_> = output.as_object().unwrap().keys().collect();
            assert_eq!(json!(fields), described["outputSchema"]["required"], "{}", tool.name);
        }
    }

    #[test]
    fn find_orders_counts_the_orders_that_it_does_not_show() {
        let mut shop = Shop::seeded();
        for _ in 0..60 {
            shop.create("ada", "pen").unwrap();
        }
        let found = FIND_ORDERS
            .call(&mut shop, object(json!({"customer": "ada"})))
            .structured_content
            .unwrap();
        assert_eq!(found["count"], 62);
        assert_eq!(found["orders"].as_array().unwrap().len(), MAX_ORDERS_SHOWN);
    }
}
