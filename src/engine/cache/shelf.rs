//! Items that expire, within bounds on their number and size.
//!
//! Each item belongs to a group. When a bound is passed, the group that holds most of it gives up its least recently
//! used item, so that a flood of thumbnails pushes out only thumbnails.

use slab::Slab;

use crate::engine::config::Bounds;
use crate::engine::queue::Queue;
use crate::engine::table::RecordId;
use crate::engine::time::Time;

/// An emptied shelf gives its memory back when it had grown past this many items.
const ITEMS_KEPT: usize = 1_024;

/// Where an item is. Its record keeps this, so that finding it needs no search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot(u32);

struct Item<T> {
    content: T,
    record: RecordId,
    group: u32,
    bytes: usize,
    /// With a serial number, so that items which expire together stay in the order of their coming.
    expiry: (Time, u32),
    /// Its neighbours in its group's order of use.
    older: Option<Spot>,
    newer: Option<Spot>,
}

#[derive(Clone, Default)]
struct Group {
    oldest: Option<Spot>,
    newest: Option<Spot>,
    len: usize,
    bytes: usize,
}

pub struct Shelf<T> {
    bounds: Bounds,
    items: Slab<Item<T>>,
    groups: Vec<Group>,
    expiries: Queue<(Time, u32), Spot>,
    serial: u32,
    bytes: usize,
}

impl<T> Shelf<T> {
    pub fn new(bounds: Bounds, groups: usize) -> Self {
        let (items, groups) = (Slab::new(), vec![Group::default(); groups]);
        Self { bounds, items, groups, expiries: Queue::default(), serial: 0, bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Counts as a use.
    #[inline]
    pub fn get(&mut self, now: Time, spot: Spot) -> Option<&mut T> {
        if self.item(spot).newer.is_some() {
            self.unlink(spot);
            self.link(spot);
        }
        let item = self.item(spot);
        (now < item.expiry.0).then_some(&mut item.content)
    }

    pub fn peek(&self, spot: Spot) -> &T {
        &self.items[spot.0 as usize].content
    }

    /// An item that could never fit is dropped.
    #[must_use]
    pub fn put(&mut self, record: RecordId, group: u32, content: T, bytes: usize, expires_at: Time) -> Option<Spot> {
        if bytes > self.bounds.max_bytes {
            return None;
        }
        self.serial = self.serial.wrapping_add(1);
        let expiry = (expires_at, self.serial);
        let spot =
            Spot(self.items.insert(Item { content, record, group, bytes, expiry, older: None, newer: None }) as u32);
        self.link(spot);
        self.expiries.insert(expiry, spot);
        let group = &mut self.groups[group as usize];
        (group.len, group.bytes, self.bytes) = (group.len + 1, group.bytes + bytes, self.bytes + bytes);
        Some(spot)
    }

    /// Gives the item and its group.
    pub fn remove(&mut self, spot: Spot) -> (T, u32) {
        self.unlink(spot);
        let Item { content, group: number, bytes, expiry, .. } = self.items.remove(spot.0 as usize);
        self.expiries.remove(expiry, spot);
        let group = &mut self.groups[number as usize];
        (group.len, group.bytes, self.bytes) = (group.len - 1, group.bytes - bytes, self.bytes - bytes);
        if self.items.is_empty() && self.items.capacity() > ITEMS_KEPT {
            self.items = Slab::new();
        }
        (content, number)
    }

    /// The record of one item that has expired or is over the bounds.
    #[inline]
    pub fn next_to_go(&self, now: Time) -> Option<RecordId> {
        let expired = self.expiries.first().filter(|((at, _), _)| *at <= now).map(|(_, spot)| spot);
        expired.or_else(|| self.over_bounds()).map(|spot| self.items[spot.0 as usize].record)
    }

    #[inline]
    fn over_bounds(&self) -> Option<Spot> {
        let groups = self.groups.iter();
        match self.bounds {
            Bounds { max_bytes, .. } if self.bytes > max_bytes => groups.max_by_key(|group| group.bytes)?.oldest,
            Bounds { max_entries, .. } if self.len() > max_entries => groups.max_by_key(|group| group.len)?.oldest,
            _ => None,
        }
    }

    pub fn next_expiry(&self) -> Time {
        self.expiries.first().map_or(Time::NEVER, |((at, _), _)| at)
    }

    #[inline]
    fn item(&mut self, spot: Spot) -> &mut Item<T> {
        &mut self.items[spot.0 as usize]
    }

    /// As the newest of its group.
    #[inline]
    fn link(&mut self, spot: Spot) {
        let group = self.item(spot).group as usize;
        let older = self.groups[group].newest.replace(spot);
        (self.item(spot).older, self.item(spot).newer) = (older, None);
        match older {
            Some(older) => self.item(older).newer = Some(spot),
            None => self.groups[group].oldest = Some(spot),
        }
    }

    #[inline]
    fn unlink(&mut self, spot: Spot) {
        let Item { older, newer, group, .. } = *self.item(spot);
        match older {
            Some(older) => self.item(older).newer = newer,
            None => self.groups[group as usize].oldest = newer,
        }
        match newer {
            Some(newer) => self.item(newer).older = older,
            None => self.groups[group as usize].newest = older,
        }
    }
}
