//! What the engine tells its host to do.

use std::sync::Arc;

use super::admission::Full;
use super::observe::Observation;
use super::table::{CallId, FlightId};
use super::value::{Value, ValueId};
use crate::route::BoundHeaders;

/// Why a call rejects or an attempt is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// An error or an abort reason that the host holds.
    Error(ValueId),
    QueueFull(Full),
    StaleAccount,
    Closed,
    /// The call waited too long for new credentials.
    RefreshOverdue,
    /// The call would join a flight that is waiting for it.
    Cycle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Network,
    Joined,
    Cache,
    Stale,
}

pub struct Start {
    pub flight: FlightId,
    /// From 1.
    pub attempt: u32,
    pub credentials: Option<Arc<BoundHeaders>>,
    /// An expired entry whose `ETag` the request should offer.
    pub revalidates: Option<Value>,
}

/// To be carried out in order. Ids stay good until the action that ends them: a call's `Resolve` or `Reject`,
/// a flight's `Release`, a value's `Forget`.
pub enum Action {
    Start(Start),
    /// Abort the running attempt. An operation must still report with [`super::Engine::ended`].
    Stop {
        flight: FlightId,
        reason: Reason,
    },
    /// The running attempt is out of time. Answer with [`super::Engine::fail`] and [`super::Cause::Overran`].
    TimedOut {
        flight: FlightId,
    },
    /// The engine made this flight to refresh the credentials.
    Refresh {
        flight: FlightId,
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
}
