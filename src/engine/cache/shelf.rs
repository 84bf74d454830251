//! Items that expire, within bounds on their number and size. The least recently used goes first.

use std::collections::BTreeSet;

use hashlink::LinkedHashMap;

use crate::engine::config::Bounds;
use crate::engine::table::RecordId;
use crate::engine::time::Time;

struct Item<T> {
    content: T,
    bytes: usize,
    expires_at: Time,
}

pub struct Shelf<T> {
    bounds: Bounds,
    items: LinkedHashMap<RecordId, Item<T>, foldhash::fast::FixedState>,
    expiries: BTreeSet<(Time, RecordId)>,
    bytes: usize,
}

impl<T> Shelf<T> {
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, items: LinkedHashMap::default(), expiries: BTreeSet::new(), bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn holds(&self, id: RecordId) -> bool {
        self.items.contains_key(&id)
    }

    /// Counts as a use.
    pub fn get(&mut self, now: Time, id: RecordId) -> Option<&T> {
        self.items.to_back(&id).filter(|item| now < item.expires_at).map(|item| &item.content)
    }

    /// An item that could never fit only removes the one it replaces. Follow with [`Shelf::evict`].
    pub fn put(&mut self, id: RecordId, content: T, bytes: usize, expires_at: Time) {
        self.remove(id);
        if bytes <= self.bounds.max_bytes {
            self.items.insert(id, Item { content, bytes, expires_at });
            self.expiries.insert((expires_at, id));
            self.bytes += bytes;
        }
    }

    pub fn remove(&mut self, id: RecordId) {
        if let Some(item) = self.items.remove(&id) {
            self.expiries.remove(&(item.expires_at, id));
            self.bytes -= item.bytes;
        }
    }

    /// Removes one item that has expired or is over the bounds.
    pub fn evict(&mut self, now: Time) -> Option<RecordId> {
        let expired = self.expiries.first().filter(|(at, _)| *at <= now).map(|(_, id)| id);
        let is_over = self.len() > self.bounds.max_entries || self.bytes > self.bounds.max_bytes;
        let id = *expired.or_else(|| self.items.keys().next().filter(|_| is_over))?;
        self.remove(id);
        Some(id)
    }

    pub fn next_expiry(&self) -> Time {
        self.expiries.first().map_or(Time::NEVER, |(at, _)| *at)
    }
}
