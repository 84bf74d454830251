//! What a reply's head says of the server's limits. It is reported ahead of the body, so that no start is made in vain.

use std::hash::BuildHasher;
use std::time::{Duration, SystemTime};

use foldhash::quality::FixedState;
use url::Position;

use super::counts::{Count, is_global, read_counts};
use super::request::Request;
use super::response::Response;
use crate::base_url::IDENTIFYING_HEADERS;

/// Which replies to a request are worth a notice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notices {
    /// Failures, and those with counts.
    Telling,
    All,
    /// All, and the host reads the counts.
    ForHost,
}

pub struct Notice {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub is_global: bool,
    pub counts: Vec<Count>,
    /// As in [`super::Head::lines`], when the host is to read the counts.
    pub lines: Option<Vec<u8>>,
}

impl Notice {
    pub fn of(request: &Request, response: &Response) -> Option<Self> {
        // The counts of a server that a redirect led to are not the service's.
        let is_own = response.redirected_to.as_ref().is_none_or(|url| url.origin() == request.url.origin());
        let is_for_host = request.notices == Notices::ForHost;
        let counts =
            if is_own && !is_for_host { read_counts(&response.headers, SystemTime::now()) } else { Vec::new() };
        let has_failed = !response.status.is_success();
        (has_failed || !counts.is_empty() || request.notices != Notices::Telling).then(|| Self {
            status: response.status.as_u16(),
            retry_after: response.retry_after(),
            is_global: has_failed && is_global(&response.headers),
            counts,
            lines: (is_own && is_for_host).then(|| response.head(request).lines),
        })
    }
}

impl Request {
    /// A digest of its own headers that say whose quota it spends.
    pub fn spender(&self) -> u32 {
        if self.headers.is_empty() || !IDENTIFYING_HEADERS.iter().any(|name| self.headers.contains_key(*name)) {
            return 0;
        }
        FixedState::default().hash_one(IDENTIFYING_HEADERS.map(|name| self.headers.get(name))) as u32
    }

    pub fn path_digest(&self) -> u32 {
        FixedState::default().hash_one(&self.url[..Position::AfterPath]) as u32
    }
}
