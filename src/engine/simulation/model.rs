//! What the checkers know: only what went into the engine and what came out.

use std::collections::{BTreeMap, HashMap};

use super::draw::SCOPES;
use super::limits::{Demand, Ledger, Needs};
use super::replies::Throttle;
use super::schedule::Line;
use crate::engine::config::Config;
use crate::engine::flights::Policy;
use crate::engine::{CallId, FlightId, Generation, Priority, Span, Time, ValueId, Work};

/// Services and scopes are numbered from 1. Zero is no service, and the anonymous scope.
pub fn number(names: &[&str], name: Option<&[u8]>) -> usize {
    names.iter().position(|known| Some(known.as_bytes()) == name).map_or(0, |index| index + 1)
}

pub type Part = (usize, &'static [u8]);

/// One generation of one scope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Owner {
    pub scope: usize,
    pub generation: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Identity {
    pub key: &'static [u8],
    pub owner: Owner,
    pub top_lane: Option<usize>,
    pub service: usize,
    pub work: Work,
    pub is_in_refresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    New,
    Queued,
    Running,
    /// To be tried again once its operation has ended.
    Overrunning,
    BackingOff,
    AwaitingRefresh,
    /// In line for another attempt.
    Returning,
    Gathering,
    Loading(FlightId),
    /// A member whose load is over.
    Loaded,
    Settled,
}

#[derive(Debug)]
pub struct Flight {
    pub arrival: u64,
    pub work: Work,
    pub policy: Policy,
    pub owner: Owner,
    /// The refresh that it is, or was made inside.
    pub refresh: Option<FlightId>,
    pub phase: Phase,
    /// The latest moment at which time alone must move it on.
    pub due: Time,

    pub demand: Demand,
    pub needs: Needs,
    /// Whether it should skip the queue, if the model can tell.
    pub starts_at_once: Option<bool>,
    pub promotion: Option<usize>,
    pub priority: Priority,
    /// The priority at which it is wanted even with no waiter.
    pub pin: Option<Priority>,
    pub holds_slot: bool,

    pub attempts: u32,
    pub sends: u32,
    pub is_busy: bool,
    /// When it loses its slot, as an operation that was told to stop or a stream that is not read.
    pub idle_until: Time,
    /// When an operation that overran fails for good.
    pub fails_at: Time,
    pub is_committed: bool,
    pub has_reauthorized: bool,
    /// Of the failure being reported.
    pub was_refused: bool,
    pub has_gained_ground: bool,
    pub backoff_until: Time,
    pub asked_delay: Option<Span>,
    /// The status of a reply whose body is still on its way.
    pub failing_with: Option<u16>,
    pub throttle: Option<Throttle>,
    /// The server has asked for more than the longest pause.
    pub is_told_to_give_up: bool,
    /// How many counts are in a throttle that its hook has yet to see.
    pub unjudged_counts: Option<usize>,
    /// The credentials that its last attempt carried.
    pub token: Option<u32>,
    /// The account's, when its last attempt began.
    pub token_at_start: Option<u32>,
    pub retries_spent: u32,

    pub identity: Option<Identity>,
    pub is_joinable: bool,
    pub is_invalidated: bool,
    /// The keys that it read through its context, each with its scope.
    pub parts: Vec<Part>,
    pub offer: Option<ValueId>,
    pub result: Option<ValueId>,
    pub invalidates: Vec<Box<[u8]>>,
}

#[derive(Debug)]
pub struct Call {
    pub flight: FlightId,
    pub outer: Option<FlightId>,
    pub priority: Priority,
    pub follows_outer: bool,
    /// The age below which it takes an old value in place of an error.
    pub stale_limit: Span,
    pub invalidates: Vec<Box<[u8]>>,
    /// It was aborted, or its outer flight stopped.
    pub must_leave: bool,
}

#[derive(Debug)]
pub struct Value {
    pub identity: Option<Identity>,
    pub made_at: Time,
    pub parts: Vec<Part>,
    pub is_invalidated: bool,
}

#[derive(Default)]
pub struct Account {
    pub login: Option<Generation>,
    pub scope: usize,
    pub token: Option<u32>,
    pub can_refresh: bool,
    pub refresh: Option<FlightId>,
    /// When a refresh was last aborted for taking too long.
    pub overdue_at: Option<Time>,
}

pub struct Model {
    pub config: Config,
    pub now: Time,
    pub calls: BTreeMap<CallId, Call>,
    pub flights: BTreeMap<FlightId, Flight>,
    pub values: HashMap<ValueId, Value>,
    pub ledger: Ledger,
    /// Whether any service learns.
    pub has_learning: bool,
    pub passed_over: BTreeMap<Line, Time>,
    pub account: Account,
    pub generations: [u32; SCOPES.len() + 1],
    pub is_closed: bool,
    /// Those of operations that have made calls through their contexts.
    pub composites: Vec<Identity>,
    arrivals: u64,
}

impl Model {
    pub fn new(config: Config) -> Self {
        let ledger = Ledger::new(&config);
        Self {
            now: Time::ZERO,
            calls: BTreeMap::new(),
            flights: BTreeMap::new(),
            values: HashMap::new(),
            has_learning: ledger.services.iter().any(|service| service.config.learns),
            ledger,
            passed_over: BTreeMap::new(),
            account: Account::default(),
            generations: Default::default(),
            is_closed: false,
            composites: Vec::new(),
            arrivals: 0,
            config,
        }
    }

    pub fn flight(&mut self, id: FlightId) -> &mut Flight {
        self.flights.get_mut(&id).expect("a released flight was named")
    }

    pub fn flights_where(&self, matches: impl Fn(&Flight) -> bool) -> Vec<FlightId> {
        self.flights.iter().filter(|(_, flight)| matches(flight)).map(|(id, _)| *id).collect()
    }

    pub fn owner(&self, scope: usize) -> Owner {
        Owner { scope, generation: self.generations[scope] }
    }

    /// The lanes that a flight can move up to, nearest first.
    pub fn lanes_above(&self, lane: usize) -> impl Iterator<Item = usize> {
        let above = |lane: &usize| self.config.lanes[*lane].promotes_to.map(|lane| lane.0 as usize);
        std::iter::successors(above(&lane), above)
    }

    /// A flight with no lane, key or waiter; the caller fills in what differs.
    pub fn add_flight(&mut self, id: FlightId, owner: Owner, work: Work) -> &mut Flight {
        self.arrivals += 1;
        let flight = Flight {
            arrival: self.arrivals,
            work,
            policy: Policy::of(work),
            owner,
            refresh: None,
            phase: Phase::New,
            due: Time::NEVER,
            demand: Demand::default(),
            needs: Needs::new(),
            starts_at_once: None,
            promotion: None,
            priority: Priority::Visible,
            pin: None,
            holds_slot: false,
            attempts: 0,
            sends: 0,
            is_busy: false,
            idle_until: Time::NEVER,
            fails_at: Time::NEVER,
            is_committed: false,
            has_reauthorized: false,
            was_refused: false,
            has_gained_ground: false,
            backoff_until: Time::ZERO,
            asked_delay: None,
            failing_with: None,
            throttle: None,
            is_told_to_give_up: false,
            unjudged_counts: None,
            token: None,
            token_at_start: None,
            retries_spent: 0,
            identity: None,
            is_joinable: false,
            is_invalidated: false,
            parts: Vec::new(),
            offer: None,
            result: None,
            invalidates: Vec::new(),
        };
        assert!(self.flights.insert(id, flight).is_none(), "two flights have one id");
        self.flight(id)
    }

    /// A call with nothing particular about it; the caller fills in what is.
    pub fn add_call(&mut self, id: CallId, flight: FlightId) -> &mut Call {
        assert!(!self.calls.contains_key(&id), "two calls have one id");
        self.calls.entry(id).or_insert(Call {
            flight,
            outer: None,
            priority: Priority::Visible,
            follows_outer: false,
            stale_limit: Span::ZERO,
            invalidates: Vec::new(),
            must_leave: false,
        })
    }
}
