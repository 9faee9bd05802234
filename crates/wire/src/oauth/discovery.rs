//! Finding the metadata of a protected resource and of its authorization server.

use serde_json::Value;
use url::Url;

use super::{Agent, Challenge, Fetched, Miss, MissKind};

const RESOURCE: &str = "/.well-known/oauth-protected-resource";
const ISSUER: &str = "/.well-known/oauth-authorization-server";
const OPENID: &str = "/.well-known/openid-configuration";

/// The first document at a series of URLs, and what the ones before it gave.
#[derive(Debug, Default)]
pub struct Search {
    pub found: Option<Fetched>,
    pub misses: Vec<Miss>,
}

impl Search {
    /// Whether every miss shows that nothing is there.
    pub fn is_conclusive(&self) -> bool {
        let is_absent = |miss: &Miss| matches!(miss.kind, MissKind::Answered(status) if !matches!(status, 429 | 502..=504));
        self.misses.iter().all(is_absent)
    }

    /// Whether the host said 404, and so has no catch-all route that answers any path.
    pub fn is_not_found(&self) -> bool {
        self.found.is_none() && self.misses.iter().all(|miss| miss.kind == MissKind::Answered(404))
    }

    pub fn account(&self) -> String {
        self.misses.iter().map(Miss::to_string).collect::<Vec<_>>().join("; ")
    }
}

impl Agent {
    /// RFC 9728: where the challenge points, then the well-known URLs.
    pub async fn resource_metadata(&self, challenge: &Challenge) -> Search {
        let target = self.target();
        let pointer = challenge.get("resource_metadata").map(str::to_owned);
        let path = target.path();
        let paths = [path, path.trim_end_matches('/'), ""].into_iter().filter(|path| *path != "/");
        let known = paths.map(|path| at(target, &format!("{RESOURCE}{path}")).into());
        self.search(
            pointer.into_iter().chain(known).collect(),
            &["resource", "authorization_servers"],
        )
        .await
    }

    /// RFC 8414, then OpenID Connect in both of its spellings.
    pub async fn issuer_metadata(&self, issuer: &str) -> Search {
        let urls = match Url::parse(issuer) {
            Ok(url) => {
                let path = url.path().trim_end_matches('/');
                [format!("{ISSUER}{path}"), format!("{OPENID}{path}"), format!("{path}{OPENID}")]
                    .map(|path| at(&url, &path).into())
                    .into()
            }
            Err(_) => vec![issuer.to_owned()],
        };
        self.search(urls, &["issuer", "token_endpoint"]).await
    }

    /// Where 2025-03-26 has it: on the MCP server's own origin.
    pub async fn origin_metadata(&self) -> Search {
        self.search(vec![self.on_origin(ISSUER).into()], &["issuer", "token_endpoint"]).await
    }

    pub fn on_origin(&self, path: &str) -> Url {
        at(self.target(), path)
    }

    /// A document has one of `marks`, which tells it from what a catch-all route answers.
    async fn search(&self, urls: Vec<String>, marks: &[&str]) -> Search {
        let mut search = Search::default();
        for (index, text) in urls.iter().enumerate() {
            if urls[..index].contains(text) {
                continue;
            }
            let outcome = match Url::parse(text) {
                Ok(url) => self.get(&url).await,
                Err(_) => Err(Miss::new(text, MissKind::Forbidden, "is not an absolute URL")),
            };
            let is_marked = |json: &Value| marks.iter().any(|mark| json.get(mark).is_some());
            let miss = match outcome {
                Ok(fetched) if fetched.is_success() && is_marked(&fetched.json) => {
                    search.found = Some(fetched);
                    break;
                }
                Ok(fetched) => {
                    let reason = if fetched.is_success() {
                        "is not a metadata document".to_owned()
                    } else {
                        format!("answered with HTTP {}", fetched.status)
                    };
                    Miss::new(text, MissKind::Answered(fetched.status), reason)
                }
                Err(miss) => miss,
            };
            // The other URLs of a silent host would each cost the same wait.
            let is_same_host = |other: &String| {
                let origin = |text: &str| Url::parse(text).ok().map(|url| url.origin());
                origin(other) == origin(text)
            };
            let is_over = !matches!(miss.kind, MissKind::Answered(_))
                && urls[index..].iter().all(is_same_host);
            search.misses.push(miss);
            if is_over {
                break;
            }
        }
        search
    }
}

fn at(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}

/// The name of an endpoint as a resource: without credentials, query, fragment or final slash.
pub(super) fn canonical(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path().trim_end_matches('/')
}

/// Whether `url` is the resource or lies below it.
pub fn covers(resource: &str, url: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let rest = url.path().strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == url.origin()
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_covers_its_own_path_and_no_neighbour() {
        let url = "https://shop.example/a/mcp?x=1".parse().unwrap();
        for resource in
            ["https://shop.example", "HTTPS://Shop.example:443/a/", "https://shop.example/a/mcp/"]
        {
            assert!(covers(resource, &url), "{resource}");
        }
        for resource in [
            "http://shop.example/a/mcp",
            "https://shop.example:8443/a/mcp",
            "https://shop.example/a/m",
            "https://shop.example/a/mcp/v2",
            "/a/mcp",
        ] {
            assert!(!covers(resource, &url), "{resource}");
        }
    }
}
