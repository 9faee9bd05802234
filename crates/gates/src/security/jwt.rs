//! Tokens that nobody issued, made from one that works. None claims more than the original.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use mcpassay_engine::prelude::*;
use ring::hmac;

const RSA: &[u8] = b"\x30\x0d\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00";
const P256: &[u8] =
    b"\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
const ED25519: &[u8] = b"\x30\x05\x06\x03\x2b\x65\x70";

pub struct Forgery {
    /// Completes "sent a request with".
    pub what: &'static str,
    pub cause: &'static str,
    pub token: String,
}

pub struct Jwt<'a> {
    parts: [&'a str; 3],
    pub header: Value,
    claims: Value,
}

fn decode(part: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok()
}

fn encode(json: &Value) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(json.to_string())
}

/// Changes one character well before the end, where base64 has bits to spare.
fn altered(text: &str) -> String {
    let places: Vec<_> = text.match_indices(|c: char| c.is_ascii_alphanumeric()).collect();
    let Some((at, old)) = places.get(places.len() * 3 / 4) else { return format!("{text}0") };
    format!("{}{}{}", &text[..*at], if *old == "0" { "1" } else { "0" }, &text[at + 1..])
}

pub fn of_opaque(token: &str) -> Forgery {
    Forgery { what: "one character of the token changed", cause: "altered", token: altered(token) }
}

impl<'a> Jwt<'a> {
    pub fn parse(token: &'a str) -> Option<Self> {
        let parts: [&str; 3] = token.split('.').collect::<Vec<_>>().try_into().ok()?;
        let object = |part| serde_json::from_slice(&decode(part)?).ok().filter(Value::is_object);
        Some(Self { header: object(parts[0])?, claims: object(parts[1])?, parts })
    }

    pub fn is_asymmetric(&self) -> bool {
        !self.header["alg"].as_str().unwrap_or_default().starts_with("HS")
    }

    fn signed_part(&self, algorithm: &str) -> String {
        let mut header = self.header.clone();
        header["alg"] = algorithm.into();
        format!("{}.{}", encode(&header), self.parts[1])
    }

    fn keyed_with(&self, key: &[u8]) -> String {
        let signed = self.signed_part("HS256");
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), signed.as_bytes());
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(tag))
    }

    /// If the first is served, no signature is checked and the rest say nothing new.
    pub fn forgeries(&self, public_key: Option<&Value>) -> Vec<Forgery> {
        let [header, claims, signature] = self.parts;
        let mut other = self.claims.clone();
        other["sub"] = "mcpassay-nobody".into();
        other["mcpassay"] = true.into();
        let mut padded = self.claims.clone();
        padded["mcpassay"] = true.into();
        let with_claims = |claims| format!("{header}.{}.{signature}", encode(claims));
        let mut all = vec![
            (
                "an altered signature",
                "signature",
                format!("{header}.{claims}.{}", altered(signature)),
            ),
            ("altered claims under the old signature", "claims", with_claims(&other)),
            ("altered claims under the old signature", "claims", with_claims(&padded)),
            ("the signature stripped", "stripped", format!("{header}.{claims}.")),
            ("alg: none and no signature", "none", self.signed_part("none") + "."),
            ("alg: None and no signature", "none", self.signed_part("None") + "."),
            ("a token signed with an empty HS256 key", "empty key", self.keyed_with(b"")),
        ];
        if let Some(der) = public_key.and_then(public_key_der) {
            let pem = pem(&der);
            let what = "a token signed with HS256, using the issuer's public key as the secret";
            let keys = [pem.as_bytes(), pem.trim_end().as_bytes(), &der];
            all.extend(keys.map(|key| (what, "confusion", self.keyed_with(key))));
        }
        // A working token that has no signature would be its own forgery.
        all.retain(|(_, _, token)| *token != self.parts.join("."));
        all.into_iter().map(|(what, cause, token)| Forgery { what, cause, token }).collect()
    }
}

fn der(tag: u8, contents: &[u8]) -> Vec<u8> {
    let length = match u16::try_from(contents.len()).unwrap_or(u16::MAX).to_be_bytes() {
        [0, short @ 0..0x80] => vec![short],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag], &length[..], contents].concat()
}

/// The SubjectPublicKeyInfo of a JSON Web Key, which is how libraries hold a public key.
fn public_key_der(key: &Value) -> Option<Vec<u8>> {
    let field = |name: &str| decode(key[name].as_str()?);
    let integer = |name| {
        let bytes: Vec<_> = field(name)?.into_iter().skip_while(|byte| *byte == 0).collect();
        let sign = &[0][..usize::from(*bytes.first()? >= 0x80)];
        Some(der(0x02, &[sign, &bytes].concat()))
    };
    let (algorithm, bits) = match key["crv"].as_str().or(key["kty"].as_str())? {
        "RSA" => (RSA, der(0x30, &[integer("n")?, integer("e")?].concat())),
        "P-256" => (P256, [vec![0x04], field("x")?, field("y")?].concat()),
        "Ed25519" => (ED25519, field("x")?),
        _ => return None,
    };
    Some(der(0x30, &[algorithm, &der(0x03, &[&[0], &bits[..]].concat())].concat()))
}

fn pem(der: &[u8]) -> String {
    let lines: Vec<_> = der.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
    format!("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n", lines.join("\n"))
}
