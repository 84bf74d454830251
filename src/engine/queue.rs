//! An ordered set for things that mostly come in order and leave from the front: tickets, deadlines and expiries.
//!
//! Those that do go through a ring, at a small constant cost. All others take a tree's logarithmic time.

use std::collections::{BTreeSet, VecDeque};

/// The ring is used only while it can be changed by moving at most this many items.
const MOST_MOVED: usize = 32;
/// An emptied ring gives its memory back when it had grown past this.
const ITEMS_KEPT: usize = 1_024;

pub struct Queue<K, T> {
    /// Sorted, and none of it in the tree.
    ring: VecDeque<(K, T)>,
    tree: BTreeSet<(K, T)>,
}

impl<K, T> Default for Queue<K, T> {
    fn default() -> Self {
        Self { ring: VecDeque::new(), tree: BTreeSet::new() }
    }
}

impl<K: Copy + Ord, T: Copy + Ord> Queue<K, T> {
    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.ring.is_empty() && self.tree.is_empty()
    }

    #[inline]
    pub fn first(&self) -> Option<(K, T)> {
        let front = self.ring.front();
        if self.tree.is_empty() { front } else { front.into_iter().chain(self.tree.first()).min() }.copied()
    }

    #[inline]
    pub fn last(&self) -> Option<(K, T)> {
        let back = self.ring.back();
        if self.tree.is_empty() { back } else { back.max(self.tree.last()) }.copied()
    }

    /// In no order.
    pub fn items(&self) -> impl Iterator<Item = T> {
        self.ring.iter().chain(&self.tree).map(|(_, item)| *item)
    }

    /// Says whether it is new.
    #[inline]
    pub fn insert(&mut self, key: K, item: T) -> bool {
        let pair = (key, item);
        if self.ring.back().is_none_or(|back| *back < pair) && !self.tree.contains(&pair) {
            self.ring.push_back(pair);
            return true;
        }
        match self.ring.binary_search(&pair) {
            Ok(_) => false,
            Err(place) if self.ring.len() - place > MOST_MOVED => self.tree.insert(pair),
            Err(place) => (!self.tree.contains(&pair)).then(|| self.ring.insert(place, pair)).is_some(),
        }
    }

    /// Says whether it was there.
    #[inline]
    pub fn remove(&mut self, key: K, item: T) -> bool {
        let pair = (key, item);
        let was_there = self.ring.pop_front_if(|front| *front == pair).is_some() || self.remove_elsewhere(pair);
        if self.ring.is_empty() && self.ring.capacity() > ITEMS_KEPT {
            self.ring = VecDeque::new();
        }
        was_there
    }

    /// An item moves to the tree once at most, so a removal is still cheap on average.
    fn remove_elsewhere(&mut self, pair: (K, T)) -> bool {
        let Ok(place) = self.ring.binary_search(&pair) else { return self.tree.remove(&pair) };
        let behind = self.ring.len() - 1 - place;
        if place.min(behind) <= MOST_MOVED {
            return self.ring.remove(place).is_some();
        }
        let side = if place < behind { 0..=place } else { place..=place + behind };
        self.tree.extend(self.ring.drain(side).filter(|other| *other != pair));
        true
    }

    /// With no key, the item is not listed.
    #[inline]
    pub fn relist(&mut self, item: T, old: Option<K>, new: Option<K>) {
        if old != new {
            old.map(|key| self.remove(key, item));
            new.map(|key| self.insert(key, item));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_tree_whatever_the_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for disorder in [1, 5, 200] {
            let (mut queue, mut tree) = (Queue::default(), BTreeSet::new());
            for step in 0..5_000u32 {
                let pair = (step / 2 + random.u32(..disorder), random.u8(..2));
                if random.u32(..5_000) > step {
                    assert_eq!(queue.insert(pair.0, pair.1), tree.insert(pair));
                } else {
                    let place = if random.bool() { 0 } else { random.usize(..=tree.len()) };
                    let pair = tree.iter().nth(place).copied().unwrap_or(pair);
                    assert_eq!(queue.remove(pair.0, pair.1), tree.remove(&pair));
                }
                assert_eq!((queue.first(), queue.last()), (tree.first().copied(), tree.last().copied()));
                assert_eq!(queue.items().count(), tree.len());
            }
        }
    }
}
