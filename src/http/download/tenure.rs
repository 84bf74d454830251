//! What the host's thread and the threads that write both know of one download: which file it holds, how much of
//! that could be resumed, and whether it has ended. No lock here is held for more than a few calls to the system.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::sync::SetOnce;

use super::identity::Identity;
use super::open_file::OpenFile;
use super::place::Place;
use crate::http::event::lock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The file stays for a later download.
    Kept,
    /// It has taken its name or been removed, or there never was one.
    Gone,
    /// With its scope, so that a file which is still being opened must go too.
    Erased,
}

#[derive(Default)]
struct Hold {
    place: Option<Arc<Place>>,
    ending: Option<Ending>,
}

/// How many bytes of the file a next attempt could keep.
#[derive(Default)]
pub struct Resumable {
    pub now: u64,
    pub most_after_earlier_attempts: u64,
    /// The last attempt showed that the rest cannot be had.
    pub is_futile: bool,
}

pub struct Tenure {
    pub to: PathBuf,
    /// Set once any of its callers has asked for `resume`.
    pub identity: SetOnce<Identity>,
    pub resumable: Mutex<Resumable>,
    hold: Mutex<Hold>,
}

impl Tenure {
    pub fn new(to: PathBuf) -> Self {
        Self { to, identity: SetOnce::new(), resumable: Mutex::default(), hold: Mutex::default() }
    }

    pub fn ending(&self) -> Option<Ending> {
        lock(&self.hold).ending
    }

    /// Of the file that it holds, if a later download could find that.
    pub fn path(&self) -> Option<PathBuf> {
        lock(&self.hold).place.as_ref().filter(|place| place.can_be_found).map(|place| place.path().into())
    }

    /// Makes no file once the download has ended.
    pub fn create(&self, create: impl FnOnce(&Path) -> io::Result<Place>) -> io::Result<Arc<Place>> {
        let mut hold = lock(&self.hold);
        if hold.ending.is_some() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        Ok(hold.place.insert(Arc::new(create(&self.to)?)).clone())
    }

    /// Takes over what an earlier download kept.
    pub fn inherit(&self, place: Place) -> io::Result<Arc<Place>> {
        let mut hold = lock(&self.hold);
        if hold.ending == Some(Ending::Erased) {
            place.remove();
        }
        if hold.ending.is_some() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        // Until it has been read back, all of it may be good.
        lock(&self.resumable).now = place.length()?;
        Ok(hold.place.insert(Arc::new(place)).clone())
    }

    pub fn create_validator(&self) -> io::Result<Arc<OpenFile>> {
        lock(&self.hold).place.as_ref().ok_or(io::ErrorKind::Interrupted)?.create_validator()
    }

    pub fn commit(&self) -> io::Result<()> {
        let mut hold = lock(&self.hold);
        hold.place.as_ref().ok_or(io::ErrorKind::NotFound)?.rename(&self.to)?;
        *hold = Hold { place: None, ending: Some(Ending::Gone) };
        Ok(())
    }

    /// Removes the file before it returns, unless a later download can use it.
    pub fn end(&self) {
        let mut hold = lock(&self.hold);
        let is_of_use = self.identity.initialized() && {
            let resumable = lock(&self.resumable);
            resumable.now > 0 && !resumable.is_futile
        };
        let removed = hold.place.take_if(|place| !is_of_use || !place.can_be_found);
        removed.inspect(|place| place.remove());
        let ending = if hold.place.is_some() { Ending::Kept } else { Ending::Gone };
        hold.ending.get_or_insert(ending);
    }

    pub fn erase(&self) {
        let mut hold = lock(&self.hold);
        hold.place.take().inspect(|place| place.remove());
        hold.ending = Some(Ending::Erased);
    }

    /// Leaves a kept file to others. Nothing may be written to it afterwards.
    pub fn let_go(&self, is_of_use: bool) {
        let mut hold = lock(&self.hold);
        let Some(place) = hold.place.take() else { return };
        if !is_of_use {
            place.remove();
        }
        place.unlock();
    }
}
