//! Keeps the index open, and replaces it when it is damaged or gone.

use std::sync::Arc;

use super::folder::Folder;
use super::generation::Generation;
use super::index::{Access, Index};
use super::pending::Pending;
use super::problem::{Problem, Result};

pub struct Connection {
    folder: Arc<Folder>,
    index: Option<Index>,
    /// Whether the folder was ours when the index was last opened.
    claim: Result<()>,
    /// The generation that was last opened, or tried.
    generation: Option<u64>,
    is_damaged: bool,
    is_fresh: bool,
}

impl Connection {
    pub fn new(folder: Arc<Folder>) -> Self {
        let claim = Err(Problem::Unavailable);
        Self { folder, index: None, claim, generation: None, is_damaged: false, is_fresh: false }
    }

    pub fn claim(&self) -> Result<()> {
        self.claim
    }

    pub fn index(&mut self) -> Result<&mut Index> {
        self.index.as_mut().ok_or(Problem::Unavailable)
    }

    /// True once after each opening of an index.
    pub fn take_fresh(&mut self) -> bool {
        std::mem::take(&mut self.is_fresh)
    }

    /// Begins a transaction, and drops the drafts that another process has invalidated while they waited.
    pub fn begin(&mut self, access: Access, pending: &mut Pending) -> Result<()> {
        self.index.take_if(|index| !index.generation.is_current());
        let Some(index) = &mut self.index else { return self.open(access) };
        if let Some(known) = index.begin(access)? {
            let missed_some = index.ledger.retired > known;
            pending.drop_drafts(|draft| missed_some || index.tombstones.cover(&draft.sources, known));
        }
        Ok(())
    }

    pub fn roll_back(&mut self) {
        self.index.take_if(|index| index.roll_back().is_err());
    }

    /// The next transaction begins a new, empty index.
    pub fn discard_index(&mut self) {
        self.index = None;
        self.is_damaged = true;
    }

    fn open(&mut self, access: Access) -> Result<()> {
        self.claim = self.folder.claim();
        self.claim?;
        let generation = Generation::open(&self.folder, self.generation.filter(|_| self.is_damaged))?;
        (self.generation, self.is_damaged) = (Some(generation.number), false);
        let mut index = Index::open(self.folder.clone(), generation)?;
        index.begin(access)?;
        (self.index, self.is_fresh) = (Some(index), true);
        Ok(())
    }
}
