//! Files elsewhere that end with a scope. Each has a sealed note, which names the file and the scope's life.
//! The notes are not in the index, so that they outlast its damage and need none of its locks.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::crypto::{Digest, ScopeId};
use super::eraser::Fence;
use super::fields::{Reader, Writer};
use super::folder::{self, Folder, Shelf};
use super::problem::{Result, if_present};
use super::scopes::{Life, Scopes};

pub struct RememberedFiles {
    folder: Arc<Folder>,
    /// Files that have no note. An erasure in this run still deletes them.
    unnoted: HashMap<Digest, (ScopeId, PathBuf)>,
}

impl RememberedFiles {
    pub fn new(folder: Arc<Folder>) -> Self {
        Self { folder, unnoted: HashMap::new() }
    }

    /// There is no `life` while an erasure of the scope is on its way.
    pub fn remember(&mut self, scope: ScopeId, life: Result<Option<Life>>, path: PathBuf) -> Result<()> {
        let name = self.note_name(scope, &path);
        let noted = life.and_then(|life| life.map(|life| self.write_note(name, life, &path)).transpose());
        if noted != Ok(Some(())) {
            self.unnoted.insert(name, (scope, path));
        }
        noted.map(drop)
    }

    pub fn forget(&mut self, scope: ScopeId, path: &Path) -> Result<()> {
        let name = self.note_name(scope, path);
        self.unnoted.remove(&name);
        self.folder.check_not_foreign()?;
        folder::remove(&self.folder.file(Shelf::Files, name))
    }

    pub fn delete_unnoted(&mut self, erased: ScopeId) {
        self.unnoted.retain(|_, (scope, path)| *scope != erased || folder::remove(path).is_err());
    }

    /// Deletes the files of every life that has ended. One that cannot be deleted keeps its note for the next time.
    pub fn delete_ended(&self, scopes: &mut Scopes, fence: &Fence) -> Result<()> {
        for name in self.folder.list(Shelf::Files)? {
            let note = self.folder.file(Shelf::Files, name);
            let Some(sealed) = if_present(fs::read(&note))? else { continue };
            // The note may be newer than what is known of its scope.
            scopes.look_again();
            let is_done = match self.open_note(name, sealed) {
                // Behind a fence, a command to forget the file may still come before the erasure.
                Some((life, path)) => {
                    scopes.key_of(life)?.is_none() && !fence.blocks(life.scope) && folder::remove(&path).is_ok()
                }
                None => true,
            };
            if is_done {
                folder::remove(&note)?;
            }
        }
        Ok(())
    }

    fn note_name(&self, scope: ScopeId, path: &Path) -> Digest {
        self.folder.keys.digest("file", &[&scope.0, &path_to_bytes(path)])
    }

    fn write_note(&self, name: Digest, life: Life, path: &Path) -> Result<()> {
        let mut fields = Writer::default();
        life.write(&mut fields).bytes(&path_to_bytes(path));
        self.folder.replace(&self.folder.file(Shelf::Files, name), &self.folder.cipher.seal(&name, fields.0)?)
    }

    fn open_note(&self, name: Digest, sealed: Vec<u8>) -> Option<(Life, PathBuf)> {
        let contents = self.folder.cipher.open(&name, sealed)?;
        let mut fields = Reader(&contents);
        Some((Life::read(&mut fields)?, path_from_bytes(fields.bytes()?)))
    }
}

#[cfg(unix)]
fn path_to_bytes(path: &Path) -> Vec<u8> {
    std::os::unix::ffi::OsStrExt::as_bytes(path.as_os_str()).to_vec()
}

#[cfg(unix)]
fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(windows)]
fn path_to_bytes(path: &Path) -> Vec<u8> {
    std::os::windows::ffi::OsStrExt::encode_wide(path.as_os_str()).flat_map(u16::to_le_bytes).collect()
}

#[cfg(windows)]
fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    let units: Vec<u16> = bytes.as_chunks::<2>().0.iter().copied().map(u16::from_le_bytes).collect();
    <std::ffi::OsString as std::os::windows::ffi::OsStringExt>::from_wide(&units).into()
}
