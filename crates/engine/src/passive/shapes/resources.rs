//! Resources, templates, and what reading them gives.

use super::content;
use crate::passive::node::Node;
use crate::prelude::*;
use crate::uri_template::Template;

rules! {
    gate: CONFORMANCE;
    URI: "resources-uri-syntax", Error, ALL, ANY => {
        source: "2026-07-28/server/resources#custom-uri-schemes",
        expects: "A resource's URI follows RFC 3986.",
        why: "Clients that parse URIs reject the whole list, or rewrite the URI so that reading it fails.",
        repair: "Begin with a scheme, such as `file:///` or `myapp://`, and percent-encode spaces and other special characters.",
    }
    TEMPLATE: "resources-template-syntax", Error, ALL, ANY => {
        source: "2026-07-28/server/resources#resource-templates",
        expects: "A `uriTemplate` follows RFC 6570.",
        why: "A client cannot expand it, so none of its resources can be reached.",
        repair: "Write each variable as `{name}`, with letters, digits and `_` only, and use `{+path}` for one that may hold slashes.",
    }
    CONTENTS: "resources-contents-shape", Error, ALL, ANY => {
        source: "2026-07-28/server/resources#resource-contents",
        expects: "Reading gives a `contents` array, whose items each have a `uri` and either `text` or `blob`.",
        why: "Clients reject the result, so the resource cannot be used.",
        repair: "Return `{\"contents\": [{\"uri\": \"...\", \"text\": \"...\"}]}`.",
    }
    BLOB: "resources-blob-base64", Error, ALL, ANY => {
        source: "2026-07-28/server/resources#security-considerations",
        expects: "A `blob` is base64.",
        why: "Clients reject the result, or decode it into the wrong bytes.",
        repair: "Send the bytes as standard, padded base64, or use `text` for text.",
    }
}

pub fn resource(resource: &Node) {
    content::resource_like(resource);
    uri(&resource.required("uri").string(), &URI);
    resource.optional("size").integer();
}

pub fn template(template: &Node) {
    content::resource_like(template);
    let pattern = template.required("uriTemplate").string().under(&TEMPLATE);
    let complaint = pattern.as_str().and_then(|pattern| Template::parse(pattern).err());
    pattern.check(complaint.is_none(), |_| complaint.unwrap_or_default());
}

pub fn read(result: &Node) {
    let asked = result.seen.request().map(|request| &request.params()["uri"]);
    for item in result.under(&CONTENTS).required("contents").items() {
        // The URI that we asked for came from a list, where it has been checked.
        let is_echo = item.optional("uri").value() == asked;
        check_contents(&item, (!is_echo).then_some(&URI), &BLOB);
    }
}

/// One text or blob, as read or as embedded.
pub fn contents(item: &Node, uri_rule: &'static Rule, blob_rule: &'static Rule) {
    check_contents(item, Some(uri_rule), blob_rule);
}

fn check_contents(item: &Node, uri_rule: Option<&'static Rule>, blob_rule: &'static Rule) {
    let item = item.object();
    let address = item.required("uri").string();
    uri_rule.into_iter().for_each(|rule| uri(&address, rule));
    item.optional("mimeType").string();
    content::meta(&item);
    let (text, blob) = (item.optional("text"), item.optional("blob"));
    item.check(text.value().or(blob.value()).is_some(), |_| "has neither text nor blob".to_owned());
    // Either one is enough, whatever the other holds.
    if blob.as_str().is_none() {
        text.string();
    }
    if text.as_str().is_none() && (text.value().is_none() || blob.as_str().is_some()) {
        content::base64(&blob.string().under(blob_rule));
    }
}

fn uri(address: &Node, rule: &'static Rule) {
    let Some(text) = address.as_str() else { return };
    let parsed = fluent_uri::Uri::parse(text);
    address.seen.recorder.check(rule, parsed.is_ok(), || {
        let odd = parsed.err().and_then(|error| text.get(error.index()..)?.chars().next());
        let has_scheme = text.split_once(':').is_some_and(|(scheme, _)| {
            scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && !scheme.contains(['/', ' '])
        });
        let complaint = match odd {
            Some(odd) if has_scheme => format!("has {odd:?} where a URI may not"),
            _ if has_scheme => "is not a URI".to_owned(),
            _ => "has no scheme, so it is not a URI".to_owned(),
        };
        // Clients take unescaped letters of other scripts in their stride.
        let is_international = fluent_uri::Iri::parse(text).is_ok();
        address
            .draft(&format!("({}) {complaint}", text::quote(text)))
            .at_most_if(is_international, Severity::Warning)
    });
}
