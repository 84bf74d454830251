//! The key of each scope, as the thread sees it. Without its key file, nothing that a scope stored can be opened.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::rc::Rc;
use std::sync::Arc;

use super::crypto::{self, Cipher, ScopeId};
use super::fields::{Reader, Writer};
use super::folder::{self, Folder, Shelf};
use super::problem::{Result, if_present};

/// One life of a scope, from the making of its key to its erasure.
#[derive(Clone, Copy, PartialEq)]
pub struct Life {
    pub scope: ScopeId,
    pub id: i64,
}

impl Life {
    pub fn write(self, fields: &mut Writer) -> &mut Writer {
        fields.bytes(&self.scope.0).number(self.id)
    }

    pub fn read(fields: &mut Reader) -> Option<Self> {
        Some(Self { scope: ScopeId(fields.bytes()?.try_into().ok()?), id: fields.number()? })
    }
}

pub struct ScopeKey {
    pub life: Life,
    pub secret: [u8; 32],
    pub cipher: Cipher,
}

pub struct Scopes {
    folder: Arc<Folder>,
    /// Kept only for one batch of work, because any process can erase a scope at any time.
    seen: HashMap<ScopeId, Option<Rc<ScopeKey>>>,
    /// Erasures that failed. Such a scope cannot be used until one succeeds.
    unerased: HashSet<ScopeId>,
    all_unerased: bool,
}

impl Scopes {
    pub fn new(folder: Arc<Folder>) -> Self {
        Self { folder, seen: HashMap::new(), unerased: HashSet::new(), all_unerased: false }
    }

    pub fn look_again(&mut self) {
        self.seen.clear();
    }

    pub fn key(&mut self, scope: ScopeId) -> Result<Option<Rc<ScopeKey>>> {
        if let Some(key) = self.seen.get(&scope) {
            return Ok(key.clone());
        }
        if self.all_unerased || self.unerased.contains(&scope) {
            self.finish_erasing()?;
        }
        let key = if_present(fs::read(self.folder.file(Shelf::Scopes, scope.0)))?.and_then(|it| self.open(scope, it));
        self.seen.insert(scope, key.clone());
        Ok(key)
    }

    /// `None` if that life has ended.
    pub fn key_of(&mut self, life: Life) -> Result<Option<Rc<ScopeKey>>> {
        Ok(self.key(life.scope)?.filter(|key| key.life == life))
    }

    /// Makes a key if the scope has none. `None` if it was erased again at once.
    pub fn begin_life(&mut self, scope: ScopeId) -> Result<Option<Life>> {
        if self.key(scope)?.is_none() {
            let path = self.folder.file(Shelf::Scopes, scope.0);
            if if_present(fs::read(&path))?.is_some_and(|sealed| self.open(scope, sealed).is_none()) {
                folder::remove(&path)?;
            }
            self.folder.create(&path, &self.folder.cipher.seal(&scope.0, crypto::random::<40>()?.to_vec())?)?;
            self.seen.remove(&scope);
        }
        Ok(self.key(scope)?.map(|key| key.life))
    }

    /// With no `scope`, every scope. Takes effect on disk at the next [`finish_erasing`](Self::finish_erasing).
    pub fn condemn(&mut self, scope: Option<ScopeId>) {
        self.look_again();
        match scope {
            Some(scope) => drop(self.unerased.insert(scope)),
            None => self.all_unerased = true,
        }
    }

    pub fn finish_erasing(&mut self) -> Result<()> {
        self.unerased.retain(|&scope| self.folder.erase_scope(scope).is_err());
        if self.all_unerased {
            self.folder.erase_every_scope()?;
            self.all_unerased = false;
        }
        self.unerased.iter().try_for_each(|&scope| self.folder.erase_scope(scope))
    }

    fn open(&self, scope: ScopeId, sealed: Vec<u8>) -> Option<Rc<ScopeKey>> {
        let contents = self.folder.cipher.open(&scope.0, sealed)?;
        let (id, secret) = contents.split_first_chunk()?;
        Some(Rc::new(ScopeKey {
            life: Life { scope, id: i64::from_le_bytes(*id) },
            secret: secret.try_into().ok()?,
            cipher: self.folder.keys.cipher("entries", secret),
        }))
    }
}
