//! Every decision of the coordinator, as a state machine with no clock, socket, thread or lock.
//!
//! The life of a call, a module to each step: it is [`submit`]ted and may be answered from the [`cache`]; it
//! becomes a [`call`] waiting on a [`flight`]; [`admission`] says when that may start and [`dispatch`] starts
//! it; the attempt succeeds or meets a [`failure`]; and [`settle`] tells the waiters and frees the slot.

mod account;
mod action;
mod admission;
mod batch;
mod cache;
mod call;
pub mod config;
mod deadline;
mod dispatch;
mod failure;
mod flight;
mod invalidate;
mod observe;
mod pause;
mod scope;
mod settle;
#[cfg(test)]
mod simulation;
mod stats;
mod submit;
mod table;
#[cfg(test)]
mod tests;
mod time;
mod value;

use std::collections::{BTreeSet, VecDeque};

use self::account::Account;
pub use self::account::Credentials;
pub use self::action::{Action, Reason, Source, Start};
use self::admission::Admission;
pub use self::admission::{Full, Priority};
pub use self::batch::Batch;
use self::batch::Gatherings;
use self::cache::Cache;
use self::call::Call;
use self::config::{Config, ConfigError, LimitsPatch};
pub use self::failure::{Cause, Failure, Verdict};
use self::flight::Flight;
pub use self::flight::{Policy, Work};
use self::observe::Observer;
use self::scope::Scopes;
pub use self::scope::{Generation, ScopeChoice};
use self::stats::Traffic;
pub use self::submit::{Outcome, Sharing, Submission};
pub use self::table::{CallId, FlightId, LaneId};
use self::table::{ServiceId, Table};
pub use self::time::{Span, Time};
pub use self::value::ValueId;
use self::value::Values;

/// The calling contract:
///
/// 1. Give it inputs, each with a `now` that never goes back.
/// 2. Call [`Engine::dispatch`]. Completions start nothing by themselves, so that a host can report a whole
///    batch of them first, and a 429 late in the batch still holds back the next start.
/// 3. Carry out [`Engine::poll_action`] until it gives `None`, before the next input: ids are reused.
/// 4. Call [`Engine::tick`] at [`Engine::next_deadline`], and some time after [`Engine::next_sweep`].
pub struct Engine {
    calls: Table<CallId, Call>,
    flights: Table<FlightId, Flight>,
    admission: Admission,
    cache: Cache,
    scopes: Scopes,
    account: Account,
    gatherings: Gatherings,
    values: Values,
    observer: Observer,

    deadlines: BTreeSet<(Time, FlightId)>,
    /// Flights that hold a slot between attempts, which a pause takes from them.
    idle_holders: BTreeSet<(ServiceId, FlightId)>,
    /// Calls that must be rejected before the present input is done.
    leaving: Vec<(CallId, Reason)>,
    actions: VecDeque<Action>,
    /// The identity of the call being submitted; kept to save an allocation on each.
    identity: Vec<u8>,

    max_pause: Span,
    random: fastrand::Rng,
    arrivals: u64,
    first_starts: u64,
    is_closed: bool,
}

impl Engine {
    /// `seed` decides all jitter.
    pub fn new(config: &Config, seed: u64) -> Result<Self, ConfigError> {
        Ok(Self {
            calls: Table::default(),
            flights: Table::default(),
            admission: Admission::new(config)?,
            cache: Cache::new(config.cache),
            scopes: Scopes::default(),
            account: Account::default(),
            gatherings: Gatherings::default(),
            values: Values::default(),
            observer: Observer::default(),
            deadlines: BTreeSet::new(),
            idle_holders: BTreeSet::new(),
            leaving: Vec::new(),
            actions: VecDeque::new(),
            identity: Vec::new(),
            max_pause: config.max_pause,
            random: fastrand::Rng::with_seed(seed),
            arrivals: 0,
            first_starts: 0,
            is_closed: false,
        })
    }

    /// Values are forgotten last, since earlier actions may still name them.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front().or_else(|| self.values.pop_dropped().map(|value| Action::Forget { value }))
    }

    pub fn call_count(&self) -> usize {
        self.calls.len()
    }

    pub fn configure_lane(&mut self, now: Time, lane: LaneId, patch: LimitsPatch) {
        self.admission.configure_lane(now, lane, patch);
    }

    pub fn configure_service(&mut self, now: Time, name: &[u8], patch: LimitsPatch) {
        self.admission.configure_service(now, name, patch);
    }

    /// The kind and name of what had no room.
    pub fn describe(&self, full: Full) -> (&'static str, &str) {
        match full {
            Full::Lane(lane) => ("lane", &self.admission.lane(lane).name),
            Full::Service(service) => ("service", self.admission.services[service].name.as_deref().unwrap_or_default()),
        }
    }

    fn next_arrival(&mut self) -> u64 {
        self.arrivals += 1;
        self.arrivals
    }

    fn traffic(&mut self, lane: Option<LaneId>, service: ServiceId) -> &mut Traffic {
        self.admission.services[service].traffic(lane)
    }
}
