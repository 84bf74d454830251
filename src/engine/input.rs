//! What a host tells the engine.

use http::HeaderMap;

use super::action::{Reason, Source};
use super::admission::{Address, Allowance, Cost, Priority};
use super::cache::{Prefix, Retention, Taking};
use super::config::{LimitsPatch, ServicePatch};
use super::flights::{Batch, Work};
use super::scopes::{Generation, ScopeChoice};
use super::stored::Restored;
use super::table::{CallId, FlightId, LaneId};
use super::time::Span;
use super::value::ValueId;

/// A new call.
#[derive(Clone)]
pub struct Submission<'a> {
    pub work: Work,
    pub lane: Option<LaneId>,
    pub service: Option<&'a [u8]>,
    pub route: Option<&'a [u8]>,
    pub costs: Vec<Cost>,
    /// For HTTP.
    pub address: Address,
    pub scope: ScopeChoice<'a>,
    /// The running flight through whose context the call is made.
    pub outer: Option<FlightId>,
    /// The flight in whose operation the call is made, by any method.
    pub encloser: Option<FlightId>,
    /// `None` follows the outer flight, or else is visible.
    pub priority: Option<Priority>,
    /// For these two, `None` takes the service's or else the default.
    pub retries: Option<u32>,
    pub timeout: Option<Span>,
    /// Whether it has a hook of its own that sees its failures.
    pub is_classified: bool,
    pub takes_credentials: bool,
    pub method: Method,
    /// Its signal has aborted already, so it only invalidates.
    pub is_aborted: bool,
    pub sharing: Option<Sharing<'a>>,
    pub invalidates: Vec<Prefix>,
    /// For a [`Work::Member`].
    pub batch: Option<Batch>,
}

/// What the call's HTTP method says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// A GET that may offer an `ETag`.
    Revalidating,
    /// PUT, PATCH or DELETE.
    Mutating,
    Other,
}

/// The options of a keyed call.
#[derive(Clone, Copy, Default)]
pub struct Sharing<'a> {
    pub key: &'a [u8],
    /// The method called and the form of its result, as the host encodes them.
    pub form: u8,
    /// What else must be equal: the HTTP request, and where a download goes. With `None` that cannot be told, and
    /// the call shares with no other.
    pub variant: Option<&'a [u8]>,
    pub ttl: Span,
    pub stale_while_revalidate: Span,
    pub stale_if_error: Span,
    pub cooldown: Span,
    pub is_fresh: bool,
    /// Whether its entry also lives on disk.
    pub persists: bool,
}

impl Sharing<'_> {
    #[inline]
    pub(super) fn taking(&self) -> Taking {
        let Self { ttl, stale_while_revalidate, stale_if_error, is_fresh, .. } = *self;
        Taking { ttl, stale_while_revalidate, stale_if_error, is_fresh }
    }

    pub(super) fn retention(&self) -> Retention {
        Retention {
            ttl: self.ttl,
            stale: self.stale_while_revalidate.max(self.stale_if_error),
            cooldown: self.cooldown,
        }
    }
}

/// What became of a [`Submission`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// With `renewal`, a new flight renews the stale entry, and the host must do this call's work for it.
    Answered {
        value: ValueId,
        source: Source,
        renewal: Option<FlightId>,
    },
    Refused(Reason),
    /// The host must do this call's work for the new flight.
    Leading {
        call: CallId,
        flight: FlightId,
    },
    Joined {
        call: CallId,
        flight: FlightId,
    },
}

/// How a flight's attempt is going, or how it went.
pub enum Report {
    /// The reply has begun. The host may leave this out for a success that has no counts.
    Head(Head),
    /// The reply is a failure, and its body is still to come. The host bounds the wait for that, so that a timeout
    /// cannot replace the status.
    Failing,
    /// A transfer has moved on, and gets its whole timeout again.
    Progressed,
    /// A download has arrived, and only the disk is still at work.
    Saving,
    /// A stream's caller resumes now to read the reply.
    Opened {
        status: u16,
    },
    /// The stream's reader has come, and either took some bytes or waits for some.
    Read {
        is_waiting: bool,
    },
    /// The reply is good for these callers, whatever becomes of the flight.
    Answered {
        calls: Vec<CallId>,
        value: ValueId,
    },
    /// The success that follows is the entry that the attempt offered.
    NotModified,
    Succeeded(Success),
    Failed(Failure),
    /// What the disk has for a flight that is looking there.
    Restored(Option<Restored>),
    /// An operation that was told to stop has ended.
    Ended,
}

pub struct Head {
    pub status: u16,
    pub retry_after: Option<Span>,
    /// Whether it says that a throttle is not for one route.
    pub is_global: bool,
    pub allowances: Vec<Allowance>,
}

pub struct Success {
    pub value: ValueId,
    /// About how much memory the value holds.
    pub bytes: usize,
    pub etag: Option<Box<[u8]>>,
}

pub struct Failure {
    pub error: ValueId,
    /// About how much memory the error holds.
    pub bytes: usize,
    pub cause: Cause,
    pub verdict: Verdict,
    /// No server can have acted on the attempt.
    pub never_left: bool,
    /// The server said that it has not acted on the request, and that it may be sent again.
    pub was_refused: bool,
    /// Whether the reply was to the first hop, and that carried the account's credentials.
    pub answers_credentials: bool,
    /// Whether the error came from another call of this coordinator, which has paused or refreshed for it already.
    pub is_judged: bool,
    /// Whether a download now has more to resume from than ever before.
    pub has_gained_ground: bool,
}

/// What the error is. What follows from that is the engine's to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The answer to [`super::Action::TimedOut`]; the attempt is still running.
    Overran,
    Status {
        status: u16,
        retry_after: Option<Span>,
    },
    Network,
    /// An inner call's timeout.
    Timeout,
    QueueFull,
    ServiceDown,
    /// The end of an inner call's scope or coordinator.
    Ended,
    Aborted,
    BodyTooLarge,
    Other,
}

/// A hook's say on a failure. Each field that is set overrules the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Verdict {
    pub pause: Option<Span>,
    pub retryable: Option<bool>,
    pub remember: Option<bool>,
    pub unauthorized: Option<bool>,
    /// In place of the backoff.
    pub delay: Option<Span>,
    /// Whether only the route pauses.
    pub pauses_route: Option<bool>,
}

/// What a host does to its coordinator as a whole.
pub enum Command<'a> {
    /// In every scope, unless one is chosen.
    Invalidate {
        prefix: &'a [u8],
        scope: Option<ScopeChoice<'a>>,
    },
    /// Stores a value for the key of this call, which is not made.
    Prime(Submission<'a>, Success),
    /// A value now holds about that much memory.
    Resize {
        value: ValueId,
        bytes: usize,
    },
    /// With no name, every service, those not met yet too.
    Pause {
        service: Option<&'a [u8]>,
        duration: Span,
    },
    Resume {
        service: Option<&'a [u8]>,
    },
    /// A pause of every service, which `Wake` ends without ending any other.
    Sleep,
    Wake,
    ConfigureLane(LaneId, LimitsPatch),
    ConfigureService(&'a [u8], ServicePatch),
    ConfigureTotal(LimitsPatch),
    /// Does nothing once the generation has ended.
    UpdateCredentials(Generation, HeaderMap),
    /// [`ScopeChoice::Inherited`] is a logout.
    EndScope(ScopeChoice<'a>),
    /// The drop-in's way to end a scope, whose flights are then stale; or, with none, to stop all that it has.
    Interrupt {
        scope: Option<ScopeChoice<'a>>,
        error: ValueId,
    },
    /// The host's turn of the event loop is over.
    EndTurn,
    /// The disk has failed in that way.
    TellOfDisk(String),
    /// What became of the request to Redis that has this number.
    Answer(u64, super::Answer),
    /// Whether anyone listens for events.
    Listen(bool),
    /// Rejects every call, present and later.
    Close,
}
