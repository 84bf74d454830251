//! Limits that many processes keep to together, through a script in Redis.
//!
//! A block of tokens that is spent later than it was granted can meet the next block, and pass the limit. So a process
//! leases a part of the limit itself: some slots, some of the bucket's size and some of its rate. The parts never add
//! up to more than the whole, so neither do the starts, however slow Redis is. A quota is leased in [`portion`]s.
//!
//! Redis books a part from when it grants it until the process says that it has let go, or has been silent for too
//! long. The process uses it only from the reply on, and stops well before that. So a reply that is lost or late
//! wastes a little, and breaks nothing.
//!
//! A [`Lease`] lives in its service's budget and a [`Portion`] in its quota, where each start asks them. This file
//! takes requests out of them and answers in.

mod bell;
mod clicks;
mod fleet;
mod holding;
mod link;
pub mod message;
mod pauses;
mod portion;
mod renewal;
mod usage;

use std::collections::BTreeSet;

use foldhash::HashMap;

use self::bell::Rung;
pub use self::fleet::Notice;
use self::fleet::Problem;
use self::holding::Load;
use self::message::{Amounts, Answer, Ask, Grant, Reply, Terms};
use self::pauses::{PauseNews, Pauses};
pub use self::portion::Portion;
pub use self::renewal::{Lease, LeaseStats};
use super::Admission;
use super::budget::Budget;
use super::quota::Quota;
use crate::engine::config::QuotaLimit;
use crate::engine::table::ServiceId;
use crate::engine::time::{Span, Time};

/// Which leases need looking at, and when.
#[derive(Default)]
pub struct Leases {
    rung: Rung,
    /// Those that are not idle.
    dues: HashMap<ServiceId, Time>,
    by_due: BTreeSet<(Time, ServiceId)>,
    /// By the number of the request.
    pending: HashMap<u64, ServiceId>,
    last_number: u64,
}

impl Leases {
    pub fn lease(&self, service: ServiceId) -> Lease {
        Lease::new(self.rung.bell(service))
    }

    pub fn ring(&self, service: ServiceId) {
        self.rung.bell(service).ring();
    }

    /// Gives 1 if the lease has woken, and -1 if it has gone idle.
    fn set_due(&mut self, service: ServiceId, due: Time) -> isize {
        let is_awake = due != Time::NEVER;
        let old = if is_awake { self.dues.insert(service, due) } else { self.dues.remove(&service) };
        old.inspect(|old| _ = self.by_due.remove(&(*old, service)));
        self.by_due.extend(is_awake.then_some((due, service)));
        isize::from(is_awake) - isize::from(old.is_some())
    }
}

/// What an answer, or the lack of one, means for the rest of the engine.
pub struct News {
    pub service: ServiceId,
    pub processes: u64,
    pub notices: Vec<Notice>,
    pub pause: PauseNews,
    /// Another process has a quota that this one lacked, so queued flights must take their places again.
    pub has_new_quota: bool,
}

impl Admission {
    #[inline]
    pub fn has_rung_leases(&self) -> bool {
        self.services.leases().is_some_and(|leases| !leases.rung.is_empty())
    }

    #[inline]
    pub fn next_lease_due(&self) -> Time {
        self.services.leases().and_then(|leases| leases.by_due.first()).map_or(Time::NEVER, |(due, _)| *due)
    }

    /// The next request that should go now.
    pub fn next_ask(&mut self, now: Time, is_closed: bool) -> Option<Ask> {
        while let Some(service) = self.services.leases()?.rung.pop() {
            if !self.services.has(service) {
                continue;
            }
            self.lease_quotas(now, service);
            let (load, is_unsettled) = (self.load(service), self.portions(service).any(|it| it.is_unsettled(now)));
            let is_due = if is_closed {
                self.lease(service).must_leave(now, load, is_unsettled)
            } else {
                self.due(now, service) <= now
            };
            let ask = is_due.then(|| self.ask(now, service, load, is_closed));
            let due = if is_closed {
                Time::NEVER
            } else {
                self.due(now, service).min(self.lease(service).link().gives_up_at())
            };
            let change = self.services.leases_mut().set_due(service, due);
            self.services.count_users(service, change);
            if ask.is_some() {
                return ask;
            }
        }
        None
    }

    /// Rings the leases that are due, and gives the news of those that have waited too long for Redis.
    pub fn wake_leases(&mut self, now: Time) -> Vec<News> {
        let dues = self.services.leases().into_iter().flat_map(|leases| &leases.by_due);
        let mut news = Vec::new();
        for (_, service) in Vec::from_iter(dues.take_while(|(due, _)| *due <= now).copied()) {
            self.lease(service).bell().ring();
            if self.lease(service).link().is_overdue(now) {
                news.push(self.fall_back(now, service, Problem::Silent, None));
            }
        }
        news
    }

    /// An answer that comes too late changes nothing.
    pub fn take_answer(&mut self, now: Time, number: u64, answer: Answer) -> Option<News> {
        self.services.leases()?;
        let service = self.services.leases_mut().pending.remove(&number)?;
        self.lease(service).bell().ring();
        let link = self.lease(service).link();
        match answer {
            Answer::Reply(reply) => match *reply {
                Reply::Granted(grant) if grant.number == number => return Some(self.accept(now, service, &grant)),
                Reply::Granted(_) => return Some(self.fall_back(now, service, Problem::BadReply, None)),
                Reply::Ignored { now: there } => {
                    link.note_reply(now, there);
                    link.repeat(false);
                }
            },
            Answer::UnknownScript if !link.needs_script() => link.repeat(true),
            Answer::UnknownScript | Answer::Nonsense => {
                return Some(self.fall_back(now, service, Problem::BadReply, None));
            }
            Answer::Failed(message) => return Some(self.fall_back(now, service, Problem::Failed, Some(message))),
        }
        None
    }

    /// What the others are to be told of the service's pauses, if it is shared.
    pub fn shared_pauses(&mut self, service: ServiceId) -> Option<&mut Pauses> {
        self.budgets[self.services[service].budget].lease_mut().map(Lease::pauses)
    }

    /// Ends the pauses that this process's host put on the others. Gives how long each service's other pauses last.
    pub fn end_shared_holds(&mut self, now: Time) -> Vec<(ServiceId, Span)> {
        self.shared_services().into_iter().map(|id| (id, self.lease(id).pauses().end_hold(now))).collect()
    }

    pub fn ring_leases(&mut self) {
        self.shared_services().into_iter().for_each(|service| self.lease(service).bell().ring());
    }

    fn shared_services(&self) -> Vec<ServiceId> {
        let all = self.services.leases().into_iter().flat_map(|_| self.services.iter());
        all.filter(|(_, service)| self.budgets[service.budget].lease().is_some()).map(|(id, _)| id).collect()
    }

    fn lease(&mut self, service: ServiceId) -> &mut Lease {
        self.budgets[self.services[service].budget].lease_mut().expect("only a shared service has a bell")
    }

    fn load(&self, service: ServiceId) -> Load {
        let budget = &self.budgets[self.services[service].budget];
        let [running, queued, reserve] =
            [budget.running(), budget.queued(), self.services[service].config.reserve].map(|count| count as u64);
        Load { running, queued, reserve: reserve.min(Amounts::MOST.slots), paused_until: budget.paused_until() }
    }

    fn own_limits(&self, service: ServiceId) -> Amounts {
        Amounts::of(self.budgets[self.services[service].budget].limits())
    }

    fn portions(&self, service: ServiceId) -> impl Iterator<Item = &Portion> {
        self.services[service].quotas.iter().filter_map(|id| self.budgets[*id].quota()?.portion())
    }

    fn due(&mut self, now: Time, service: ServiceId) -> Time {
        let is_unsettled = self.portions(service).any(|portion| portion.is_unsettled(now));
        let (load, has_outgrown) = (self.load(service), self.portions(service).any(Portion::has_outgrown));
        self.lease(service).due(now, load, is_unsettled, has_outgrown)
    }

    /// Changes each quota of the service. The calls that wait for them or for the lease are weighed again.
    fn change_quotas(&mut self, service: ServiceId, mut change: impl FnMut(&mut Quota)) {
        self.lines.note_change(self.services[service].budget);
        for &id in &self.services[service].quotas {
            self.budgets[id].quota_mut().into_iter().for_each(&mut change);
            self.lines.note_change(id);
        }
    }

    /// Gives a portion to each declared quota that has none yet.
    fn lease_quotas(&mut self, now: Time, service: ServiceId) {
        let config = self.services[service].config.clone();
        let is_new = |quota: &Quota| quota.portion().is_none() && config.quotas.contains_key(&*quota.name);
        if self.services[service].quotas.iter().filter_map(|id| self.budgets[*id].quota()).any(is_new) {
            let (bell, stats) = (self.lease(service).bell().clone(), self.lease(service).stats());
            self.change_quotas(service, |quota| {
                if is_new(quota) {
                    quota.lease(|limit, own| Portion::new(limit, own, bell.clone()));
                }
                if stats.outage {
                    quota.ration(now, stats.processes);
                }
            });
        }
    }

    fn ask(&mut self, now: Time, service: ServiceId, load: Load, is_closing: bool) -> Ask {
        let superseded = self.lease(service).link().pending();
        let leases = self.services.leases_mut();
        leases.last_number += 1;
        let number = leases.last_number;
        superseded.inspect(|number| _ = leases.pending.remove(number));
        leases.pending.extend((!is_closing).then_some((number, service)));

        let refusal = self.portions(service).filter_map(Portion::refusal).max();
        let lease = self.lease(service);
        let (has_lapsed, needs_script) = (lease.has_lapsed(now), lease.link().needs_script());
        let (mut request, occasion) = lease.request(now, number, load, refusal, is_closing);
        self.change_quotas(service, |quota| {
            let name = quota.name.clone();
            let Some((portion, _)) = quota.portion_mut() else { return };
            if has_lapsed {
                portion.lapse();
            }
            request.quotas.insert(name, portion.request(now, occasion));
        });
        let quotas = self.services[service].config.quotas.iter().map(|(name, limit)| (name.clone(), (*limit).into()));
        let terms = Terms { limits: self.own_limits(service), quotas: quotas.collect() };
        Ask { service: self.services[service].name.clone().unwrap_or_default(), terms, request, needs_script }
    }

    fn accept(&mut self, now: Time, service: ServiceId, grant: &Grant) -> News {
        let has_new_quota = self.adopt_quotas(service, grant);
        let (bell, is_forgotten) = (self.lease(service).bell().clone(), self.lease(service).is_forgotten_by(grant));
        let config = self.services[service].config.clone();
        self.change_quotas(service, |quota| match grant.quotas.get(&quota.name) {
            Some(granted) => {
                quota.lease(|limit, own| Portion::new(limit, own, bell.clone()));
                let Some((portion, own)) = quota.portion_mut() else { return };
                portion.accept(now, *granted);
                if is_forgotten {
                    portion.tell_again(own);
                }
            }
            // It was declared after the request had left.
            None if config.quotas.contains_key(&*quota.name) => {}
            None => quota.end_lease(),
        });
        let budget = self.services[service].budget;
        let paused_until = self.budgets[budget].paused_until_if_awake();
        let (notices, pause) = self.lease(service).accept(now, grant, paused_until);
        if pause.is_lifted {
            self.budgets[budget].set_pause(Time::ZERO);
        }
        News { service, processes: self.lease(service).stats().processes, notices, pause, has_new_quota }
    }

    /// A quota that only others have is the lower limit too. It has no limit of its own here.
    fn adopt_quotas(&mut self, service: ServiceId, grant: &Grant) -> bool {
        let before = self.services[service].quotas.len();
        for (name, granted) in &grant.quotas {
            let quotas = self.services[service].quotas.iter();
            if !quotas.filter_map(|id| self.budgets[*id].quota()).any(|quota| quota.name == *name) {
                let per = QuotaLimit::from(granted.terms).per;
                let quota = Quota::new(name, QuotaLimit { limit: u64::MAX, per });
                self.services.add_quota(service, self.budgets.insert(Budget::for_quota(quota)));
            }
        }
        self.services[service].quotas.len() > before
    }

    fn fall_back(&mut self, now: Time, service: ServiceId, problem: Problem, message: Option<String>) -> News {
        let (own, pending) = (self.own_limits(service), self.lease(service).link().pending());
        pending.inspect(|number| _ = self.services.leases_mut().pending.remove(number));
        let notices = Vec::from_iter(self.lease(service).fail(now, own, problem, message));
        let processes = self.lease(service).stats().processes;
        self.change_quotas(service, |quota| quota.ration(now, processes));
        News { service, processes, notices, pause: PauseNews::default(), has_new_quota: false }
    }
}
