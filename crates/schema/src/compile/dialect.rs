//! The drafts of JSON Schema, and which keywords each has.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Dialect {
    Draft4,
    Draft6,
    Draft7,
    Draft2019,
    Draft2020,
}

impl Dialect {
    pub fn named(uri: &str) -> Option<Self> {
        match bare(uri) {
            "json-schema.org/draft-04/schema" => Some(Self::Draft4),
            "json-schema.org/draft-06/schema" => Some(Self::Draft6),
            "json-schema.org/draft-07/schema" => Some(Self::Draft7),
            "json-schema.org/draft/2019-09/schema" => Some(Self::Draft2019),
            "json-schema.org/draft/2020-12/schema" | "spec.openapis.org/oas/3.1/dialect/base" => {
                Some(Self::Draft2020)
            }
            _ => None,
        }
    }

    pub fn knows(self, keyword: &str) -> bool {
        match keyword {
            "id" => self == Self::Draft4,
            "$id" | "const" | "contains" | "propertyNames" | "examples" => self >= Self::Draft6,
            "if" | "then" | "else" | "$comment" | "readOnly" | "contentEncoding"
            | "contentMediaType" => self >= Self::Draft7,
            "$anchor"
            | "$defs"
            | "dependentRequired"
            | "dependentSchemas"
            | "unevaluatedItems"
            | "unevaluatedProperties"
            | "minContains"
            | "maxContains"
            | "deprecated"
            | "writeOnly"
            | "contentSchema" => self >= Self::Draft2019,
            "$recursiveRef" | "$recursiveAnchor" => self == Self::Draft2019,
            "$dynamicRef" | "$dynamicAnchor" | "prefixItems" => self == Self::Draft2020,
            "additionalItems" => self < Self::Draft2020,
            _ => true,
        }
    }
}

/// The old address for "the latest draft", which some generators still write.
pub(super) fn is_unversioned(uri: &str) -> bool {
    bare(uri) == "json-schema.org/schema"
}

fn bare(uri: &str) -> &str {
    let address =
        uri.strip_prefix("https://").or_else(|| uri.strip_prefix("http://")).unwrap_or(uri);
    address.trim_end_matches(['#', '/'])
}
