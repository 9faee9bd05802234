//! Requests for the user's input, by a form or on a web page. The page is never fetched.

use mcpassay_model::secrets::is_credential_name;
use url::{Host, Url};

use super::forms;
use crate::passive::Seen;
use crate::passive::node::Node;
use crate::passive::recent::Recent;
use crate::prelude::*;

const PERSONAL_PARAMETERS: [&str; 4] = ["email", "phone", "ssn", "useremail"];

rules! {
    gate: CONFORMANCE;
    MODE_DECLARED: "elicit-mode-declared", Error, revision::URL_ELICITATION, ANY => {
        source: "2026-07-28/client/elicitation#capabilities",
        expects: "An elicitation uses a mode that the client declared.",
        why: "The client rejects any other, so the user is never asked.",
        repair: "Look for `url` or `form` in the client's `elicitation` capability first. An empty object there means forms only.",
    }
    URL_FIELDS: "elicit-url-fields", Error, revision::URL_ELICITATION, ANY => {
        source: "2026-07-28/client/elicitation#url-mode-elicitation-requests",
        expects: "A URL elicitation has a `message` and an absolute `url`.",
        why: "The client has to show the user both before it opens the page, and otherwise declines.",
        repair: "Send `{\"mode\": \"url\", \"message\": \"...\", \"url\": \"https://...\"}`.",
    }
    URL_ID: "elicit-url-id", Error, revision::ELICITATION_IDS, ANY => {
        source: "2025-11-25/client/elicitation#url-mode-elicitation-requests",
        expects: "Each URL elicitation has an `elicitationId` of its own.",
        why: "Clients reject a request without one, and cannot tell which page was finished when two share it.",
        repair: "Make a fresh random id for each elicitation.",
    }
    URL_HTTPS: "elicit-url-https", Warning, revision::URL_ELICITATION, ANY => {
        source: "2026-07-28/client/elicitation#safe-url-handling",
        expects: "An elicitation's URL uses HTTPS, unless it is on this machine.",
        why: "These pages take passwords and payments, which plain HTTP shows to the network.",
        repair: "Serve the page over HTTPS.",
    }
    URL_NO_USER_DATA: "elicit-url-no-user-data", Warning, revision::URL_ELICITATION, ANY => {
        source: "2026-07-28/client/elicitation#safe-url-handling",
        expects: "An elicitation's URL carries no credential and nothing personal.",
        why: "The client sees and logs the URL, and whoever has it could then act as the user.",
        repair: "Put only a random reference in the URL, and have the page sign the user in.",
    }
    COMPLETE_ID: "elicit-complete-id", Error, revision::ELICITATION_IDS, ANY => {
        source: "2025-11-25/client/elicitation#completion-notifications-for-url-mode-elicitation",
        expects: "A completion notice names an elicitation that this client was given.",
        why: "The client ignores any other and goes on waiting, and the notice may be another user's.",
        repair: "Keep each `elicitationId` with its session, and send the notice there alone.",
    }
    REQUIRED_ERROR: "elicit-required-error-data", Error, revision::ELICITATION_IDS, ANY => {
        source: "2025-11-25/client/elicitation#url-elicitation-required-error",
        expects: "Error -32042 lists the pages to visit under `data.elicitations`, each in URL mode.",
        why: "The client learns that the user must go somewhere, but not where.",
        repair: "List each page with `mode`, `message`, `url` and `elicitationId`. For other failures use another code.",
    }
}

/// The ids of the URL elicitations so far, each with a hash of its URL.
#[derive(Default)]
pub struct Elicitations(Recent<u64>);

impl Elicitations {
    /// `declared` is the client's `elicitation` capability.
    pub fn request(&mut self, request: &Node, declared: &Value) {
        let request = request.with(revision::ELICITATION).under(&forms::FIELDS);
        let params = request.required("params").object();
        let mode = params.with(revision::URL_ELICITATION).optional("mode");
        let name = if mode.value().is_some() {
            mode.one_of(&["form", "url"]).as_str()
        } else {
            params.value().map(|_| "form")
        };
        let Some(name) = name else { return };
        // A client with no elicitation at all is another rule's case.
        if let Some(modes) = declared.as_object() {
            let is_declared = modes.contains_key(name) || name == "form" && modes.is_empty();
            params.seen.recorder.check(&MODE_DECLARED, is_declared, || {
                let said = format!("the mode is {name}, but the client declared {declared}");
                params.draft_saying(said, "/mode")
            });
        }
        if name == "form" {
            return forms::check(&params);
        }
        self.page(&params);
        [&COMPLETE_ID, &REQUIRED_ERROR]
            .into_iter()
            .for_each(|rule| params.seen.recorder.pass(rule));
    }

    /// For error -32042.
    pub fn required(&mut self, seen: &Seen) {
        let error = seen.root(&REQUIRED_ERROR).with(revision::ELICITATION_IDS).optional("error");
        let pages = error.required("data").object().required("elicitations");
        pages.check(pages.value() != Some(&json!([])), |_| "is empty".to_owned());
        for page in pages.items().map(|page| page.object()) {
            if page.required("mode").one_of(&["url"]).value().is_some()
                && page.required("elicitationId").value().is_some()
            {
                self.page(&page);
            }
        }
    }

    pub fn completed(&self, seen: &Seen) {
        let id = seen.root(&COMPLETE_ID).required("params").required("elicitationId");
        id.check(id.value().is_some_and(|id| self.0.may_have_held(id)), |id| {
            format!("is {}, which this client was never given", text::show(id))
        });
    }

    fn page(&mut self, params: &Node) {
        let params = params.under(&URL_FIELDS);
        params.required("message").string();
        let address = params.required("url").string();
        let url = address.as_str().and_then(|address| Url::parse(address).ok());
        address.check(url.is_some(), |it| format!("is {}, which is not a URL", text::show(it)));
        if let Some(url) = &url {
            check_address(&address, url);
        }
        let id = params.with(revision::ELICITATION_IDS).under(&URL_ID).required("elicitationId");
        if let Some((key, address)) = id.string().value().zip(address.value()) {
            // The same page may be offered again while it is still to be visited.
            let page = self.0.hash(address);
            let is_own = self.0.insert(key, page).is_none_or(|earlier| earlier == page);
            id.check(is_own, |id| format!("is {}, as it was for another URL", text::show(id)));
        }
    }
}

fn check_address(address: &Node, url: &Url) {
    let is_local = match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    address.under(&URL_HTTPS).check(url.scheme() == "https" || is_local, |_| {
        format!("has the scheme {}", text::quote(url.scheme()))
    });
    let secrets = address.seen.scope.redactor.find(address.as_str().unwrap_or_default());
    let leak = if secrets.is_empty() {
        private_part(url)
    } else {
        Some("a secret that the server was given".to_owned())
    };
    address
        .under(&URL_NO_USER_DATA)
        .check(leak.is_none(), |_| format!("holds {}", leak.as_deref().unwrap_or_default()));
}

fn private_part(url: &Url) -> Option<String> {
    if url.password().is_some() || !url.username().is_empty() {
        return Some("a user name or password".to_owned());
    }
    let fragment = url::form_urlencoded::parse(url.fragment().unwrap_or_default().as_bytes());
    let (name, _) = url.query_pairs().chain(fragment).find(|(name, value)| {
        // A bare `token` is usually a nonce.
        let is_private = is_credential_name(name) && !name.eq_ignore_ascii_case("token")
            || PERSONAL_PARAMETERS.contains(&name.to_lowercase().replace(['_', '-'], "").as_str());
        let is_email = !value.contains(['/', ' '])
            && value.split_once('@').is_some_and(|(_, domain)| {
                domain.contains('.') && domain.ends_with(char::is_alphabetic)
            });
        is_email || value.len() > 5 && is_private
    })?;
    Some(format!("what looks like a credential or personal data, in {}", text::quote(&name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_private_data_from_a_nonce() {
        let is_private = |url| private_part(&Url::parse(url).unwrap()).is_some();
        assert!(is_private("https://a.example/?Access_Token=abcdef12"));
        assert!(is_private("https://a.example/#who=ada%40b.example"));
        assert!(is_private("https://ada:pw@a.example/"));
        assert!(!is_private("https://a.example/?state=abcdef12&token=abcdef12&scope=email"));
        assert!(!is_private("https://a.example/?email=true&package=left-pad@1.2.3"));
    }
}
