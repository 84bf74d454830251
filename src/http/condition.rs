//! Headers that ask about bytes seen before. A validator means something only to the resource that gave it
//! (RFC 9110, section 8.8.3), and a redirect may lead to another this time, so they go to that one alone.

use http::{HeaderMap, HeaderValue, header};
use url::{Position, Url};

use super::download::{Digest, digest_of};
use super::response::Response;

pub enum Resource {
    Plain(Vec<u8>),
    /// A download may write it to a file, where no URL must show.
    Digest(Digest),
}

pub struct Condition {
    pub resource: Resource,
    pub headers: HeaderMap,
}

/// The URL without its query, since a signed URL has a new query each time.
pub fn resource_of(url: &Url) -> &[u8] {
    url[..Position::AfterPath].as_bytes()
}

pub fn digest_of_resource(url: &Url) -> Digest {
    digest_of(&[b"resource", resource_of(url)])
}

impl Condition {
    pub fn remember_etag(url: &Url, etag: &HeaderValue) -> Box<[u8]> {
        [resource_of(url), b"\n", etag.as_bytes()].concat().into()
    }

    pub fn none_match(remembered: &[u8]) -> Option<Self> {
        let (resource, etag) = remembered.split_at(memchr::memchr(b'\n', remembered)?);
        let headers = HeaderMap::from_iter([(header::IF_NONE_MATCH, HeaderValue::from_bytes(&etag[1..]).ok()?)]);
        Some(Self { resource: Resource::Plain(resource.into()), headers })
    }

    /// Whether a reply is something other than what the request would have got with no condition.
    pub fn has_shaped(response: &Response) -> bool {
        matches!(response.status.as_u16(), 206 | 304 | 412 | 416)
            || response.headers.contains_key(header::CONTENT_RANGE)
    }

    pub fn is_for(&self, url: &Url) -> bool {
        match &self.resource {
            Resource::Plain(resource) => resource == resource_of(url),
            Resource::Digest(digest) => *digest == digest_of_resource(url),
        }
    }
}
