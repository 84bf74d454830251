//! The part of a download that is on disk. All of this blocks, so it runs on the threads that are there for that.

use std::fs::{self, File, Metadata};
use std::io;
use std::sync::Arc;

use super::destination;
use super::identity::Digest;
use super::ledger::{Ledger, STRETCH_BYTES};
use super::place::{Place, restrict};
use super::tenure::{Ending, Tenure};
use crate::http::event::lock;
use crate::http::resume::Validator;

pub struct Partial {
    tenure: Arc<Tenure>,
    pub place: Arc<Place>,
    /// Of the call's own URL.
    own_resource: Digest,
    pub length: u64,
    pub validator: Option<Validator>,
    /// Whether the validator came from an earlier download.
    pub is_inherited: bool,
    ledger: Option<Ledger>,
    /// The file about to be replaced. While it is open, the rename need not wait for its blocks to be freed.
    _replaced: Option<File>,
}

impl Partial {
    /// Continues what an earlier download of the same identity kept, and removes all else that was left for `to`.
    /// `before_reading` is called if there is a file to read back, which can take long.
    pub fn open(tenure: Arc<Tenure>, own_resource: Digest, before_reading: impl FnOnce()) -> io::Result<Self> {
        let replaced = destination::inspect(&tenure.to)?;
        let mut leftovers: Vec<Place> = Place::leftovers(&tenure.to).collect();
        leftovers.sort_by_cached_key(|place| place.length().unwrap_or(0));
        let mut inherited = None;
        for place in leftovers.into_iter().rev() {
            let identity = tenure.identity.get().filter(|_| inherited.is_none());
            match identity.and_then(|identity| Ledger::open(place.open_validator()?, *identity, &own_resource)) {
                Some((ledger, validator)) if place.is_of_this_user() => inherited = Some((place, ledger, validator)),
                _ => place.remove(),
            }
        }
        let Some((place, mut ledger, validator)) = inherited else {
            let place = tenure.create(|to| Place::create(to, replaced.as_ref()))?;
            return Ok(Self::empty(tenure, place, own_resource));
        };

        let place = tenure.inherit(place)?;
        if let Some(replaced) = &replaced {
            [&place.file, ledger.file()].into_iter().for_each(|file| restrict(file, replaced, 0o600));
        }
        before_reading();
        let length = ledger.confirm(&place.file, || tenure.ending().is_none())?;
        place.file.set_len(length)?;
        let mut resumable = lock(&tenure.resumable);
        (resumable.now, resumable.most_after_earlier_attempts) = (length, length);
        drop(resumable);
        let (validator, ledger) = (Some(validator), Some(ledger));
        Ok(Self { length, validator, ledger, is_inherited: true, ..Self::empty(tenure, place, own_resource) })
    }

    fn empty(tenure: Arc<Tenure>, place: Arc<Place>, own_resource: Digest) -> Self {
        let (length, validator, is_inherited, ledger, _replaced) = Default::default();
        Self { tenure, place, own_resource, length, validator, is_inherited, ledger, _replaced }
    }

    pub fn is_untouched(&self) -> bool {
        self.length == 0 && self.ledger.is_none()
    }

    pub fn start_over(&mut self, validator: Option<Validator>) -> io::Result<()> {
        (self.length, self.validator, self.is_inherited) = (0, validator, false);
        if let Some(ledger) = self.ledger.take() {
            let _ = ledger.file().set_len(0);
        }
        self.place.file.set_len(0)
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.keep_ledger();
        if let Err(error) = self.place.file.write_at(self.length, bytes) {
            let _ = self.place.file.set_len(self.length);
            return Err(error);
        }
        self.length += bytes.len() as u64;
        self.ledger.take_if(|ledger| ledger.add(bytes).is_err());
        Ok(())
    }

    /// A download does not fail for want of a validator file. It only cannot be continued later.
    pub fn keep_ledger(&mut self) {
        if self.ledger.is_none() && self.place.can_be_found {
            self.ledger = self.begin_ledger().and_then(Result::ok);
        }
    }

    /// The file is not empty if the caller with `resume` joined late.
    fn begin_ledger(&self) -> Option<io::Result<Ledger>> {
        let (identity, validator) = (*self.tenure.identity.get()?, self.validator.as_ref()?);
        Some(self.tenure.create_validator().and_then(|file| {
            let mut ledger = Ledger::begin(file, identity, validator, &self.own_resource)?;
            let mut stretch = Vec::new();
            for offset in (0..self.length).step_by(STRETCH_BYTES as usize) {
                stretch.resize(STRETCH_BYTES.min(self.length - offset) as usize, 0);
                self.place.file.read_at(offset, &mut stretch)?;
                ledger.add(&stretch)?;
            }
            Ok(ledger)
        }))
    }

    /// Without the sync, a power cut after the rename could leave the final name on half a file.
    pub fn finish(&mut self) -> io::Result<()> {
        if cfg!(unix)
            && let Some(replaced) = fs::metadata(&self.tenure.to).ok().filter(Metadata::is_file)
        {
            restrict(&self.place.file, &replaced, 0);
            self._replaced = File::open(&self.tenure.to).ok();
        }
        self.place.file.with(File::sync_data)
    }

    /// Gives whether a later download can continue the file.
    pub fn close(mut self) -> bool {
        if self.tenure.ending() != Some(Ending::Kept) {
            return false;
        }
        // A rename that failed has removed the validator file.
        self.ledger.take_if(|_| !self.place.has_validator());
        self.keep_ledger();
        self.length > 0 && self.ledger.is_some()
    }
}
