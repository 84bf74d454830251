//! Whose data it is.
//!
//! Ending a scope removes every flight and record that it has, there and then. So nothing later needs to compare
//! generations, except a call that was tied to one beforehand.

mod account;

use foldhash::HashMap;

use self::account::Account;
pub use self::account::{Credentials, Generation};
use super::stored::ScopeName;
use super::table::{FlightId, Names, Position, Roster, ScopeId, Table};

#[derive(Clone, Copy, Debug)]
pub enum ScopeChoice<'a> {
    /// The outer flight's, or else the signed-in account's.
    Inherited,
    Named(&'a [u8]),
    Account(Generation),
}

#[derive(Default)]
struct Scope {
    name: ScopeName,
    flights: Roster<FlightId>,
    account: Option<Box<Account>>,
    endings: u32,
}

pub struct Scopes {
    table: Table<ScopeId, Scope>,
    names: Names<ScopeId>,
    anonymous: ScopeId,
    /// Of calls that name none.
    current: ScopeId,
    accounts: HashMap<Generation, ScopeId>,
    sign_ins: u32,
}

impl Default for Scopes {
    fn default() -> Self {
        let mut table = Table::default();
        let anonymous = table.insert(Scope::default());
        Self {
            table,
            names: Names::default(),
            anonymous,
            current: anonymous,
            accounts: HashMap::default(),
            sign_ins: 0,
        }
    }
}

impl Scopes {
    pub fn all(&self) -> Vec<ScopeId> {
        self.table.ids()
    }

    /// `None` for a name that is not in use, and for a generation that has ended.
    #[inline]
    pub fn find(&self, choice: ScopeChoice) -> Option<ScopeId> {
        match choice {
            ScopeChoice::Inherited => Some(self.current),
            ScopeChoice::Named(name) => self.names.get(name),
            ScopeChoice::Account(generation) => self.accounts.get(&generation).copied(),
        }
    }

    pub fn current(&self) -> ScopeId {
        self.current
    }

    pub fn name(&self, scope: ScopeId) -> ScopeName {
        self.table[scope].name.clone()
    }

    /// Of the scopes in use that are not signed in.
    pub fn plain_names(&self) -> impl Iterator<Item = ScopeName> {
        self.table.iter().filter(|(_, scope)| scope.account.is_none()).map(|(_, scope)| scope.name.clone())
    }

    /// `None` only for a generation that has ended.
    pub fn name_of(&self, choice: ScopeChoice) -> Option<ScopeName> {
        if let ScopeChoice::Named(name) = choice { Some(name.into()) } else { Some(self.name(self.find(choice)?)) }
    }

    /// Makes the scope if it is new. Idle scopes may be forgotten for it, unless they have entries.
    pub fn named(&mut self, name: &[u8], has_entries: impl Fn(ScopeId) -> bool) -> ScopeId {
        self.names.get(name).or(name.is_empty().then_some(self.anonymous)).unwrap_or_else(|| {
            let id = self.table.insert(Scope { name: name.into(), ..Scope::default() });
            let is_busy = |scope: &Scope| scope.account.is_some() || !scope.flights.is_empty();
            let forgotten = self.names.add(name, id, |id| is_busy(&self.table[id]) || has_entries(id));
            forgotten.into_iter().for_each(|id| drop(self.table.remove(id)));
            id
        })
    }

    pub fn account(&self, scope: ScopeId) -> Option<&Account> {
        self.table[scope].account.as_deref()
    }

    pub fn account_mut(&mut self, scope: ScopeId) -> Option<&mut Account> {
        self.table[scope].account.as_deref_mut()
    }

    /// With `is_current`, calls that name no scope are in this one from now on.
    pub fn sign_in(&mut self, scope: ScopeId, credentials: Option<Credentials>, is_current: bool) -> Generation {
        self.sign_ins = self.sign_ins.wrapping_add(1);
        self.table[scope].account = Some(Box::new(Account::new(Generation(self.sign_ins), credentials)));
        self.accounts.insert(Generation(self.sign_ins), scope);
        self.current = if is_current { scope } else { self.current };
        Generation(self.sign_ins)
    }

    /// Signs its account out, and gives the flights that must end with it.
    pub fn end(&mut self, scope: ScopeId) -> Vec<FlightId> {
        if self.current == scope {
            self.current = self.anonymous;
        }
        self.table[scope].account.take().inspect(|account| _ = self.accounts.remove(&account.generation()));
        self.table[scope].endings = self.table[scope].endings.wrapping_add(1);
        self.table[scope].flights.iter().collect()
    }

    /// How often it has ended.
    pub fn endings(&self, scope: ScopeId) -> u32 {
        self.table[scope].endings
    }

    pub fn add_flight(&mut self, scope: ScopeId, flight: FlightId) -> Position {
        self.table[scope].flights.add(flight)
    }

    pub fn remove_flight(&mut self, scope: ScopeId, position: Position) {
        self.table[scope].flights.remove(position);
    }

    #[cfg(test)]
    pub fn is_idle(&self) -> bool {
        self.table.iter().all(|(_, scope)| scope.flights.is_empty())
    }
}
