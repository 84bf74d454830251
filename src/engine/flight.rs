//! One piece of work, and the calls that wait for it.

use smallvec::SmallVec;

use super::admission::{Need, Priority, Seat, Ticket};
use super::cache::Retention;
use super::invalidate::Prefix;
use super::table::{CallId, FlightId, LaneId, Position, RecordId, ScopeId, ServiceId, Table};
use super::time::{Span, Time};
use super::value::Value;

/// What the host does for a flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// A function, which ends when it chooses to, even after it was told to stop.
    Operation,
    /// An HTTP exchange, which ends as soon as it is told to.
    Exchange,
    /// One id of a batch, which a load fetches together with others.
    Member,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// On its way from one state to another, within one input.
    Moving,
    Queued(Ticket),
    Running,
    /// Timed out and to be tried again, once its operation has really ended.
    Overrunning,
    BackingOff,
    AwaitingRefresh,
    /// A member whose batch is still taking ids.
    Gathering,
    /// A member that waits for its load through this call.
    Loading(CallId),
    /// Settled, and kept only for the slot of an operation that has not ended.
    Lingering,
}

/// The first caller's settings, which govern the flight.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub retries: u32,
    pub timeout: Span,
    /// Whether a hook will see each failure, and may overrule the pause that a 429 or 503 asks for.
    pub is_classified: bool,
    pub takes_credentials: bool,
    /// Whether it is a GET that may offer an `ETag`.
    pub may_revalidate: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            retries: 0,
            timeout: Span::FOREVER,
            is_classified: false,
            takes_credentials: false,
            may_revalidate: false,
        }
    }
}

pub struct Flight {
    pub work: Work,
    pub state: State,
    pub policy: Policy,
    pub lane: Option<LaneId>,
    pub service: ServiceId,
    pub scope: ScopeId,
    pub position_in_scope: Position,
    pub record: Option<RecordId>,
    pub retention: Retention,
    pub is_fresh: bool,
    pub is_in_refresh: bool,

    pub arrival: u64,
    pub waiters: SmallVec<[CallId; 4]>,
    /// How many want it at each priority, and the best of those as last acted on.
    pub demand: [u32; 3],
    pub priority: Priority,
    /// Wanted even with no waiter: a refresh of credentials or of a stale entry.
    pub is_pinned: bool,

    pub attempts: u32,
    /// The number of its first start among all the engine's starts; 0 until then.
    pub first_start: u64,
    /// Attempts that may have left the machine.
    pub sends: u32,
    pub holds_slot: bool,
    pub is_busy: bool,
    pub credentials_version: u32,
    pub deadline: Time,
    pub rare: Option<Box<Rare>>,
}

/// What few flights need, kept apart so that a million queued ones stay small.
#[derive(Default)]
pub struct Rare {
    /// Calls made through its context.
    pub children: Table<Position, CallId>,
    /// Left by callers that went before the work ended.
    pub invalidates: Vec<Prefix>,
    /// The lane that it moves to when it next queues.
    pub promotion: Option<LaneId>,
    /// The pause that the running attempt's reply asked for.
    pub throttle: Option<Span>,
    pub revalidates: Option<Value>,
    pub retries_spent: u32,
    pub backoff_until: Time,
    pub was_resent: bool,
}

impl Flight {
    pub fn seat(&self) -> Option<Seat> {
        self.lane.map(|lane| Seat { lane, service: self.service })
    }

    pub fn need(&self) -> Need {
        if self.holds_slot { Need::Tokens } else { Need::SlotAndTokens }
    }

    pub fn has_started(&self) -> bool {
        self.first_start > 0
    }

    pub fn has_laned_operation(&self) -> bool {
        self.work == Work::Operation && self.lane.is_some()
    }

    pub fn is_wanted(&self) -> bool {
        self.is_pinned || !self.waiters.is_empty()
    }

    pub fn best_demand(&self) -> Priority {
        Priority::ALL.into_iter().find(|priority| self.demand[*priority as usize] > 0).unwrap_or(self.priority)
    }

    pub fn pin(&mut self, priority: Priority) {
        if !std::mem::replace(&mut self.is_pinned, true) {
            self.demand[priority as usize] += 1;
        }
    }

    pub fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    /// The calls that it waits for: those made through its context, or a member's call on its load.
    pub fn inner_calls(&self) -> impl Iterator<Item = CallId> {
        let load = if let State::Loading(call) = self.state { Some(call) } else { None };
        self.rare.iter().flat_map(|rare| rare.children.iter()).map(|(_, call)| *call).chain(load)
    }
}

/// What a new flight is made from.
pub struct Plan {
    pub work: Work,
    pub policy: Policy,
    pub lane: Option<LaneId>,
    pub service: ServiceId,
    pub scope: ScopeId,
    pub priority: Priority,
    pub is_in_refresh: bool,
}

impl super::Engine {
    pub(super) fn add_flight(&mut self, plan: &Plan) -> FlightId {
        self.admission.services[plan.service].flights += 1;
        let position_in_scope = self.scopes[plan.scope].flights.insert(self.flights.next_id());
        let arrival = self.next_arrival();
        self.flights.insert(Flight {
            work: plan.work,
            state: State::Moving,
            policy: plan.policy,
            lane: plan.lane,
            service: plan.service,
            scope: plan.scope,
            position_in_scope,
            record: None,
            retention: Retention::default(),
            is_fresh: false,
            is_in_refresh: plan.is_in_refresh,
            arrival,
            waiters: SmallVec::new(),
            demand: [0; 3],
            priority: plan.priority,
            is_pinned: false,
            attempts: 0,
            first_start: 0,
            sends: 0,
            holds_slot: false,
            is_busy: false,
            credentials_version: 0,
            deadline: Time::NEVER,
            rare: None,
        })
    }
}
