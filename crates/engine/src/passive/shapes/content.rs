//! Content blocks, and the annotations and icons that many things carry.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};

use super::{described, resources};
use crate::passive::node::Node;
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    MEDIA_BASE64: "content-media-base64", Error, ALL, ANY => {
        source: "2026-07-28/server/prompts#image-content",
        expects: "The `data` of an image or audio block is base64.",
        why: "Clients reject the result, or the model API rejects the request that carries it.",
        repair: "Send the bytes as standard, padded base64, with no `data:` prefix.",
    }
    MEDIA_TYPE: "content-media-mime-type", Error, ALL, ANY => {
        source: "2026-07-28/server/prompts#image-content",
        expects: "An image or audio block has a `mimeType` of the form `type/subtype`.",
        why: "A host cannot show the block, or hand it to a model, without knowing its format.",
        repair: "Set `mimeType` to the real format, such as `image/png`.",
    }
    EMBEDDED: "content-embedded-resource", Error, ALL, ANY => {
        source: "2026-07-28/server/prompts#embedded-resources",
        expects: "An embedded resource has a valid `uri`, and either `text` or a base64 `blob`.",
        why: "Clients reject the whole result that holds it.",
        repair: "Send `{\"type\": \"resource\", \"resource\": {\"uri\": \"...\", \"text\": \"...\"}}`.",
    }
    ANNOTATIONS: "content-annotations-range", Error, ALL, ANY => {
        source: "2026-07-28/server/resources#annotations",
        expects: "In annotations, `audience` holds only `user` and `assistant`, and `priority` lies between 0 and 1.",
        why: "Clients that validate reject the whole message.",
        repair: "Use an array of those two roles, and scale the priority to that range.",
    }
    LAST_MODIFIED: "content-last-modified-format", Warning, revision::TITLES, ANY => {
        source: "2026-07-28/server/resources#annotations",
        expects: "`lastModified` is an ISO 8601 timestamp.",
        why: "Clients sort by it, and those on the TypeScript SDK reject any other form.",
        repair: "Write it as `2026-01-12T15:00:58Z`.",
    }
    ICON_SOURCE: "content-icon-source", Warning, revision::ICONS, ANY => {
        source: "2026-07-28/basic/index#icons",
        expects: "An icon's `src` is an HTTP(S) URL or a `data:` URI.",
        why: "Clients must reject other schemes, so the icon is never shown.",
        repair: "Serve the icon over HTTPS, or embed it as a `data:` URI.",
    }
    ICON_SIZES: "content-icon-sizes", Warning, revision::ICONS, ANY => {
        source: "2026-07-28/schema#icon",
        expects: "Each icon size is written as `48x48`, or is `any`.",
        why: "A client cannot choose among icons whose sizes it cannot read.",
        repair: "Give one string for each size, as width, `x` and height.",
    }
    VERSION_KEPT_EARLY: "life-version-respected-early", Warning, revision::LAX_NEGOTIATION, ANY => {
        source: "2025-03-26/basic/lifecycle#operation",
        expects: "The server uses only the methods and content types of the negotiated revision.",
        why: "A client of that revision does not know the newer ones, and rejects the message.",
        repair: "Look at the negotiated version, and fall back to text for older clients.",
    }
}

pub fn block(block: &Node) {
    let block = block.object();
    let kind =
        block.required("type").one_of(&["text", "image", "audio", "resource", "resource_link"]);
    let Some(name) = kind.as_str() else { return };
    let (revision, feature) = (
        block.seen.revision,
        match name {
            "audio" => revision::AUDIO,
            "resource_link" => revision::RESOURCE_LINKS,
            _ => ALL,
        },
    );
    kind.under(&VERSION_KEPT_EARLY).check(revision.has(feature), |_| {
        format!("is \"{name}\", which revision {revision} does not have")
    });
    match name {
        "text" => drop(block.required("text").string()),
        "resource" => {
            resources::contents(&block.under(&EMBEDDED).required("resource"), &EMBEDDED, &EMBEDDED)
        }
        "resource_link" => return resources::resource(&block),
        _ => {
            base64(&block.under(&MEDIA_BASE64).required("data"));
            let media_type = block.under(&MEDIA_TYPE).required("mimeType").string();
            media_type.check(media_type.as_str().is_some_and(is_media_type), |value| {
                format!("is {}, which is not a MIME type", text::show(value))
            });
        }
    }
    annotations(&block);
    meta(&block);
}

/// The members of a resource or a template.
pub fn resource_like(entry: &Node) {
    described(entry);
    entry.optional("mimeType").string();
    annotations(entry);
}

pub fn meta(holder: &Node) {
    holder.with(revision::META_KEY_RULES).optional("_meta").object();
    super::meta_keys::check(holder);
}

pub fn base64(data: &Node) {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    let data = data.string();
    let Some(encoded) = data.as_str() else { return };
    // In pieces, so that a large blob is not held twice.
    let mut pieces = encoded.as_bytes().chunks(4096).peekable();
    let is_valid =
        std::iter::from_fn(|| pieces.next().map(|piece| (piece, pieces.peek().is_none()))).all(
            |(piece, is_last)| {
                (is_last || !piece.ends_with(b"="))
                    && LENIENT.decode_slice(piece, &mut [0; 3072]).is_ok()
            },
        );
    data.check(is_valid, |_| {
        match encoded.chars().find(|c| !c.is_ascii_alphanumeric() && !"+/=".contains(*c)) {
            _ if encoded.starts_with("data:") => {
                "is a data: URL, but must be bare base64".to_owned()
            }
            Some(odd) => format!("is not base64: it has the character {odd:?}"),
            None => "is not base64: its length or padding is wrong".to_owned(),
        }
    });
}

pub fn icons(holder: &Node) {
    for icon in holder.with(revision::ICONS).optional("icons").items() {
        let icon = icon.object();
        let source = icon.required("src").string().under(&ICON_SOURCE);
        let is_safe =
            source.as_str().and_then(|source| source.split_once(':')).is_some_and(|(scheme, _)| {
                ["http", "https", "data"].contains(&scheme.to_ascii_lowercase().as_str())
            });
        source.check(is_safe, |value| {
            format!("is {}, which is neither an HTTP(S) URL nor a data: URI", text::show(value))
        });
        icon.optional("mimeType").string();
        icon.optional("theme").one_of(&["light", "dark"]);
        for size in icon.optional("sizes").items().map(|size| size.string()) {
            let is_size = |size: &str| {
                size == "any"
                    || size.split_once(['x', 'X']).is_some_and(|(width, height)| {
                        width.parse::<u32>().and(height.parse::<u32>()).is_ok()
                    })
            };
            size.under(&ICON_SIZES).check(size.as_str().is_some_and(is_size), |value| {
                format!("is {}, which is not a size", text::show(value))
            });
        }
    }
}

fn annotations(holder: &Node) {
    let annotations = holder.optional("annotations").object().under(&ANNOTATIONS);
    annotations
        .optional("audience")
        .items()
        .for_each(|role| drop(role.one_of(&["user", "assistant"])));
    annotations.optional("priority").must_be("a number from 0 to 1", |priority| {
        priority.as_f64().is_some_and(|priority| (0.0..=1.0).contains(&priority))
    });
    let modified =
        annotations.with(revision::TITLES).under(&super::SHAPE).optional("lastModified").string();
    modified
        .under(&LAST_MODIFIED)
        .must_be("an ISO 8601 timestamp", |value| value.as_str().is_some_and(is_timestamp));
}

/// A date, with or without a time and an offset.
pub fn is_timestamp(text: &str) -> bool {
    let fits = |text: &str, pattern: &str| {
        text.len() >= pattern.len()
            && text.bytes().zip(pattern.bytes()).all(|(byte, wanted)| {
                if wanted == b'9' { byte.is_ascii_digit() } else { byte == wanted }
            })
    };
    let rest_is_time =
        || text.bytes().skip(16).all(|byte| byte.is_ascii_digit() || b":.,+-Z".contains(&byte));
    text.len() == 10 && fits(text, "9999-99-99") || fits(text, "9999-99-99T99:99") && rest_is_time()
}

fn is_media_type(text: &str) -> bool {
    let is_token = |part: &str| {
        !part.is_empty()
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$&^_.+-".contains(&byte))
    };
    let essence = text.split(';').next().unwrap_or_default().trim();
    essence.split_once('/').is_some_and(|(kind, subtype)| is_token(kind) && is_token(subtype))
}
