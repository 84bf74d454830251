//! The life of each flight, told to whoever is listening. It holds no key, URL, header or scope.

use serde::Serialize;

use crate::engine::action::Reason;
use crate::engine::admission::Blocker;
use crate::engine::admission::lease::Notice;

#[derive(Debug, Serialize)]
pub struct Observation {
    #[serde(flatten)]
    pub event: Event,
    /// Unlike a `FlightId`, never used twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flight: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<Box<str>>,
}

/// Durations are milliseconds.
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Event {
    Queued {
        waiting_on: Blocker,
    },
    Started {
        attempt: u32,
        waited: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        waited_on: Option<Blocker>,
    },
    Joined,
    Retried {
        delay: f64,
    },
    Settled {
        outcome: Conclusion,
    },
    Refused,
    CacheHit {
        stale: bool,
    },
    Pause {
        duration: f64,
    },
    Resume,
    ScopeEnded,
    Disk {
        problem: String,
    },
    Share {
        #[serde(flatten)]
        notice: Notice,
        processes: u64,
    },
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conclusion {
    Success,
    Failure,
    Aborted,
    Displaced,
    StaleAccount,
    Closed,
}

impl From<Reason> for Conclusion {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Error(_) | Reason::AlreadyAborted | Reason::Unobserved => Self::Aborted,
            Reason::QueueFull(_) => Self::Displaced,
            Reason::StaleAccount => Self::StaleAccount,
            Reason::Closed => Self::Closed,
            Reason::RefreshOverdue
            | Reason::PastDeadline
            | Reason::ServiceDown
            | Reason::TooDear(_)
            | Reason::Cycle
            | Reason::KeyedMutation(_) => Self::Failure,
        }
    }
}
