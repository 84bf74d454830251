//! Tables with typed ids. An id carries a generation, so one that is kept too long finds nothing.
//!
//! `slotmap` does the same, but keeps each row's generation in the row and so can never give its memory back.

use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use slab::Slab;

/// An emptied table gives its memory back when it had grown past this many rows.
const ROWS_KEPT: usize = 16_384;

pub trait Id: Copy + Ord {
    /// The ends of a range that holds every id.
    const FIRST: Self;
    const LAST: Self;

    fn new(index: u32, generation: NonZeroU32) -> Self;
    /// Small and dense, and used again once the row is removed.
    fn index(self) -> usize;
    fn to_bytes(self) -> [u8; 8];
}

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32, NonZeroU32);

        impl Id for $name {
            const FIRST: Self = Self(0, NonZeroU32::MIN);
            const LAST: Self = Self(u32::MAX, NonZeroU32::MAX);

            fn new(index: u32, generation: NonZeroU32) -> Self {
                Self(index, generation)
            }

            fn index(self) -> usize {
                self.0 as usize
            }

            fn to_bytes(self) -> [u8; 8] {
                (u64::from(self.0) << 32 | u64::from(self.1.get())).to_le_bytes()
            }
        }
    )*};
}

ids!(BudgetId, CallId, FlightId, LineId, PermitId, ReadingId, RecordId, ScopeId, ServiceId);

#[cfg(test)]
impl ServiceId {
    /// It follows the stand-in for calls with no service.
    pub const FIRST_NAMED: Self = Self(1, NonZeroU32::new(2).unwrap());
}

/// A lane's place in the configuration. Lanes are never removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaneId(pub u32);

impl LaneId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Table<I, T> {
    rows: Slab<(NonZeroU32, T)>,
    next_generation: NonZeroU32,
    id: PhantomData<I>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self { rows: Slab::new(), next_generation: NonZeroU32::MIN, id: PhantomData }
    }
}

impl<I: Id, T> Table<I, T> {
    pub fn next_id(&self) -> I {
        I::new(self.rows.vacant_key() as u32, self.next_generation)
    }

    #[inline]
    pub fn insert(&mut self, row: T) -> I {
        let generation = self.next_generation;
        self.next_generation = generation.checked_add(1).unwrap_or(NonZeroU32::MIN);
        I::new(self.rows.insert((generation, row)) as u32, generation)
    }

    #[inline]
    pub fn remove(&mut self, id: I) -> T {
        assert!(self.get(id).is_some(), "a row was removed twice");
        let (_, row) = self.rows.remove(id.index());
        if self.rows.is_empty() && self.rows.capacity() > ROWS_KEPT {
            self.rows = Slab::new();
        }
        row
    }

    #[inline]
    pub fn get(&self, id: I) -> Option<&T> {
        let (generation, row) = self.rows.get(id.index())?;
        (I::new(id.index() as u32, *generation) == id).then_some(row)
    }

    #[inline]
    pub fn get_mut(&mut self, id: I) -> Option<&mut T> {
        let (generation, row) = self.rows.get_mut(id.index())?;
        (I::new(id.index() as u32, *generation) == id).then_some(row)
    }

    /// The id of the row that has this index now.
    #[inline]
    pub fn at(&self, index: u32) -> Option<I> {
        self.rows.get(index as usize).map(|(generation, _)| I::new(index, *generation))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.rows.iter().map(|(index, (generation, row))| (I::new(index as u32, *generation), row))
    }

    pub fn ids(&self) -> Vec<I> {
        self.iter().map(|(id, _)| id).collect()
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        self.get(id).expect("an id outlived its row")
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        self.get_mut(id).expect("an id outlived its row")
    }
}

/// Where an item is in a [`Roster`].
#[derive(Clone, Copy, Debug)]
pub struct Position(u32);

/// An unordered list whose items remember their own positions, so that adding and removing need no search.
pub struct Roster<T>(Slab<T>);

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self(Slab::new())
    }
}

impl<T: Copy> Roster<T> {
    /// Each scope has rosters, and a thousand ended scopes may be waiting to be forgotten.
    const PLACES_KEPT: usize = 64;

    pub fn add(&mut self, item: T) -> Position {
        Position(self.0.insert(item) as u32)
    }

    pub fn remove(&mut self, position: Position) {
        self.0.remove(position.0 as usize);
        if self.0.is_empty() && self.0.capacity() > Self::PLACES_KEPT {
            self.0 = Slab::new();
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        self.0.iter().map(|(_, item)| *item)
    }
}

/// Below this many names nothing is forgotten, so a host with a few services keeps all its statistics.
const NAMES_KEPT: usize = 1_024;

/// Names that appear on first use. Each time their number doubles, those no longer needed are forgotten.
pub struct Names<I> {
    ids: HashMap<Box<[u8]>, I>,
    sweep_at: usize,
}

impl<I> Default for Names<I> {
    fn default() -> Self {
        Self { ids: HashMap::default(), sweep_at: NAMES_KEPT }
    }
}

impl<I: Id> Names<I> {
    pub fn get(&self, name: &[u8]) -> Option<I> {
        self.ids.get(name).copied()
    }

    /// Gives the ids whose names were forgotten to make room.
    #[must_use]
    pub fn add(&mut self, name: &[u8], id: I, is_needed: impl Fn(I) -> bool) -> Vec<I> {
        let mut forgotten = Vec::new();
        if self.ids.len() >= self.sweep_at {
            forgotten.extend(self.ids.extract_if(|_, id| !is_needed(*id)).map(|(_, id)| id));
            // Hash order must not decide which indexes are used again first, or a seed would not replay.
            forgotten.sort_unstable();
            self.sweep_at = NAMES_KEPT.max(self.ids.len() * 2);
        }
        self.ids.insert(name.into(), id);
        forgotten
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_table_gives_its_memory_back_and_only_when_empty() {
        for (rows, is_kept) in [(ROWS_KEPT, true), (ROWS_KEPT + 1, false)] {
            let mut table = Table::<CallId, usize> { rows: Slab::with_capacity(rows), ..Table::default() };
            let ids = [1, 2].map(|row| table.insert(row));
            assert_eq!(ids.map(|id| table.remove(id)), [1, 2]);
            assert_eq!(table.rows.capacity() > 0, is_kept);
        }
    }

    #[test]
    fn an_old_id_does_not_find_the_row_that_took_its_index() {
        let mut table = Table::<CallId, &str>::default();
        let old = table.insert("old");
        table.remove(old);
        let new = table.insert("new");
        assert_eq!((old.index(), table.at(0)), (new.index(), Some(new)));
        assert_eq!((table.get(old), table.get(new)), (None, Some(&"new")));
    }

    #[test]
    fn an_emptied_roster_keeps_very_little() {
        let capacity_after = |items| {
            let mut roster = Roster::default();
            let positions: Vec<Position> = (0..items).map(|item| roster.add(item)).collect();
            positions.into_iter().for_each(|position| roster.remove(position));
            roster.0.capacity()
        };
        assert_eq!([capacity_after(64), capacity_after(65)], [64, 0]);
    }

    #[test]
    fn the_next_sweep_comes_when_the_names_have_doubled() {
        let (mut names, mut table) = (Names::<ServiceId>::default(), Table::default());
        for index in 0..2_048u32 {
            assert_eq!(names.add(&index.to_le_bytes(), table.insert(()), |_| index <= 1_024), []);
        }
        assert_eq!(names.add(b"one more", table.insert(()), |_| false).len(), 2_048);
    }
}
