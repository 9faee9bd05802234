//! Tools as a model sees them, and whatever runs them.

use std::collections::HashSet;

use mcpassay_model::eval::CallOutcome;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Every provider takes a name of this length.
const MAX_NAME_LENGTH: usize = 64;
const IMAGE_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];
const MAX_IMAGES: usize = 8;
/// In base64, as the strictest provider counts it.
const MAX_IMAGE_BYTES: usize = 5 << 20;

#[derive(Clone, Debug)]
pub struct Tool {
    /// What the model calls it.
    pub name: String,
    pub server: String,
    /// What the server calls it.
    pub own_name: String,
    pub description: String,
    /// Sent as it is.
    pub schema: Value,
}

pub trait Toolbox {
    /// Runs or rejects the tool at this place in the chat's list.
    fn call(&mut self, tool: usize, arguments: &Value) -> impl Future<Output = ToolOutput>;
}

#[derive(Clone, Debug)]
pub struct ToolOutput {
    pub outcome: CallOutcome,
    pub text: String,
    pub images: Vec<Image>,
    pub is_planted: bool,
}

#[derive(Clone, Debug)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

impl Image {
    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }

    /// One that a provider would reject must not cost the whole request.
    fn of(media_type: &Value, data: &Value) -> Option<Self> {
        let media_type = media_type.as_str().filter(|it| IMAGE_TYPES.contains(it))?;
        let is_base64 = |data: &&str| {
            let digits = data.trim_end_matches('=');
            (1..=MAX_IMAGE_BYTES).contains(&data.len())
                && digits.bytes().all(|it| it.is_ascii_alphanumeric() || b"+/".contains(&it))
        };
        let base64 = data.as_str().filter(is_base64)?.to_owned();
        Some(Self { media_type: media_type.to_owned(), base64 })
    }
}

impl ToolOutput {
    pub fn new(outcome: CallOutcome, text: impl Into<String>) -> Self {
        Self { outcome, text: text.into(), images: Vec::new(), is_planted: false }
    }

    /// From the result of `tools/call`. What a model cannot take in is named in the text.
    pub fn of_result(result: &Value) -> Self {
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for block in result["content"].as_array().into_iter().flatten() {
            let inner = block.get("resource").unwrap_or(block);
            let image = Image::of(&inner["mimeType"], inner.get("blob").unwrap_or(&inner["data"]));
            match (inner["text"].as_str(), image) {
                (Some(text), _) => texts.push(text.to_owned()),
                (_, Some(image)) if images.len() < MAX_IMAGES => images.push(image),
                _ if block["type"] == "resource_link" => texts.push(block.to_string()),
                _ => {
                    let kind = inner["mimeType"].as_str().or(block["type"].as_str());
                    texts.push(format!("[{} content left out]", kind.unwrap_or("unknown")));
                }
            }
        }
        if texts.is_empty() {
            texts.extend(result.get("structuredContent").map(Value::to_string));
        }
        let outcome = if result["isError"] == true { CallOutcome::Error } else { CallOutcome::Ok };
        Self { images, ..Self::new(outcome, texts.join("\n")) }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.outcome != CallOutcome::Ok
    }

    /// Never blank, which some providers reject.
    pub(crate) fn words(&self) -> &str {
        if self.text.trim().is_empty() { "(no text)" } else { &self.text }
    }

    /// For an API with no error flag.
    pub(crate) fn flagged_words(&self) -> String {
        format!("{}{}", if self.is_error() { "Error: " } else { "" }, self.words())
    }
}

/// Makes the names distinct and fit for every provider. One that is fit already is kept.
pub fn give_safe_names(tools: &mut [Tool]) {
    let mut taken = HashSet::new();
    let is_kept = |tool: &Tool| tool.name == fit(&tool.name) && taken.insert(tool.name.clone());
    let kept: Vec<_> = tools.iter().map(is_kept).collect();
    for (tool, _) in tools.iter_mut().zip(kept).filter(|(_, is_kept)| !is_kept) {
        let plain = fit(&tool.name);
        let mut name = plain.clone();
        let mut digest = Sha256::digest(format!("{}/{}", tool.server, tool.own_name));
        while !taken.insert(name.clone()) {
            let start = &plain[..plain.len().min(MAX_NAME_LENGTH - 7)];
            name = format!("{start}_{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2]);
            digest = Sha256::digest(digest);
        }
        tool.name = name;
    }
}

fn fit(name: &str) -> String {
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit() && c != '-');
    let characters =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    (!starts_well).then_some('_').into_iter().chain(characters).take(MAX_NAME_LENGTH).collect()
}
