//! What lately made cache hits were found to be, so that the next such hit need not parse its URL.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::wire::layout::Slot;
use super::wire::mailbox::Mailbox;
use crate::engine::{Address, Method};

const PLACES: usize = 1_024;
/// A longer spelling is not kept, which bounds the table to about a megabyte.
const LONGEST_SPELLING: usize = 512;

/// What the engine must know of a request.
pub struct Description {
    /// Its service's place among those declared.
    pub place: Option<usize>,
    /// For a call that names none.
    pub service: Option<Box<[u8]>>,
    pub address: Address,
    pub method: Method,
    pub variant: Option<Vec<u8>>,
}

/// Each spelling has one place, and takes it from whichever had it before.
#[derive(Default)]
pub struct KnownReads {
    places: Vec<Option<(Vec<u8>, Description)>>,
    /// All that the description of the read last looked for depends on.
    spelling: Vec<u8>,
}

impl KnownReads {
    /// For a keyed call with no method, headers or body.
    pub fn find(&mut self, mailbox: &Mailbox, url: &str, query: Option<&str>) -> Option<&Description> {
        let (service, query) = (mailbox.service().unwrap_or_default(), query.unwrap_or_default());
        let options = [Slot::Form, Slot::Flags, Slot::Format, Slot::BigIntegers].map(|slot| mailbox.get(slot) as i32);
        self.spelling.clear();
        self.spelling.extend_from_slice(options.map(i32::to_le_bytes).as_flattened());
        self.spelling.extend_from_slice([service.len(), url.len()].map(usize::to_le_bytes).as_flattened());
        [service, url.as_bytes(), query.as_bytes()].into_iter().for_each(|it| self.spelling.extend_from_slice(it));
        let (spelling, description) = self.places.get(self.place())?.as_ref()?;
        (*spelling == self.spelling).then_some(description)
    }

    /// Of the read last looked for.
    pub fn keep(&mut self, description: Description) {
        if self.spelling.len() <= LONGEST_SPELLING {
            self.places.resize_with(PLACES, || None);
            let place = self.place();
            self.places[place] = Some((self.spelling.clone(), description));
        }
    }

    fn place(&self) -> usize {
        FixedState::default().hash_one(&self.spelling) as usize % PLACES
    }
}
