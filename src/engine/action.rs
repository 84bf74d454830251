//! What the engine tells its host to do.

use std::sync::Arc;

use super::admission::Full;
use super::drop_in::QueueNotice;
use super::report::Observation;
use super::scopes::Generation;
use super::stored::DiskOrder;
use super::table::{BudgetId, CallId, FlightId, LaneId};
use super::value::{Value, ValueId};
use crate::base_url::BoundHeaders;

/// Why a call rejects or an attempt is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// An error or an abort reason that the host holds.
    Error(ValueId),
    QueueFull(Full),
    /// The call costs more than this quota's limit.
    TooDear(BudgetId),
    /// The service's breaker is open.
    ServiceDown,
    StaleAccount,
    Closed,
    /// The call's signal had aborted before it was made.
    AlreadyAborted,
    /// The call has a key, and is a mutation by this lane or else by its method.
    KeyedMutation(Option<LaneId>),
    /// The account's refresh took too long.
    RefreshOverdue,
    /// The call would join a flight that is waiting for it.
    Cycle,
    /// For the drop-in: the flight's last caller has left, or its time is up.
    Unobserved,
    PastDeadline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Network,
    Joined,
    Cache,
    Disk,
    Stale,
}

pub struct Start {
    pub flight: FlightId,
    /// From 1.
    pub attempt: u32,
    pub credentials: Option<Arc<BoundHeaders>>,
    /// An entry whose `ETag` the request should offer.
    pub revalidates: Option<Value>,
}

/// To be carried out in order. The index of an id is not used again before the action that ends it: a call's
/// `Resolve` or `Reject`, a flight's `Release`, a value's `Forget`.
pub enum Action {
    Start(Start),
    /// Abort the running attempt. An operation should still report [`super::Report::Ended`].
    Stop {
        flight: FlightId,
        reason: Reason,
    },
    /// The running attempt is out of time. Answer with a failure whose cause is [`super::Cause::Overran`].
    TimedOut {
        flight: FlightId,
    },
    /// The engine made this flight to refresh that account's credentials.
    Refresh {
        flight: FlightId,
        account: Generation,
    },
    /// The engine made `load` for a batch, and this is its next member. When the load ends, settle each member.
    Load {
        load: FlightId,
        member: FlightId,
    },
    Resolve {
        call: CallId,
        value: ValueId,
        source: Source,
    },
    Reject {
        call: CallId,
        reason: Reason,
        sent: bool,
    },
    Disk(Box<DiskOrder>),
    /// Send it to Redis, and give back a [`super::Command::Answer`] if one comes.
    Ask(Box<super::Ask>),
    Release {
        flight: FlightId,
    },
    Forget {
        value: ValueId,
    },
    Observe {
        flight: Option<FlightId>,
        observation: Box<Observation>,
    },
    /// For the drop-in's `onQueue`.
    TellQueue {
        flight: FlightId,
        notice: Box<QueueNotice>,
    },
}
