//! What the caller sends to the thread.

use std::path::PathBuf;

use super::eraser::Erasure;
use super::pending::Room;
use super::store::Store;
use super::{Name, Record};

pub enum Command {
    Read(Name),
    /// A read that must not look.
    Miss,
    Flush,
    Edit(Edit),
}

/// A command that gets no answer.
pub enum Edit {
    Write {
        name: Name,
        record: Record,
        expires_us: Option<i64>,
        room: Room,
    },
    /// A write that was dropped. The older entry must still go.
    Displace(Name),
    Remove(Name),
    Invalidate {
        prefix: Box<[u8]>,
        scope: Option<Box<[u8]>>,
    },
    Erased(Erasure),
    RememberFile {
        scope: Box<[u8]>,
        path: PathBuf,
    },
    ForgetFile {
        scope: Box<[u8]>,
        path: PathBuf,
    },
    #[cfg(test)]
    Panic,
}

impl Edit {
    pub fn apply(self, store: &mut Store) {
        match self {
            Self::Write { name, record, expires_us, room } => store.write(name, record, expires_us, room),
            Self::Displace(name) => store.remove(&name, false),
            Self::Remove(name) => store.remove(&name, true),
            Self::Invalidate { prefix, scope } => store.invalidate(prefix, scope.as_deref()),
            Self::Erased(erasure) => store.erased(erasure.scope),
            Self::RememberFile { scope, path } => store.remember_file(&scope, path),
            Self::ForgetFile { scope, path } => store.forget_file(&scope, &path),
            #[cfg(test)]
            Self::Panic => panic!("planted by a test"),
        }
    }
}

impl From<Edit> for Command {
    fn from(edit: Edit) -> Self {
        Self::Edit(edit)
    }
}
