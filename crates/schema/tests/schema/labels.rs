//! A property test over random schemas, with the jsonschema crate as an independent check.
//! `SCHEMA_ROUNDS` sets how many schemas are tried.

use fastrand::Rng;
use mcpassay_schema::{Bounds, Cases, Undeclared, inspect};
use serde_json::{Value, json};

use crate::harmless;

const PATTERNS: [&str; 6] = [
    "^[a-z]{2,5}$",
    r"^\d+-\w*$",
    "b",
    r"^(?!x)[a-z0-9]+(_[a-z]+)*$",
    "^(red|green)?$",
    r"^[^\s]+$",
];
const FORMATS: [&str; 7] = ["date", "date-time", "email", "uri", "ipv4", "hostname", "time"];

struct Author {
    rng: Rng,
    is_draft7: bool,
}

impl Author {
    fn document(seed: u64) -> Value {
        let mut author = Self { rng: Rng::with_seed(seed), is_draft7: seed.is_multiple_of(2) };
        let mut root = author.object(3);
        root["$schema"] = json!(if author.is_draft7 {
            "http://json-schema.org/draft-07/schema#"
        } else {
            "https://json-schema.org/draft/2020-12/schema"
        });
        let tree = json!({"type": "object", "required": ["leaf"], "properties": {
            "leaf": author.scalar(), "children": {"type": "array", "items": {"$ref": "#/definitions/tree"}},
        }});
        root["definitions"] = json!({"tree": tree, "shared": author.scalar()});
        root
    }

    fn scalar(&mut self) -> Value {
        let (low, span) = (self.rng.i64(-20..20), self.rng.i64(3..30));
        match self.rng.u8(..11) {
            0 => json!({"type": "string", "minLength": span / 3, "maxLength": span}),
            1 | 2 => json!({"type": "string", "pattern": self.rng.choice(PATTERNS)}),
            3 => json!({"type": "string", "format": self.rng.choice(FORMATS)}),
            4 => {
                json!({"type": "integer", "minimum": low, "exclusiveMaximum": low + span, "multipleOf": self.rng.u8(1..4)})
            }
            5 => {
                json!({"type": "number", "exclusiveMinimum": low as f64 / 8.0, "maximum": (low + span) as f64 / 8.0})
            }
            6 => json!({"enum": [low, "two", null, [span]]}),
            7 => json!({"type": ["boolean", "null", "integer"], "not": {"const": 1}}),
            8 => json!({"type": "number", "multipleOf": 0.25, "maximum": low}),
            9 => json!({"const": {"a": low}}),
            _ => json!({}),
        }
    }

    /// Satisfiable, except where the branches of a `oneOf` happen to cover each other.
    fn schema(&mut self, depth: u8) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return self.scalar() };
        match self.rng.u8(..14) {
            0 | 1 => self.object(depth),
            2 => {
                json!({"type": "array", "items": self.schema(depth), "minItems": self.rng.u8(..3), "maxItems": 4})
            }
            3 if self.is_draft7 => {
                json!({"type": "array", "items": [self.scalar(), self.scalar()], "additionalItems": false})
            }
            3 => {
                json!({"type": "array", "prefixItems": [self.scalar(), self.scalar()], "unevaluatedItems": false})
            }
            4 => json!({"anyOf": [self.schema(depth), self.schema(depth), {"type": "null"}]}),
            5 => json!({"oneOf": [self.schema(depth), self.schema(depth)]}),
            6 => {
                json!({"$ref": self.rng.choice(["#/definitions/tree", "#/definitions/shared"]), "maxProperties": 2})
            }
            7 => {
                json!({"allOf": [{"required": ["x"], "properties": {"x": self.schema(depth)}}, {"properties": {"y": self.scalar()}}], "unevaluatedProperties": false})
            }
            8 => json!({"type": "array", "contains": self.scalar(), "uniqueItems": true}),
            9 => {
                json!({"type": "object", "if": {"required": ["x"]}, "then": {"required": ["y"]}, "else": {"required": ["z"]}, "properties": {"x": self.scalar()}})
            }
            _ => self.scalar(),
        }
    }

    fn object(&mut self, depth: u8) -> Value {
        let names = &["a", "b", "c/d", "e"][..self.rng.usize(1..=4)];
        let properties: Value = names.iter().map(|name| (*name, self.schema(depth))).collect();
        let required: Vec<_> = names.iter().filter(|_| self.rng.bool()).collect();
        let mut object = json!({"type": "object", "properties": properties, "required": required});
        match self.rng.u8(..6) {
            0 | 1 => object["additionalProperties"] = json!(false),
            2 => object["patternProperties"] = json!({"^x_": self.scalar()}),
            3 => {
                object[if self.is_draft7 { "dependencies" } else { "dependentRequired" }] =
                    json!({"a": ["b"]})
            }
            4 => object["propertyNames"] = json!({"maxLength": 3}),
            _ => {}
        }
        object
    }
}

#[test]
fn no_case_is_mislabelled_and_nearly_every_schema_gets_cases() {
    let schemas = std::env::var("SCHEMA_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap());
    let (mut refused, mut counts) = (Vec::new(), [0, 0]);
    for seed in 0..schemas {
        let schema = Author::document(seed);
        assert_eq!(inspect(&schema, Undeclared::Draft2020, Bounds::default()), [], "{schema}");
        let mut cases = match Cases::new(&schema, &harmless(), Bounds::default(), seed) {
            Ok(cases) => cases,
            Err(reason) => {
                refused.push(format!("{reason}: {schema}"));
                continue;
            }
        };
        let judges = [false, true].map(|formats| {
            jsonschema::options().should_validate_formats(formats).build(&schema).unwrap()
        });
        let mut sample: Vec<_> = cases.by_ref().take_while(|case| case.systematic).collect();
        sample.extend(cases.take(40));
        for case in sample {
            counts[usize::from(case.valid)] += 1;
            for checker in &judges {
                assert_eq!(checker.is_valid(&case.value), case.valid, "{case:?} of {schema}");
            }
        }
    }
    assert!(refused.len() as u64 * 50 <= schemas, "no valid value for {refused:#?}");
    assert!(
        counts.iter().all(|count| *count > 20 * schemas),
        "invalid and valid cases: {counts:?}"
    );
}
