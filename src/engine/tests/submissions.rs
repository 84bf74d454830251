//! Short ways to write a call. Durations are milliseconds.

use super::*;

pub const WRITE: LaneId = LaneId(1);
pub const READ: LaneId = LaneId(2);
pub const PREFETCH: LaneId = LaneId(3);
pub const IMAGE: LaneId = LaneId(4);

/// An operation with no lane and no service.
pub fn run<'a>() -> Submission<'a> {
    Submission {
        route: None,
        costs: Vec::new(),
        address: Default::default(),
        work: Work::Operation,
        lane: None,
        service: None,
        scope: ScopeChoice::Inherited,
        outer: None,
        encloser: None,
        priority: None,
        retries: None,
        timeout: None,
        is_classified: false,
        takes_credentials: true,
        method: Method::Other,
        is_aborted: false,
        sharing: None,
        invalidates: Vec::new(),
        batch: None,
    }
}

/// An exchange with the service `api`, that never times out.
pub fn request<'a>(lane: LaneId) -> Submission<'a> {
    let (timeout, method) = (Some(Span::FOREVER), Method::Revalidating);
    Submission { work: Work::Request, lane: Some(lane), timeout, method, ..run().at("api") }
}

pub fn read(key: &str) -> Submission<'_> {
    request(READ).key(key)
}

pub fn member(key: &str, max_size: usize, window: u64) -> Submission<'_> {
    let batch = Some(Batch { id: 1, max_size, window: Span::millis(window) });
    Submission { work: Work::Member, batch, ..run().key(key) }
}

impl<'a> Submission<'a> {
    pub fn at(self, service: &'a str) -> Self {
        Self { service: Some(service.as_bytes()), ..self }
    }

    pub fn route(self, name: &'a str) -> Self {
        Self { route: Some(name.as_bytes()), ..self }
    }

    pub fn cost(mut self, quota: &str, cost: u64) -> Self {
        self.costs.push((quota.into(), cost));
        self
    }

    pub fn path(self, path: u32) -> Self {
        Self { address: Address { path, ..self.address }, ..self }
    }

    pub fn classified(self) -> Self {
        Self { is_classified: true, ..self }
    }

    pub fn operation(self) -> Self {
        Self { work: Work::Operation, ..self }
    }

    pub fn scope(self, name: &'a str) -> Self {
        Self { scope: ScopeChoice::Named(name.as_bytes()), ..self }
    }

    pub fn inside(self, outer: Handle) -> Self {
        Self { outer: Some(outer.flight()), ..self }
    }

    pub fn within(self, encloser: Handle) -> Self {
        Self { encloser: Some(encloser.flight()), ..self }
    }

    pub fn priority(self, priority: Priority) -> Self {
        Self { priority: Some(priority), ..self }
    }

    pub fn retry(self, retries: u32) -> Self {
        Self { retries: Some(retries), ..self }
    }

    pub fn timeout(self, millis: u64) -> Self {
        Self { timeout: Some(Span::millis(millis)), ..self }
    }

    pub fn invalidates(self, prefix: &str) -> Self {
        Self { invalidates: vec![prefix.as_bytes().into()], ..self }
    }

    pub fn key(self, key: &'a str) -> Self {
        self.share(|sharing| sharing.key = key.as_bytes())
    }

    pub fn ttl(self, millis: u64) -> Self {
        self.share(|sharing| sharing.ttl = Span::millis(millis))
    }

    pub fn stale_while_revalidate(self, millis: u64) -> Self {
        self.share(|sharing| sharing.stale_while_revalidate = Span::millis(millis))
    }

    pub fn stale_if_error(self, millis: u64) -> Self {
        self.share(|sharing| sharing.stale_if_error = Span::millis(millis))
    }

    pub fn cooldown(self, millis: u64) -> Self {
        self.share(|sharing| sharing.cooldown = Span::millis(millis))
    }

    pub fn fresh(self) -> Self {
        self.share(|sharing| sharing.is_fresh = true)
    }

    pub fn persist(self) -> Self {
        self.share(|sharing| sharing.persists = true)
    }

    pub fn share(mut self, change: impl FnOnce(&mut Sharing<'a>)) -> Self {
        change(self.sharing.get_or_insert(Sharing { variant: Some(b""), ..Sharing::default() }));
        self
    }
}
