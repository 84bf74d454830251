//! One piece of work. Other parts may read it, and change it only through [`super::Flights`].

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::policy::{Policy, Work};
use super::recovery::{Recovery, Throttle};
use crate::engine::admission::{Address, Cost, Demand, Lender, Permit, Place, Priority};
use crate::engine::cache::{Claim, Prefix};
use crate::engine::table::{BudgetId, CallId, FlightId, LaneId, Position, RecordId, ScopeId, ServiceId};
use crate::engine::time::Time;
use crate::engine::value::Value;
use crate::engine::watches::{Role, Run};

pub enum State {
    /// On its way from one state to another, within one input.
    Moving,
    Queued(Place),
    /// Waits for the host to say how it went.
    Running,
    /// A stream that is open, and that nobody is waiting to read.
    Unread,
    /// Timed out, and to be tried again if its operation ends in time.
    Overrunning(Box<Overrun>),
    BackingOff,
    AwaitingRefresh(FlightId),
    /// Waits to hear what the disk has.
    Looking(Box<Lookup>),
    /// A member whose batch is still taking ids.
    Gathering,
    /// A member that waits for its load through this call.
    Loading(CallId),
    /// A watch between its runs.
    Watching,
    /// Settled, and kept only for an operation that has not ended.
    Lingering,
}

pub struct Lookup {
    pub gives_up_at: Time,
    /// How many there had been when the disk was asked.
    pub removals: u64,
}

pub struct Overrun {
    pub loses_slots_at: Time,
    pub fails_at: Time,
    pub error: Value,
    pub is_remembered: bool,
}

/// What a new flight is made from.
#[derive(Clone, Copy)]
pub struct Plan {
    pub work: Work,
    pub policy: Policy,
    pub lane: Option<LaneId>,
    pub service: ServiceId,
    pub route: Option<BudgetId>,
    pub address: Address,
    pub scope: ScopeId,
    pub priority: Priority,
    /// The refresh that it is made inside.
    pub refresh: Option<FlightId>,
}

impl Plan {
    /// For work that the engine thinks of itself, which is outside all limits.
    pub fn of(work: Work, service: ServiceId, scope: ScopeId, priority: Priority, refresh: Option<FlightId>) -> Self {
        let (policy, address) = (Policy::of(work), Address::default());
        Self { work, policy, lane: None, service, route: None, address, scope, priority, refresh }
    }

    pub fn demand<'a>(&self, costs: &'a [Cost]) -> Demand<'a> {
        let Self { lane, service, route, scope, .. } = *self;
        let (address, is_route_only) = (self.work.is_exchange().then_some(self.address), self.policy.is_route_only);
        Demand { lane, service, route, scope, address, costs, is_route_only }
    }
}

pub struct Flight {
    pub work: Work,
    pub policy: Policy,
    pub lane: Option<LaneId>,
    pub service: ServiceId,
    pub route: Option<BudgetId>,
    pub(super) address: Address,
    pub scope: ScopeId,
    pub position_in_scope: Position,
    pub arrival: u64,

    pub state: State,
    pub permit: Option<Permit>,
    pub claim: Option<Claim>,
    pub(super) deadline: Time,

    pub waiters: SmallVec<[CallId; 2]>,
    /// How many want it at each priority, and the best of those as last acted on.
    pub(super) wanted_at: [u32; 3],
    pub priority: Priority,
    /// Wanted even with no waiter: a refresh of credentials or of a stale entry.
    pub(super) is_pinned: bool,

    pub attempts: u32,
    /// Attempts that may have left the machine.
    pub sends: u32,
    /// Whether the host is at work on an attempt.
    pub is_busy: bool,
    /// Of its last attempt.
    pub credentials_version: u32,
    pub started_at: Time,
    /// Whether the running attempt has yet to show what it cost and what the service is like.
    pub is_unanswered: bool,
    pub(super) extras: Option<Box<Extras>>,
}

/// What few flights need, kept apart so that a million queued ones stay small.
#[derive(Default)]
pub(super) struct Extras {
    /// Calls made through its context, or from within its operation.
    pub inner_calls: BTreeSet<CallId>,
    /// The slots of operations that wait for it.
    pub lenders: BTreeSet<Lender>,
    /// Left by callers that went before the work ended.
    pub invalidates: Vec<Prefix>,
    /// The lane that it moves to when it next queues.
    pub promotion: Option<LaneId>,
    /// The entry that the running attempt revalidates, held so that a 304 has an answer even after an eviction.
    pub offered: Option<Value>,
    pub recovery: Recovery,
    pub costs: Vec<Cost>,
    /// The refresh that it is, or was made inside.
    pub refresh: Option<FlightId>,
    /// For an operation with no key, the keyed one that its reads are for.
    pub composite: Option<FlightId>,
    /// The run of a watch that led to it.
    pub run: Option<(Run, Role)>,
}

impl Flight {
    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running | State::Unread)
    }

    pub fn is_looking(&self) -> bool {
        matches!(self.state, State::Looking(_))
    }

    /// Whether it waits in line for its attempts.
    pub fn is_limited(&self) -> bool {
        self.lane.is_some() || self.route.is_some()
    }

    pub fn demand(&self) -> Demand<'_> {
        let Self { lane, service, route, scope, .. } = *self;
        let costs = self.extras.as_ref().map_or(&[][..], |extras| &extras.costs);
        let (address, is_route_only) = (self.work.is_exchange().then_some(self.address), self.policy.is_route_only);
        Demand { lane, service, route, scope, address, costs, is_route_only }
    }

    pub fn has_started(&self) -> bool {
        self.attempts > 0
    }

    pub fn is_wanted(&self) -> bool {
        self.is_pinned || !self.waiters.is_empty()
    }

    pub fn record(&self) -> Option<RecordId> {
        self.claim.as_ref().map(Claim::record)
    }

    /// The lane that it is in, or will be in when it next queues.
    pub fn next_lane(&self) -> Option<LaneId> {
        self.extras.as_ref().and_then(|extras| extras.promotion).or(self.lane)
    }

    #[inline]
    pub fn refresh(&self) -> Option<FlightId> {
        self.extras.as_ref()?.refresh
    }

    #[inline]
    pub fn run(&self) -> Option<(Run, Role)> {
        self.extras.as_ref()?.run
    }

    pub fn backoff_until(&self) -> Time {
        self.extras.as_ref().map_or(Time::ZERO, |extras| extras.recovery.backoff_until())
    }

    /// False if it is sure to have no throttle or counts that have yet to be acted on.
    #[inline]
    pub fn has_had_trouble(&self) -> bool {
        self.extras.is_some()
    }

    /// What its last attempt's reply or hook asked for.
    pub fn throttle(&self) -> Option<Throttle> {
        self.extras.as_ref()?.recovery.throttle()
    }

    /// Whether its reply has been handed over as a stream.
    pub fn is_opened(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.recovery.is_committed())
    }

    pub fn lenders(&self) -> impl Iterator<Item = &Lender> {
        self.extras.iter().flat_map(|extras| &extras.lenders)
    }

    pub fn invalidates(&self) -> &[Prefix] {
        self.extras.as_ref().map_or(&[], |extras| &extras.invalidates)
    }

    /// The calls made inside it, or a member's call on its load.
    pub fn inner_calls(&self) -> impl Iterator<Item = CallId> {
        let load = if let State::Loading(call) = self.state { Some(call) } else { None };
        self.extras.iter().flat_map(|extras| &extras.inner_calls).copied().chain(load)
    }

    pub(super) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }
}
