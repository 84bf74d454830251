//! Which service a URL belongs to, and which URLs a set of headers may go to.

use std::sync::Arc;

use foldhash::HashMap;
use http::HeaderMap;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

/// The headers by which a server tells whose quota a request spends.
pub const IDENTIFYING_HEADERS: [&str; 2] = ["authorization", "x-api-key"];

/// An origin and whole path segments, without a trailing slash.
#[derive(Clone, Debug)]
pub struct BaseUrl(Arc<str>);

impl BaseUrl {
    pub fn new(url: &Url) -> Self {
        Self(url[..Position::AfterPath].trim_end_matches('/').into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn covers(&self, url: &Url) -> bool {
        let rest = url[..Position::AfterPath].strip_prefix(self.as_str());
        rest.is_some_and(|rest| rest.is_empty() || (rest.starts_with('/') && !climbs(rest)))
    }

    fn has_origin_of(&self, url: &Url) -> bool {
        self.0.strip_prefix(origin(url)).is_some_and(|path| path.is_empty() || path.starts_with('/'))
    }
}

/// URL parsing resolves `..`, but not `..%2F`, which servers such as nginx decode first and then follow.
fn climbs(path: &str) -> bool {
    path.contains('%') && percent_decode_str(path).decode_utf8_lossy().split(['/', '\\']).any(|part| part == "..")
}

/// For a URL without a user name or password, which are refused earlier.
pub fn origin(url: &Url) -> &str {
    &url[..Position::BeforePath]
}

/// Headers that go only to URLs under certain bases: a service's own, or an account's credentials.
#[derive(Debug)]
pub struct BoundHeaders {
    pub bases: Vec<BaseUrl>,
    pub headers: HeaderMap,
}

impl BoundHeaders {
    pub fn covers(&self, url: &Url) -> bool {
        self.bases.iter().any(|base| base.covers(url))
    }

    pub fn knows_origin_of(&self, url: &Url) -> bool {
        self.bases.iter().any(|base| base.has_origin_of(url))
    }
}

/// Finds the base that a URL is under, in as many look-ups as its path has segments.
pub struct BaseUrls<T> {
    by_base: HashMap<Arc<str>, (BaseUrl, Vec<T>)>,
    longest_base: usize,
}

impl<T> Default for BaseUrls<T> {
    fn default() -> Self {
        Self { by_base: HashMap::default(), longest_base: 0 }
    }
}

impl<T> BaseUrls<T> {
    pub fn add(&mut self, base: BaseUrl, target: T) {
        self.longest_base = self.longest_base.max(base.0.len());
        self.by_base.entry(base.0.clone()).or_insert((base, Vec::new())).1.push(target);
    }

    /// The targets of the longest base that it is under.
    pub fn find(&self, url: &Url) -> &[T] {
        let (text, origin_length) = (&url[..Position::AfterPath], origin(url).len());
        let segment_ends = text[origin_length..].rmatch_indices('/').map(|(index, _)| origin_length + index);
        (std::iter::once(text.len()).chain(segment_ends))
            .filter(|end| *end <= self.longest_base)
            .filter_map(|end| self.by_base.get(&text[..end]))
            .find_map(|(base, targets)| base.covers(url).then_some(&targets[..]))
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn a_base_covers_its_origin_and_whole_segments_only() {
        let base = BaseUrl::new(&url("HTTPS://Chat.Example:443/api/"));
        for inside in ["/api", "/api/", "/api/x?to=/..", "/other/../api/x", "/api/group%2Fproject", "/api/a..b%20c"] {
            assert!(base.covers(&url(&format!("https://chat.example{inside}"))), "{inside}");
        }
        for outside in ["/apiary", "/", "/api/../x", "/api/%2e%2E/x", "/api/..%2Fx", "/api/%2e.%5cx", ":444/api"] {
            assert!(!base.covers(&url(&format!("https://chat.example{outside}"))), "{outside}");
        }
        assert!(!base.covers(&url("http://chat.example/api")));
        assert!(!BaseUrl::new(&url("https://chat.example")).covers(&url("https://chat.example.org/")));
    }

    #[test]
    fn bound_headers_go_under_any_of_their_bases_and_nowhere_else() {
        let bases = ["http://a.example/api", "http://b.example"].map(|base| BaseUrl::new(&url(base))).into();
        let bound = BoundHeaders { bases, headers: HeaderMap::new() };
        assert!(bound.covers(&url("http://b.example/x")));
        assert!(!bound.covers(&url("http://a.example/x")));
    }

    #[test]
    fn a_base_knows_its_own_origin_only() {
        let bound =
            BoundHeaders { bases: vec![BaseUrl::new(&url("http://a.example:81/api"))], headers: HeaderMap::new() };
        assert!(bound.knows_origin_of(&url("http://a.example:81/other")));
        assert!(!bound.knows_origin_of(&url("http://a.example:8/api")));
        assert!(!bound.knows_origin_of(&url("http://a.example/api")));
    }

    #[test]
    fn the_longest_base_wins() {
        let mut bases = BaseUrls::default();
        for (base, name) in [("/", "site"), ("/api/v2", "new"), ("/api", "old"), ("/api/", "twin")] {
            bases.add(BaseUrl::new(&url(&format!("https://a.example{base}"))), name);
        }
        let find = |text| bases.find(&url(text)).to_vec();
        assert_eq!(find("https://a.example/api/v2"), ["new"]);
        assert_eq!(find("https://a.example/api/v2/users/1"), ["new"]);
        assert_eq!(find("https://a.example/api/v22"), ["old", "twin"]);
        assert_eq!(find("https://a.example/apiary"), ["site"]);
        assert_eq!(find("https://b.example/api"), [""; 0]);
    }
}
