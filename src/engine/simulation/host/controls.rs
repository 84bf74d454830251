//! The inputs that change the rules under the calls: invalidations, pauses, limits and accounts.

use http::{HeaderMap, HeaderName};

use super::Host;
use crate::base_url::BoundHeaders;
use crate::engine::simulation::draw::{KEYS, SCOPES, SERVICES};
use crate::engine::simulation::limits::Limit;
use crate::engine::simulation::model::{Account, number};
use crate::engine::{Command, Credentials, LaneId, Outcome, Reason, ScopeChoice, Span};

impl Host {
    pub(super) fn invalidate(&mut self) {
        let (prefix, scope) = (self.dice.pick(&KEYS).as_bytes(), self.dice.maybe(3, &SCOPES).map(str::as_bytes));
        self.command(Command::Invalidate { prefix, scope: scope.map(ScopeChoice::Named) });
        self.model.invalidate(prefix, scope.map(|name| number(&SCOPES, Some(name))));
        self.carry_out();
    }

    fn services_named(name: Option<&[u8]>) -> impl Iterator<Item = usize> {
        (1..=SERVICES.len()).filter(move |service| name.is_none() || *service == number(&SERVICES, name))
    }

    pub(super) fn pause(&mut self) {
        let name = self.dice.maybe(2, &SERVICES).map(str::as_bytes);
        let duration = if self.dice.one_in(30) { Span::FOREVER } else { self.dice.millis(&[0, 20, 300, 3_000]) };
        self.command(Command::Pause { service: name, duration });
        Self::services_named(name).for_each(|service| self.model.pause(Limit::Service(service), duration));
        self.carry_out();
    }

    pub(super) fn resume(&mut self) {
        let name = self.dice.maybe(2, &SERVICES).map(str::as_bytes);
        self.resume_services(name);
    }

    pub(super) fn resume_services(&mut self, name: Option<&[u8]>) {
        self.command(Command::Resume { service: name });
        Self::services_named(name).for_each(|service| self.model.ledger.resume(service));
        self.carry_out();
    }

    pub(super) fn configure(&mut self) {
        let (now, patch) = (self.model.now, self.dice.patch());
        let has_new_limit = if let Some(name) = self.dice.maybe(2, &SERVICES).map(str::as_bytes) {
            let service = number(&SERVICES, Some(name));
            let patch = self.dice.service_patch(&self.model.ledger.services[service].config);
            self.command(Command::ConfigureService(name, patch.clone()));
            self.model.ledger.configure_service(now, service, &patch)
        } else if self.dice.one_in(5) {
            self.command(Command::ConfigureTotal(patch));
            self.model.ledger.configure_total(now, patch)
        } else {
            let lane = self.dice.0.usize(..self.model.ledger.lanes.len());
            self.command(Command::ConfigureLane(LaneId(lane as u32), patch));
            self.model.ledger.lanes[lane].configure(now, patch);
            false
        };
        if has_new_limit {
            self.model.update_needs();
        }
    }

    fn new_token(&mut self) -> (u32, HeaderMap) {
        self.serial += 1;
        (self.serial, HeaderMap::from_iter([(HeaderName::from_static("token"), self.serial.into())]))
    }

    pub(super) fn change_account(&mut self) {
        let (now, name) = (self.model.now, self.dice.pick(&SCOPES).as_bytes());
        let scope = number(&SCOPES, Some(name));
        if self.dice.one_in(4) {
            self.command(Command::EndScope(ScopeChoice::Named(name)));
            self.model.end_generation(scope);
        } else if self.dice.one_in(5) {
            self.command(Command::EndScope(ScopeChoice::Inherited));
            self.model.end_generation(self.model.account.scope);
        } else {
            let ((token, headers), has_credentials) = (self.new_token(), !self.dice.one_in(8));
            let can_refresh = has_credentials && !self.dice.one_in(5);
            let credentials = Credentials { headers: BoundHeaders { bases: Vec::new(), headers }, can_refresh };
            let login = self.engine.login(now, name, has_credentials.then_some(credentials));
            self.logins.push(login);
            self.model.end_generation(self.model.account.scope);
            let token = has_credentials.then_some(token);
            self.model.account = Account { login: Some(login), scope, token, can_refresh, ..Account::default() };
        }
        self.carry_out();
    }

    /// The host replaces the credentials or asks for a refresh, perhaps for a login that has ended.
    pub(super) fn renew_credentials(&mut self) {
        let Some(login) = self.dice.maybe(1, &self.logins[self.logins.len().saturating_sub(2)..]) else { return };
        if self.model.account.login != Some(login) {
            let (_, headers) = self.new_token();
            self.command(Command::UpdateCredentials(login, headers));
            assert_eq!(self.engine.join_refresh(self.model.now, login, None), Outcome::Refused(Reason::StaleAccount));
        } else if !self.model.account.can_refresh || self.dice.one_in(2) {
            self.update_credentials();
        } else if let Outcome::Joined { call, flight } = self.engine.join_refresh(self.model.now, login, None) {
            self.model.add_call(call, flight);
        }
        self.carry_out();
    }

    pub(super) fn update_credentials(&mut self) {
        let (token, headers) = self.new_token();
        self.command(Command::UpdateCredentials(self.model.account.login.unwrap(), headers));
        self.model.account.token = self.model.account.token.and(Some(token));
    }
}
