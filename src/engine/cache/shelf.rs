//! Items that expire, within bounds on their number and size.
//!
//! Each item belongs to a group. When a bound is passed, the group that holds most of it gives up its least recently
//! used item, so that a flood of thumbnails pushes out only thumbnails.

use hashlink::LinkedHashMap;

use crate::engine::config::Bounds;
use crate::engine::queue::Queue;
use crate::engine::table::RecordId;
use crate::engine::time::Time;

struct Item<T> {
    content: T,
    bytes: usize,
    expires_at: Time,
}

struct Group<T> {
    items: LinkedHashMap<RecordId, Item<T>, foldhash::fast::FixedState>,
    bytes: usize,
}

/// A record, and the group in which its item is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub record: RecordId,
    pub group: u32,
}

pub struct Shelf<T> {
    bounds: Bounds,
    groups: Vec<Group<T>>,
    expiries: Queue<Time, Spot>,
    bytes: usize,
}

impl<T> Shelf<T> {
    pub fn new(bounds: Bounds, groups: usize) -> Self {
        let groups = (0..groups).map(|_| Group { items: LinkedHashMap::default(), bytes: 0 }).collect();
        Self { bounds, groups, expiries: Queue::default(), bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.expiries.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn holds(&self, spot: Spot) -> bool {
        self.groups[spot.group as usize].items.contains_key(&spot.record)
    }

    /// Counts as a use.
    #[inline]
    pub fn get(&mut self, now: Time, spot: Spot) -> Option<&mut T> {
        let item = self.groups[spot.group as usize].items.to_back(&spot.record)?;
        (now < item.expires_at).then_some(&mut item.content)
    }

    /// Into an empty spot. An item that could never fit is dropped.
    pub fn put(&mut self, spot: Spot, content: T, bytes: usize, expires_at: Time) {
        if bytes <= self.bounds.max_bytes {
            let group = &mut self.groups[spot.group as usize];
            group.items.insert(spot.record, Item { content, bytes, expires_at });
            group.bytes += bytes;
            self.expiries.insert(expires_at, spot);
            self.bytes += bytes;
        }
    }

    /// Gives the item, and when it was to expire.
    pub fn remove(&mut self, spot: Spot) -> Option<(T, Time)> {
        let group = &mut self.groups[spot.group as usize];
        let Item { content, bytes, expires_at } = group.items.remove(&spot.record)?;
        group.bytes -= bytes;
        self.expiries.remove(expires_at, spot);
        self.bytes -= bytes;
        Some((content, expires_at))
    }

    /// Removes one item that has expired or is over the bounds.
    pub fn evict(&mut self, now: Time) -> Option<RecordId> {
        let expired = self.expiries.first().filter(|(at, _)| *at <= now).map(|(_, spot)| spot);
        let spot = expired.or_else(|| self.over_bounds())?;
        self.remove(spot);
        Some(spot.record)
    }

    fn over_bounds(&self) -> Option<Spot> {
        let share: fn(&Group<T>) -> usize = match self.bounds {
            Bounds { max_bytes, .. } if self.bytes > max_bytes => |group| group.bytes,
            Bounds { max_entries, .. } if self.len() > max_entries => |group| group.items.len(),
            _ => return None,
        };
        let (group, largest) = (0..).zip(&self.groups).max_by_key(|(_, group)| share(group))?;
        Some(Spot { record: *largest.items.keys().next()?, group })
    }

    pub fn next_expiry(&self) -> Time {
        self.expiries.first().map_or(Time::NEVER, |(at, _)| at)
    }
}
