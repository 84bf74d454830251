//! Who is signed in and with what, and whose limits each start is paid from.

use std::collections::BTreeMap;

use super::{PER_ACCOUNT, Scope};
use crate::engine::config::Config;
use crate::engine::simulation::budget::Budget;
use crate::engine::{FlightId, Generation, Span, Time};

pub struct Account {
    pub generation: Generation,
    pub token: u32,
    pub refresh: Option<FlightId>,
    /// Whether a server has turned it down since its last refresh began.
    pub was_refused: bool,
}

/// A service, and the account whose own set of its limits this is.
pub type Payer = (&'static str, Option<Scope>);

#[derive(Default)]
pub struct Accounts {
    pub signed_in: BTreeMap<Scope, Account>,
    /// Of calls that name none.
    pub current: Scope,
    /// The last that `login` named, in any run.
    pub last_login: Option<Scope>,
    /// Those of this run, ended or not.
    pub generations: Vec<Generation>,
    budgets: BTreeMap<Payer, Budget>,
}

impl Accounts {
    pub fn new(config: &Config) -> Self {
        let mut accounts = Self::default();
        for (service, (_, config)) in super::SERVICES.into_iter().zip(&config.services) {
            let owners = super::SCOPES.map(Some).into_iter().chain([None]);
            accounts.budgets.extend(owners.map(|owner| ((service, owner), Budget::new(config.limits))));
        }
        accounts
    }

    pub fn scope_of(&self, generation: Generation) -> Option<Scope> {
        self.signed_in.iter().find(|(_, account)| account.generation == generation).map(|(scope, _)| *scope)
    }

    pub fn account(&mut self, scope: Scope) -> &mut Account {
        self.signed_in.get_mut(scope).expect("work for an account that has ended")
    }

    pub fn sign_out(&mut self, scope: Scope) {
        self.signed_in.remove(scope);
        self.current = if self.current == scope { "" } else { self.current };
    }

    pub fn payer(&self, service: &'static str, scope: Scope) -> Payer {
        (service, (service == PER_ACCOUNT && self.signed_in.contains_key(scope)).then_some(scope))
    }

    pub fn budget(&mut self, payer: Payer) -> &mut Budget {
        self.budgets.get_mut(&payer).unwrap()
    }

    pub fn could_start(&self, now: Time, payer: Payer) -> bool {
        self.budgets[&payer].admits(now, true, 0)
    }

    /// The host's own pause is for every account.
    pub fn pause(&mut self, now: Time, service: &str, duration: Span) {
        self.budgets.iter_mut().filter(|(payer, _)| payer.0 == service).for_each(|(_, it)| it.pause(now, duration));
    }
}
