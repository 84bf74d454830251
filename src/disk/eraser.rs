//! Erasing scopes and noting the login, on the caller's thread, so that both are done when the call returns.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::crypto::{Digest, ScopeId};
use super::folder::{self, Folder, Shelf};
use super::problem::Result;

/// The scopes with an erasure that the thread has yet to reach. What it takes for them until then is older than that.
#[derive(Clone, Default)]
pub struct Fence(Arc<Mutex<Raised>>);

#[derive(Default)]
struct Raised {
    scopes: HashMap<ScopeId, usize>,
    is_for_good: bool,
}

impl Fence {
    pub fn blocks(&self, scope: ScopeId) -> bool {
        let raised = self.lock();
        raised.is_for_good || raised.scopes.contains_key(&scope)
    }

    fn raise(&self, scope: ScopeId) -> Erasure {
        *self.lock().scopes.entry(scope).or_default() += 1;
        Erasure { fence: self.clone(), scope }
    }

    fn lock(&self) -> MutexGuard<'_, Raised> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps the fence up for its scope until the thread drops it.
pub struct Erasure {
    fence: Fence,
    pub scope: ScopeId,
}

impl Drop for Erasure {
    fn drop(&mut self) {
        let raised = &mut self.fence.lock().scopes;
        match raised.get_mut(&self.scope) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(raised.remove(&self.scope)),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum LoginChange {
    Set(Option<ScopeId>),
    Release(ScopeId),
}

/// What fails stays queued, and each later [`work`](Self::work) tries it again.
pub struct Eraser {
    folder: Arc<Folder>,
    fence: Fence,
    /// The newest is last, and is tried first.
    unerased: Vec<ScopeId>,
    login_changes: VecDeque<LoginChange>,
    /// This run's login. It must end even if the note cannot be read, or another process has changed it.
    login: Option<ScopeId>,
}

impl Eraser {
    pub fn new(folder: Arc<Folder>) -> Self {
        Self { folder, fence: Fence::default(), unerased: Vec::new(), login_changes: VecDeque::new(), login: None }
    }

    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// An abandoned thread is not told of later erasures, so it must store nothing more. The next one gets a new fence.
    pub fn fence_off_thread(&mut self) {
        std::mem::take(&mut self.fence).lock().is_for_good = true;
    }

    pub fn erase(&mut self, scope: &[u8]) {
        self.queue_erasure(self.folder.keys.scope_id(scope));
    }

    pub fn set_login(&mut self, scope: Option<&[u8]>) {
        let scope = scope.map(|scope| self.folder.keys.scope_id(scope));
        if let Some(previous) = std::mem::replace(&mut self.login, scope).filter(|&previous| Some(previous) != scope) {
            self.queue_erasure(previous);
        }
        self.queue_login_change(LoginChange::Set(scope));
    }

    /// The note holds a digest, so a name can only be recognised.
    pub fn find_noted_login<N: AsRef<[u8]>>(&self, mut scopes: impl Iterator<Item = N>) -> Option<N> {
        let noted = self.folder.list(Shelf::Login).ok()?;
        let is_of_another_run = |name: &Digest| Some(ScopeId(*name)) != self.login;
        let noted = Vec::from_iter(noted.into_iter().filter(is_of_another_run));
        (!noted.is_empty())
            .then(|| scopes.find(|scope| noted.contains(&self.folder.keys.scope_id(scope.as_ref()).0)))?
    }

    pub fn release_login(&mut self, scope: &[u8]) {
        let scope = self.folder.keys.scope_id(scope);
        self.login.take_if(|login| *login == scope);
        self.queue_login_change(LoginChange::Release(scope));
    }

    /// Does what is queued. The erasures must go to the thread, behind the commands that they cancel.
    pub fn work(&mut self) -> (Vec<Erasure>, Result<()>) {
        let mut erasures = Vec::new();
        let erased = self.erase_queued(&mut erasures);
        let outcome = erased.and(self.change_logins(&mut erasures));
        if outcome.is_err_and(|problem| problem.forbids_changes()) {
            self.unerased.clear();
            self.login_changes.clear();
        }
        (erasures, outcome)
    }

    fn queue_erasure(&mut self, scope: ScopeId) {
        self.unerased.retain(|&queued| queued != scope);
        self.unerased.push(scope);
    }

    fn queue_login_change(&mut self, change: LoginChange) {
        if self.login_changes.back() != Some(&change) {
            self.login_changes.push_back(change);
        }
    }

    fn erase_queued(&mut self, erasures: &mut Vec<Erasure>) -> Result<()> {
        while let Some(&scope) = self.unerased.last() {
            self.erase_now(scope, erasures)?;
            self.unerased.pop();
        }
        Ok(())
    }

    /// The fence goes up first. The thread looks at it after getting a key, so a key that it uses is unlinked here.
    fn erase_now(&self, scope: ScopeId, erasures: &mut Vec<Erasure>) -> Result<()> {
        erasures.push(self.fence.raise(scope));
        self.folder.erase_scope(scope)
    }

    fn change_logins(&mut self, erasures: &mut Vec<Erasure>) -> Result<()> {
        while let Some(&change) = self.login_changes.front() {
            self.folder.check_not_foreign()?;
            match change {
                LoginChange::Set(scope) => self.replace_note(scope, erasures)?,
                LoginChange::Release(scope) => folder::remove(&self.folder.file(Shelf::Login, scope.0))?,
            }
            self.login_changes.pop_front();
        }
        Ok(())
    }

    /// The note is the name of an empty file, so that it can be made on a full disk.
    fn replace_note(&self, login: Option<ScopeId>, erasures: &mut Vec<Erasure>) -> Result<()> {
        let noted = self.folder.list(Shelf::Login)?;
        for &name in noted.iter().filter(|&&name| Some(ScopeId(name)) != login) {
            self.erase_now(ScopeId(name), erasures)?;
            folder::remove(&self.folder.file(Shelf::Login, name))?;
        }
        if let Some(login) = login.filter(|login| !noted.contains(&login.0)) {
            self.folder.claim()?;
            folder::private_file().create(true).open(self.folder.file(Shelf::Login, login.0))?;
        }
        Ok(())
    }
}
