//! What kind of work a flight is, and the settings that govern it.

use crate::engine::time::Span;

const HTTP_TIMEOUT: Span = Span::millis(30_000);
/// As in Node's own `fetch`.
const FETCH_TIMEOUT: Span = Span::millis(300_000);

/// What the host does for a flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// A function, which ends when it chooses to, even after it was told to stop.
    Operation,
    /// The function behind some members of a batch.
    Load,
    /// The function that renews an account's credentials.
    Refresh,
    /// A function that is run again whenever what it read changes.
    Watch,
    /// One id of a batch, which a load fetches together with others.
    Member,
    // HTTP exchanges, which end as soon as they are told to.
    Request,
    Download,
    Stream,
    Fetch,
}

impl Work {
    pub fn is_function(self) -> bool {
        matches!(self, Self::Operation | Self::Load | Self::Refresh | Self::Watch)
    }

    /// Whether statistics and events tell of other flights in its place: a member's load, or a watch's runs.
    pub fn is_silent(self) -> bool {
        matches!(self, Self::Member | Self::Watch)
    }

    pub fn is_exchange(self) -> bool {
        matches!(self, Self::Request | Self::Download | Self::Stream | Self::Fetch)
    }

    pub(in crate::engine) fn default_timeout(self, has_lane: bool) -> Span {
        match self {
            Self::Request | Self::Download => HTTP_TIMEOUT,
            Self::Stream if has_lane => HTTP_TIMEOUT,
            Self::Fetch => FETCH_TIMEOUT,
            Self::Refresh => Span::millis(90_000),
            _ => Span::FOREVER,
        }
    }
}

/// The first caller's settings.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub retries: u32,
    pub timeout: Span,
    /// Whether a hook will see each failure, and may overrule the pause that a 429 or 503 asks for.
    pub is_classified: bool,
    pub takes_credentials: bool,
    /// Whether it is a GET that may offer an `ETag`.
    pub may_revalidate: bool,
    /// For the drop-in: its lane only orders it.
    pub is_route_only: bool,
}

impl Policy {
    /// For work that the engine thinks of itself.
    pub(in crate::engine) fn of(work: Work) -> Self {
        let timeout = work.default_timeout(false);
        Self {
            retries: 0,
            timeout,
            is_classified: false,
            takes_credentials: false,
            may_revalidate: false,
            is_route_only: false,
        }
    }
}
