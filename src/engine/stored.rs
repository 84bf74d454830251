//! What the engine asks of the disk, and hears back.
//!
//! The disk takes its orders in turn, so a read sees every write, invalidation and erasure that came before it. What
//! comes while a read is under way is the engine's to fence.

use std::rc::Rc;

use super::input::Success;
use super::table::FlightId;
use super::time::Span;
use super::value::Value;

/// A scope's name. The anonymous one's is empty.
pub type ScopeName = Rc<[u8]>;

/// An identity that means the same in every run, and so holds no id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StoredName {
    pub scope: ScopeName,
    pub key: Box<[u8]>,
    pub service: Option<Box<[u8]>>,
    /// All else that must be equal.
    pub rest: Vec<u8>,
}

/// A key that a composite read, with its scope.
pub type StoredPart = (ScopeName, Rc<[u8]>);

#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    pub age: Span,
    pub ttl: Span,
    /// How long past its `ttl` some caller would still take it.
    pub stale: Span,
}

pub enum DiskOrder {
    /// Answer with [`super::Report::Restored`].
    Read {
        flight: FlightId,
        name: StoredName,
    },
    Write {
        name: StoredName,
        value: Value,
        lifetime: Lifetime,
        parts: Vec<StoredPart>,
    },
    Remove(StoredName),
    /// With no scope, in all.
    Invalidate {
        prefix: Box<[u8]>,
        scope: Option<ScopeName>,
    },
    /// Given with no disk too, since a scope's partial downloads go with it.
    Erase(ScopeName),
    /// Erase the account that was last named so, in any run, unless it is this one.
    SetLogin(Option<ScopeName>),
    /// That account is no longer the one that `login` and `logout` end.
    ReleaseLogin(ScopeName),
}

pub struct Restored {
    pub success: Success,
    pub lifetime: Lifetime,
    pub parts: Vec<StoredPart>,
}
