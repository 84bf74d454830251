//! The inputs that change things under the calls: invalidations, accounts, pauses and restarts.

use http::{HeaderMap, HeaderName};

use super::accounts::{Account, Accounts};
use super::history::Reach;
use super::{SCOPES, SERVICES, Scene, Scope};
use crate::base_url::BoundHeaders;
use crate::engine::*;

impl Scene {
    pub(super) fn invalidate(&mut self) {
        let (prefix, scope) = (self.dice.pick(self.keys), self.dice.maybe(2, self.scopes));
        let choice = scope.map(|scope| self.choose(scope));
        self.command(Command::Invalidate { prefix: prefix.as_bytes(), scope: choice });
        self.history.forget(prefix, scope, Reach::Unflushed);
        self.carry_out();
    }

    /// By its name, or by its account.
    fn choose(&mut self, scope: Scope) -> ScopeChoice<'static> {
        let account = self.accounts.signed_in.get(scope).filter(|_| self.dice.one_in(2));
        account.map_or(ScopeChoice::Named(scope.as_bytes()), |account| ScopeChoice::Account(account.generation))
    }

    pub(super) fn pause(&mut self) {
        let (service, duration) = (self.dice.pick(&SERVICES), self.dice.millis(&[50, 1_500]));
        self.command(Command::Pause { service: Some(service.as_bytes()), duration });
        self.accounts.pause(self.now, service, duration);
        self.carry_out();
    }

    pub(super) fn new_token(&mut self) -> (u32, HeaderMap) {
        let token = self.history.next_moment() as u32;
        (token, HeaderMap::from_iter([(HeaderName::from_static("token"), token.into())]))
    }

    pub(super) fn change_account(&mut self) {
        let (scope, current) = (self.dice.pick(self.scopes), self.accounts.current);
        match self.dice.0.u32(..8) {
            0..3 => self.sign_in(scope, true),
            3..6 => self.sign_in(scope, false),
            choice => {
                let (scope, choice) =
                    if choice == 6 { (current, ScopeChoice::Inherited) } else { (scope, self.choose(scope)) };
                self.command(Command::EndScope(choice));
                self.end(scope, Reach::Lasting);
                if scope == current {
                    self.set_login(None);
                }
            }
        }
        self.carry_out();
    }

    fn sign_in(&mut self, scope: Scope, is_login: bool) {
        let ((token, headers), current) = (self.new_token(), self.accounts.current);
        let credentials = Some(Credentials { headers: BoundHeaders { bases: Vec::new(), headers }, can_refresh: true });
        let sign_in = if is_login { Engine::login } else { Engine::add_account };
        let generation = sign_in(&mut self.engine, self.now, scope.as_bytes(), credentials);
        if self.accounts.signed_in.contains_key(scope) {
            self.end(scope, Reach::Memory);
        }
        if is_login {
            if current != scope {
                self.end(current, Reach::Lasting);
            }
            self.set_login(Some(scope));
            self.accounts.current = scope;
        } else {
            self.accounts.last_login.take_if(|login| *login == scope);
        }
        self.accounts.generations.push(generation);
        self.accounts.signed_in.insert(scope, Account { generation, token, refresh: None, was_refused: false });
    }

    fn end(&mut self, scope: Scope, reach: Reach) {
        self.accounts.sign_out(scope);
        self.history.forget("", Some(scope), reach);
        self.ending.push(scope);
    }

    fn set_login(&mut self, scope: Option<Scope>) {
        let previous = std::mem::replace(&mut self.accounts.last_login, scope);
        previous.filter(|previous| Some(*previous) != scope).into_iter().for_each(|it| self.history.erase_stored(it));
    }

    pub(super) fn flush(&mut self) {
        self.disk.flush();
        self.history.flush();
    }

    pub(super) fn restart(&mut self) {
        let is_killed = self.dice.one_in(3);
        if !is_killed {
            self.close();
        }
        self.disk.reopen();
        self.history.restart(is_killed);
        self.engine = Engine::new(&self.config, self.dice.0.u64(..)).unwrap();
        let last_login = self.accounts.last_login;
        self.accounts = Accounts::new(&self.config);
        self.accounts.last_login = last_login;
        (self.jobs, self.calls, self.loads) = Default::default();
        if let Some(scope) = last_login.filter(|_| !self.dice.one_in(3)) {
            self.sign_in(scope, true);
            self.carry_out();
        }
    }

    pub(super) fn close(&mut self) {
        self.command(Command::Close);
        SCOPES.into_iter().chain([""]).for_each(|scope| self.end(scope, Reach::Memory));
        self.end_turn();
        while let Some(id) = self.pick_job(|_, _| true) {
            self.succeed(id);
        }
        self.check_is_empty();
        assert!(self.history.holds_nothing(), "a value was never forgotten");
        self.flush();
    }
}
