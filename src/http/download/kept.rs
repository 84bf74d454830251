//! The partial files that one coordinator knows of, so that the end of a scope can remove them.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Weak};

use hashlink::LinkedHashMap;

use super::Download;
use super::identity::Identity;
use super::ledger::read_identity;
use super::place::{Place, validator_path};
use super::tenure::{Ending, Tenure};

/// Beyond this the oldest is forgotten, and only the disk's note can still remove it.
const MAX_KNOWN: usize = 10_000;
/// So many of a scope's files are gone when its end returns. Another thread removes the rest.
const MAX_REMOVED_AT_ONCE: usize = 32;

/// For the disk, which remembers files from one run to the next.
pub struct FileNote {
    pub scope: Rc<[u8]>,
    pub path: PathBuf,
    pub exists: bool,
}

struct Known {
    scope: Rc<[u8]>,
    /// Those that may still hold a lock.
    downloads: Vec<Weak<Tenure>>,
    noted: Vec<PathBuf>,
}

#[derive(Default)]
pub struct KeptFiles {
    known: LinkedHashMap<(PathBuf, Identity), Known>,
    notes: Vec<FileNote>,
}

fn key_of(download: &Download) -> Option<(PathBuf, Identity)> {
    download.tenure.identity.get().map(|identity| (download.tenure.to.clone(), *identity))
}

fn notes_of(scope: &Rc<[u8]>, partial: &Path, exists: bool) -> [FileNote; 2] {
    [validator_path(partial), partial.into()].map(|path| FileNote { scope: scope.clone(), path, exists })
}

impl KeptFiles {
    /// Makes the download keep its partial file. The first caller to ask decides the identity.
    pub fn keep(&mut self, download: &Download, scope: Rc<[u8]>, identity: Identity) {
        if download.tenure.identity.set(identity).is_err() {
            return;
        }
        let key = (download.tenure.to.clone(), identity);
        let mut known = self.known.remove(&key).unwrap_or(Known { scope, downloads: Vec::new(), noted: Vec::new() });
        known.downloads.retain(|tenure| tenure.strong_count() > 0);
        known.downloads.push(Arc::downgrade(&download.tenure));
        self.known.insert(key, known);
        if self.known.len() > MAX_KNOWN {
            self.known.pop_front();
        }
        self.note_place(download);
    }

    /// Notes the file that the download holds, once it holds one.
    pub fn note_place(&mut self, download: &Download) {
        if let Some(known) = key_of(download).and_then(|key| self.known.get_mut(&key))
            && let Some(path) = download.tenure.path().filter(|path| !known.noted.contains(path))
        {
            self.notes.extend(notes_of(&known.scope, &path, true));
            known.noted.push(path);
        }
    }

    /// Runs `end`, which may keep, remove or rename the download's file.
    pub fn follow<T>(&mut self, download: &Download, end: impl FnOnce() -> T) -> T {
        let Some(key) = key_of(download) else { return end() };
        let (held, output) = (download.tenure.path(), end());
        self.note_place(download);
        if download.tenure.ending() == Some(Ending::Gone)
            && let Some((path, known)) = held.zip(self.known.get_mut(&key))
        {
            self.notes.extend(notes_of(&known.scope, &path, false));
            known.noted.retain(|noted| *noted != path);
            known.downloads.retain(|other| other.upgrade().is_some_and(|other| other.ending() != Some(Ending::Gone)));
            if known.noted.is_empty() && known.downloads.is_empty() {
                self.known.remove(&key);
            }
        }
        output
    }

    /// Removes the scope's files, and gives the work that is left for another thread.
    pub fn erase(&mut self, scope: &Rc<[u8]>) -> Option<impl FnOnce() + Send + use<>> {
        let mut doomed = Vec::new();
        self.known.retain_with_order(|key, known| {
            let is_doomed = known.scope == *scope;
            if is_doomed {
                known.downloads.iter().filter_map(Weak::upgrade).for_each(|tenure| tenure.erase());
                doomed.push((key.clone(), std::mem::take(&mut known.noted)));
            }
            !is_doomed
        });
        let newest = doomed.split_off(doomed.len().saturating_sub(MAX_REMOVED_AT_ONCE));
        // Freeing the blocks of a large file takes a while, and happens where it is closed.
        let still_open: Vec<Place> = newest.iter().flat_map(|(key, _)| remove_unused(key)).collect();
        // The disk would remove them later, when their names may belong to the next scope's downloads.
        let gone = newest.iter().flat_map(|(_, noted)| noted).filter(|path| !path.exists());
        self.notes.extend(gone.flat_map(|path| notes_of(scope, path, false)));
        (!still_open.is_empty() || !doomed.is_empty()).then_some(move || {
            drop(still_open);
            doomed.iter().for_each(|(key, _)| drop(remove_unused(key)));
        })
    }

    #[inline]
    pub fn take_notes(&mut self) -> Vec<FileNote> {
        std::mem::take(&mut self.notes)
    }
}

/// Leaves alone what is in use, and what another scope has put under the same name since.
fn remove_unused((to, identity): &(PathBuf, Identity)) -> Vec<Place> {
    Place::leftovers(to)
        .filter(|place| place.open_validator().and_then(|file| read_identity(&file)) == Some(*identity))
        .inspect(Place::remove)
        .collect()
}
