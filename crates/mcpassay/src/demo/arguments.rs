//! One declaration gives both an argument's schema and its check, so the two cannot drift apart.

use mcpassay_model::text;
use rmcp::model::{JsonObject, object};
use serde_json::{Value, json};

use super::shop::CATALOGUE;

const MAX_NAME_CHARACTERS: usize = 64;

pub enum Kind {
    OrderId { example: u32 },
    Customer,
    Item,
}

impl Kind {
    fn schema(&self) -> Value {
        match self {
            Self::OrderId { example } => {
                json!({"type": "integer", "minimum": 1, "maximum": u32::MAX, "examples": [example]})
            }
            Self::Customer => {
                json!({"type": "string", "minLength": 1, "maxLength": MAX_NAME_CHARACTERS, "examples": ["ada"]})
            }
            Self::Item => json!({"type": "string", "enum": items(), "examples": ["book"]}),
        }
    }

    fn accepts(&self, value: &Value) -> bool {
        match self {
            Self::OrderId { .. } => order_id(value).is_some(),
            Self::Customer => value
                .as_str()
                .is_some_and(|name| (1..=MAX_NAME_CHARACTERS).contains(&name.chars().count())),
            Self::Item => value.as_str().is_some_and(|item| items().contains(&item)),
        }
    }

    fn expectation(&self) -> String {
        match self {
            Self::OrderId { .. } => format!("an integer from 1 to {}", u32::MAX),
            Self::Customer => format!("a string of 1 to {MAX_NAME_CHARACTERS} characters"),
            Self::Item => format!("one of {}", items().join(", ")),
        }
    }
}

pub fn items() -> [&'static str; CATALOGUE.len()] {
    CATALOGUE.map(|product| product.item)
}

/// JSON Schema counts `412.0` as an integer, so the server must too.
fn order_id(value: &Value) -> Option<u32> {
    let number = value.as_f64()?;
    (number.fract() == 0.0 && (1.0..=f64::from(u32::MAX)).contains(&number))
        .then_some(number as u32)
}

pub struct Parameter {
    pub name: &'static str,
    pub description: &'static str,
    pub kind: Kind,
    /// A parameter with no default is required.
    pub default: Option<&'static str>,
}

impl Parameter {
    pub const fn required(name: &'static str, kind: Kind, description: &'static str) -> Self {
        Self { name, description, kind, default: None }
    }
}

/// A closed object schema, with none of the keywords that some hosts reject.
pub fn input_schema(parameters: &[Parameter]) -> JsonObject {
    let mut properties = JsonObject::new();
    for parameter in parameters {
        let mut schema = parameter.kind.schema();
        schema["description"] = parameter.description.into();
        if let Some(default) = parameter.default {
            schema["default"] = default.into();
        }
        properties.insert(parameter.name.into(), schema);
    }
    let required: Vec<_> = parameters
        .iter()
        .filter(|parameter| parameter.default.is_none())
        .map(|parameter| parameter.name)
        .collect();
    object(
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
    )
}

/// Arguments that fit their parameters, with the defaults filled in.
#[derive(Debug)]
pub struct Arguments(JsonObject);

impl Arguments {
    /// The error names the argument and says what it should be.
    pub fn check(parameters: &[Parameter], mut given: JsonObject) -> Result<Self, String> {
        let names: Vec<_> = parameters.iter().map(|parameter| parameter.name).collect();
        if let Some(unknown) = given.keys().find(|name| !names.contains(&name.as_str())) {
            return Err(format!(
                "Argument {} is unknown; use only {}.",
                text::quote(unknown),
                names.join(", ")
            ));
        }
        for Parameter { name, kind, default, .. } in parameters {
            match (given.get(*name), default) {
                (Some(value), _) if kind.accepts(value) => {}
                (Some(_), _) => {
                    return Err(format!("Argument \"{name}\" must be {}.", kind.expectation()));
                }
                (None, None) => {
                    return Err(format!(
                        "Argument \"{name}\" is required: give {}.",
                        kind.expectation()
                    ));
                }
                (None, Some(default)) => drop(given.insert((*name).into(), (*default).into())),
            }
        }
        Ok(Self(given))
    }

    pub fn order_id(&self, name: &str) -> u32 {
        self.0.get(name).and_then(order_id).unwrap_or_default()
    }

    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(Value::as_str).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(given: Value) -> Result<Arguments, String> {
        let parameters = [
            Parameter::required("id", Kind::OrderId { example: 1 }, ""),
            Parameter {
                name: "customer",
                description: "",
                kind: Kind::Customer,
                default: Some("guest"),
            },
        ];
        Arguments::check(&parameters, object(given))
    }

    #[test]
    fn whatever_the_schema_allows_is_accepted() {
        let arguments = check(json!({"id": 412.0})).unwrap();
        assert_eq!((arguments.order_id("id"), arguments.text("customer")), (412, "guest"));
        assert!(check(json!({"id": u32::MAX, "customer": "é".repeat(64)})).is_ok());
    }

    #[test]
    fn a_rejection_names_the_argument() {
        for (given, name) in [
            (json!({}), "\"id\""),
            (json!({"id": "412"}), "\"id\""),
            (json!({"id": 0}), "\"id\""),
            (json!({"id": 1.5}), "\"id\""),
            (json!({"id": u64::from(u32::MAX) + 1}), "\"id\""),
            (json!({"id": 1, "customer": ""}), "\"customer\""),
            (json!({"id": 1, "customer": null}), "\"customer\""),
            (json!({"id": 1, "customer": "a".repeat(65)}), "\"customer\""),
            (json!({"id": 1, "colour": "red"}), "\"colour\""),
        ] {
            let rejection = check(given).unwrap_err();
            assert!(rejection.contains(name), "{rejection}");
        }
    }
}
