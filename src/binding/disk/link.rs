//! Hands the engine's orders to the disk, in turn.

use std::collections::VecDeque;
use std::time::Duration;

use super::record::{Found, Kind, Meta};
use crate::binding::clock::Stamp;
use crate::disk::{Disk, Event, Name, Options, Part};
use crate::engine::{DiskOrder, Id, Lifetime, Span, StoredName};

/// What lib/ has made of a value that is to be stored.
pub struct Filling {
    pub kind: Kind,
    pub status: u16,
    pub size: u64,
    pub head: String,
    pub body: Vec<u8>,
}

pub struct Link {
    pub disk: Disk<Found>,
    /// A write waits here until lib/ has given its body, and all later orders wait behind it.
    orders: VecDeque<DiskOrder>,
    pub events: VecDeque<Event<Found>>,
    /// The entry whose value lib/ is making.
    pub restoring: Option<(Meta, Vec<Part>)>,
    pub flushes: usize,
    is_closed: bool,
}

impl Link {
    pub fn open(options: Options, ring: impl Fn() + Send + Sync + 'static) -> Self {
        let (orders, events, restoring, flushes, is_closed) = Default::default();
        Self { disk: Disk::open(options, Found::read, ring), orders, events, restoring, flushes, is_closed }
    }

    pub fn take(&mut self, order: DiskOrder) {
        self.orders.push_back(order);
        self.carry_out();
        // It may come from the host's own `exit` listener, after which nothing waits for the thread.
        if self.is_closed {
            self.disk.close();
        }
    }

    /// For the oldest write. With no filling the value cannot be stored, and an older one must not stand in for it.
    pub fn fill(&mut self, now: Stamp, filling: Option<Filling>) {
        let Some(DiskOrder::Write { name, value, lifetime, parts }) = self.orders.pop_front() else { return };
        let Lifetime { age, ttl, stale } = lifetime;
        if let Some(Filling { kind, status, size, head, body }) = filling {
            let etag = value.etag.as_deref().and_then(|etag| str::from_utf8(etag).ok()).map(String::from);
            // An `ETag` is of use at any age.
            let keep_for =
                (etag.is_none() && ttl + stale != Span::FOREVER).then(|| Duration::from_micros((ttl + stale).0));
            let meta = Meta { kind, stored_at: now.before(age), ttl: ttl.0, stale: stale.0, status, size, head, etag };
            let parts = parts.iter().map(|(scope, key)| Part { scope: (**scope).into(), key: (**key).into() });
            self.disk.write(name_of(name), meta.into_record(body, parts.collect()), keep_for);
        } else {
            self.disk.remove(name_of(name));
        }
        self.carry_out();
    }

    fn carry_out(&mut self) {
        while let Some(order) = self.orders.pop_front() {
            match order {
                DiskOrder::Write { .. } => return self.orders.push_front(order),
                DiskOrder::Read { flight, name } => {
                    self.disk.read(u64::from_le_bytes(flight.to_bytes()), name_of(name))
                }
                DiskOrder::Remove(name) => self.disk.remove(name_of(name)),
                DiskOrder::Invalidate { prefix, scope } => self.disk.invalidate(&prefix, scope.as_deref()),
                DiskOrder::Erase(scope) => self.disk.erase_scope(&scope),
                DiskOrder::SetLogin(scope) => self.disk.set_login(scope.as_deref()),
                DiskOrder::ReleaseLogin(scope) => self.disk.release_login(&scope),
            }
        }
    }

    /// Returns when all is on disk. Writes that lib/ will never fill are dropped.
    pub fn close(&mut self, now: Stamp) {
        while !self.orders.is_empty() {
            self.fill(now, None);
        }
        self.is_closed = true;
        self.disk.close();
    }
}

fn name_of(StoredName { scope, key, service, rest }: StoredName) -> Name {
    let service = service.unwrap_or_default();
    Name { scope: (*scope).into(), key, rest: [&(service.len() as u32).to_le_bytes(), &*service, &rest].concat() }
}
