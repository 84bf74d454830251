//! One sign-in: its credentials, and the one refresh that all its calls share.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::HeaderMap;

use crate::base_url::{BoundHeaders, IDENTIFYING_HEADERS};
use crate::engine::table::FlightId;
use crate::engine::time::{Span, Time};
use crate::engine::value::Value;

/// How long a failed refresh answers for the next one.
const REFRESH_COOLDOWN: Span = Span::millis(2_000);

/// The number of one sign-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Generation(pub u32);

pub struct Credentials {
    pub headers: BoundHeaders,
    pub can_refresh: bool,
}

pub struct Account {
    generation: Generation,
    headers: Option<Arc<BoundHeaders>>,
    /// 0 for no credentials. It counts replacements, which tells a late 401 for old credentials from one for these.
    version: u32,
    can_refresh: bool,
    refresh: Option<FlightId>,
    /// The flights that wait for the refresh, by arrival.
    waiting: BTreeMap<u64, FlightId>,
    failed_refresh: Option<(Value, Time)>,
}

impl Account {
    pub(super) fn new(generation: Generation, credentials: Option<Credentials>) -> Self {
        let can_refresh = credentials.as_ref().is_some_and(|credentials| credentials.can_refresh);
        let version = credentials.is_some().into();
        let headers = credentials.map(|credentials| Arc::new(credentials.headers));
        Self {
            generation,
            headers,
            version,
            can_refresh,
            refresh: None,
            waiting: BTreeMap::new(),
            failed_refresh: None,
        }
    }

    pub fn generation(&self) -> Generation {
        self.generation
    }

    pub fn headers(&self) -> Option<Arc<BoundHeaders>> {
        self.headers.clone()
    }

    pub fn version(&self) -> u32 {
        self.version
    }

    pub fn can_refresh(&self) -> bool {
        self.can_refresh
    }

    pub fn refresh(&self) -> Option<FlightId> {
        self.refresh
    }

    /// Whether there are newer credentials than that version, and none newer still are on their way.
    pub fn has_replaced(&self, version: u32) -> bool {
        version != self.version && self.refresh.is_none()
    }

    /// Says whether servers will now take it for someone else.
    pub fn replace_headers(&mut self, headers: HeaderMap) -> bool {
        let Some(old) = &mut self.headers else { return false };
        let is_other = IDENTIFYING_HEADERS.iter().any(|name| old.headers.get(*name) != headers.get(*name));
        *old = Arc::new(BoundHeaders { bases: old.bases.clone(), headers });
        self.version = self.version.wrapping_add(1);
        is_other
    }

    /// The error of a refresh that has just failed.
    pub fn recent_failure(&mut self, now: Time) -> Option<Value> {
        self.failed_refresh.take_if(|(_, until)| *until <= now);
        self.failed_refresh.as_ref().map(|(error, _)| error.clone())
    }

    pub fn begin_refresh(&mut self, flight: FlightId) {
        self.refresh = Some(flight);
    }

    pub fn wait(&mut self, arrival: u64, flight: FlightId) {
        self.waiting.insert(arrival, flight);
    }

    pub fn stop_waiting(&mut self, arrival: u64) {
        self.waiting.remove(&arrival);
    }

    /// Gives the flights that were waiting.
    pub fn end_refresh(&mut self, now: Time, error: Option<Value>) -> impl Iterator<Item = FlightId> + use<> {
        self.refresh = None;
        self.failed_refresh = error.map(|error| (error, now + REFRESH_COOLDOWN));
        std::mem::take(&mut self.waiting).into_values()
    }
}
