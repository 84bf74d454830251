//! Tables with small, dense, typed ids. An id is reused once its row is removed.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use slab::Slab;

pub trait Id: Copy {
    /// An emptied table gives its memory back when it had grown past this many rows.
    const ROWS_KEPT: usize;

    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($rows_kept:literal: $($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl Id for $name {
            const ROWS_KEPT: usize = $rows_kept;

            fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids!(16_384: CallId, FlightId, LaneId, RecordId, ScopeId, ServiceId);
// Each scope has tables of these, and a thousand ended scopes may be waiting to be forgotten.
ids!(64: Position);

pub struct Table<I, T> {
    rows: Slab<T>,
    id: PhantomData<I>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self { rows: Slab::new(), id: PhantomData }
    }
}

impl<I: Id, T> Table<I, T> {
    pub fn next_id(&self) -> I {
        I::from_index(self.rows.vacant_key())
    }

    pub fn insert(&mut self, row: T) -> I {
        I::from_index(self.rows.insert(row))
    }

    pub fn remove(&mut self, id: I) -> T {
        let row = self.rows.remove(id.index());
        if self.rows.is_empty() && self.rows.capacity() > I::ROWS_KEPT {
            self.rows = Slab::new();
        }
        row
    }

    pub fn get(&self, id: I) -> Option<&T> {
        self.rows.get(id.index())
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.rows.iter().map(|(index, row)| (I::from_index(index), row))
    }

    pub fn ids(&self) -> Vec<I> {
        self.iter().map(|(id, _)| id).collect()
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.rows[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.rows[id.index()]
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

    pub fn add<T>(&mut self, table: &mut Table<I, T>, name: &[u8], row: T, is_needed: impl Fn(I, &T) -> bool) -> I {
        if self.ids.len() >= self.sweep_at {
            let mut unneeded: Vec<I> =
                self.ids.extract_if(|_, id| !is_needed(*id, &table[*id])).map(|(_, id)| id).collect();
            // Hash order must not decide which ids are reused first, or a seed would not replay.
            unneeded.sort_unstable_by_key(|id| id.index());
            for id in unneeded {
                table.remove(id);
            }
            self.sweep_at = NAMES_KEPT.max(self.ids.len() * 2);
        }
        let id = table.insert(row);
        self.ids.insert(name.into(), id);
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_table_gives_its_memory_back_and_only_when_empty() {
        for (rows, is_kept) in [(CallId::ROWS_KEPT, true), (CallId::ROWS_KEPT + 1, false)] {
            let mut table = Table::<CallId, usize> { rows: Slab::with_capacity(rows), id: PhantomData };
            let ids = [1, 2].map(|row| table.insert(row));
            assert_eq!(ids.map(|id| table.remove(id)), [1, 2]);
            assert_eq!(table.rows.capacity() > 0, is_kept);
        }
    }

    #[test]
    fn an_emptied_table_of_a_scope_keeps_very_little() {
        let capacity_after = |rows| {
            let mut table = Table::<Position, u32>::default();
            let ids: Vec<Position> = (0..rows).map(|row| table.insert(row)).collect();
            for id in ids {
                table.remove(id);
            }
            table.rows.capacity()
        };
        assert_eq!([capacity_after(64), capacity_after(65)], [64, 0]);
    }
}
