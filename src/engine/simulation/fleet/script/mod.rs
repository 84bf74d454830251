//! A model of the script, src/binding/share/lease.lua. `npm run test:interop` checks that both give the same replies.

mod quota;
mod seats;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use self::quota::{Log, Turn};
use self::seats::{Part, Round, Seats, Whole, Wish};
use crate::engine::admission::lease::message::{Amounts, Grant, MILLION, QuotaTerms, Reply, Request, Terms};

const LAPSE: f64 = 5_000.0;
const SOON: u64 = 25;
const MOST_LAPSED: usize = 100;

#[derive(Default)]
struct Record {
    number: u64,
    lapses_at: f64,
    is_active: bool,
    /// `None` once it has closed.
    terms: Option<Terms>,
    slots: Part,
    burst: Part,
    rate: Part,
    quotas: BTreeMap<Box<str>, u64>,
}

#[derive(Default)]
struct Sums {
    slots: Part,
    burst: Part,
    rate: Part,
    active: i64,
    quotas: BTreeMap<Box<str>, i64>,
    terms: BTreeMap<Terms, i64>,
}

/// What Redis has of one service. Moments are milliseconds.
#[derive(Default)]
pub struct Script {
    epoch: u64,
    at: f64,
    expires_at: f64,
    records: HashMap<usize, Record>,
    lapses: BTreeSet<(u64, usize)>,
    sums: Sums,
    limits: Amounts,
    tokens: Option<f64>,
    slot_seats: Seats,
    token_seats: Seats,
    logs: BTreeMap<Box<str>, Log>,
    paused_until: f64,
    resumes: u64,
}

impl Script {
    pub fn has_expired(&self, now: f64) -> bool {
        now >= self.expires_at
    }

    pub fn lifetime(&self) -> f64 {
        (self.expires_at - self.at).round()
    }

    pub fn run(&mut self, now: f64, id: usize, terms: &Terms, ask: &Request) -> Reply {
        let is_late = ask.expires > 0 && now > ask.expires as f64;
        if !is_late && self.has_expired(now) {
            *self = Self { epoch: now as u64, at: now, ..Self::default() };
        }
        if is_late || self.records.get(&id).is_some_and(|record| ask.number <= record.number) {
            return Reply::Ignored { now: now.ceil() as u64 };
        }
        let free_rate = self.limits.rate.saturating_sub(self.sums.rate.booked);
        self.fill_pool(free_rate as f64 * (now - self.at).max(0.0) / 1_000.0);
        self.at = now;
        self.drop_lapsed(now, id);
        Reply::Granted(self.grant(now, id, terms, ask))
    }

    fn count(&mut self, id: usize, record: &Record, sign: i64) {
        let sums = &mut self.sums;
        sums.slots.count(&record.slots, sign);
        sums.burst.count(&record.burst, sign);
        sums.rate.count(&record.rate, sign);
        sums.active += sign * i64::from(record.is_active);
        record
            .quotas
            .iter()
            .for_each(|(name, own)| *sums.quotas.entry(name.clone()).or_default() += sign * *own as i64);
        if let Some(terms) = &record.terms {
            *sums.terms.entry(terms.clone()).or_default() += sign;
            sums.terms.retain(|_, holders| *holders > 0);
        }
        // The bits of positive numbers are in the order of the numbers.
        let lapse = (record.lapses_at.to_bits(), id);
        _ = if sign > 0 { self.lapses.insert(lapse) } else { self.lapses.remove(&lapse) };
    }

    fn take_record(&mut self, id: usize) -> Record {
        let record = self.records.remove(&id).unwrap_or_default();
        self.count(id, &record, -1);
        record
    }

    fn fill_pool(&mut self, added: f64) {
        let room = self.limits.burst.saturating_sub(self.sums.burst.booked) * MILLION;
        self.tokens = self.tokens.map(|tokens| (tokens + added).min(room as f64));
    }

    fn drop_lapsed(&mut self, now: f64, id: usize) {
        let lapsed = self.lapses.iter().take_while(|(at, _)| f64::from_bits(*at) <= now).take(MOST_LAPSED);
        for other in Vec::from_iter(lapsed.map(|(_, other)| *other).filter(|other| *other != id)) {
            for (name, booked) in self.take_record(other).quotas {
                self.logs.get_mut(&name).unwrap().spend(now, booked);
            }
            self.slot_seats.leave(other);
            self.token_seats.leave(other);
        }
    }

    fn grant(&mut self, now: f64, id: usize, terms: &Terms, ask: &Request) -> Grant {
        let old = self.take_record(id);
        let all_terms = Vec::from_iter(self.sums.terms.keys().chain([terms]));
        let processes = self.sums.terms.values().sum::<i64>() as u32 + 1;
        let disputed = all_terms.iter().any(|other| *other != terms);
        let (limits, quota_terms) = lowest(&all_terms);
        let rivals = self.sums.active as u32;
        let is_forgotten = ask.epoch > 0 && ask.epoch != self.epoch;
        let equal_share_of = (ask.careful || is_forgotten).then_some(ask.processes);

        let yields = ask.reserve.leaves > 0;
        let mut round = Round { now, id, equal_share_of, yields, retry: 1_000, is_crowded: false };
        let pool = self.tokens.unwrap_or(if ask.held.burst > 0 { 0.0 } else { (limits.burst * MILLION) as f64 });
        let kept = |limit: u64| if rivals > 0 { ask.reserve.leaves.min(limit - 1) } else { 0 };
        let room = limits.burst.saturating_sub(self.sums.burst.booked + ask.held.burst);
        let lacks_reserve = pool < (kept(limits.burst).min(room) * MILLION) as f64;
        let has_click = ask.reserve.click && ask.want.slots > 0;

        let whole = Whole { limit: limits.slots, kept: kept(limits.slots), others: self.sums.slots };
        let seat = self.slot_seats.take(&mut round, whole, &old.slots, ask.want.slots > 0, ask.owed.slots);
        let may_draw = has_click && ask.reserve.yielding + whole.others.yielding > 0;
        let for_click = may_draw.then_some(ask.reserve.yielding + 1);
        let wish = Wish { want: ask.want.slots, held: ask.held.slots, least_booked: ask.running, for_click };
        let mut slots = round.divide(whole, seat, wish);
        slots.yielding = slots.yielding.max(ask.reserve.yielding);

        let whole = Whole { limit: limits.burst, kept: kept(limits.burst), others: self.sums.burst };
        let can_start = slots.granted + ask.running > 0;
        let seat =
            self.token_seats.take(&mut round, whole, &old.burst, ask.want.burst > 0 && can_start, ask.owed.burst);
        let may_draw =
            has_click && can_start && old.burst.yielding + whole.others.yielding > 0 && pool >= MILLION as f64;
        let for_click = may_draw.then_some(ask.held.burst + 1);
        let burst =
            round.divide(whole, seat, Wish { want: ask.want.burst, held: ask.held.burst, least_booked: 0, for_click });

        let whole =
            Whole { limit: limits.rate, kept: if lacks_reserve { limits.rate / 2 } else { 0 }, others: self.sums.rate };
        let rate = round.divide(
            whole,
            seat,
            Wish { want: ask.want.rate, held: ask.held.rate, least_booked: 0, for_click: None },
        );
        let share = Amounts { slots: slots.granted, burst: burst.granted, rate: rate.granted };

        let pool = pool + ask.tokens.min(old.burst.booked.saturating_sub(ask.held.burst) * MILLION) as f64;
        let spare = (pool as u64).saturating_sub(kept(limits.burst) * MILLION);
        let tokens = spare.min(share.burst.saturating_sub(ask.held.burst) * MILLION);
        (self.limits, self.tokens) = (limits, Some(pool - tokens as f64));

        let mut lifetime = (limits.burst * MILLION) as f64 / limits.rate as f64 * 1_000.0;
        let (mut quotas, mut booked_quotas) = (BTreeMap::new(), BTreeMap::new());
        quota_terms.keys().for_each(|name| _ = self.logs.entry(name.clone()).or_default());
        self.logs.retain(|name, log| {
            let others = self.sums.quotas.get(name).map_or(0, |sum| *sum as u64);
            let (terms, mine) = (quota_terms.get(name).copied(), ask.quotas.get(name).filter(|_| !is_forgotten));
            let (booked, grant) = log.settle(&mut round, Turn { terms, mine, after: old.number, others, rivals });
            quotas.extend(grant.map(|grant| (name.clone(), grant)));
            booked_quotas.extend((booked > 0).then(|| (name.clone(), booked)));
            let is_in_use = others + booked + log.used() > 0;
            lifetime = if is_in_use { lifetime.max(log.lifetime()) } else { lifetime };
            is_in_use || terms.is_some()
        });

        if ask.resume {
            (self.paused_until, self.resumes) = (0.0, self.resumes + 1);
        }
        self.paused_until = self.paused_until.max(now + ask.pause as f64);
        let pause = (self.paused_until - now).ceil();
        self.expires_at = now + lifetime.max(pause).ceil().min(1e11) + LAPSE;

        let (number, is_active, terms) = (ask.number, ask.want.slots > 0, (!ask.closing).then(|| terms.clone()));
        let lapses_at = now + LAPSE;
        let record = Record { number, lapses_at, is_active, terms, slots, burst, rate, quotas: booked_quotas };
        self.count(id, &record, 1);
        self.records.insert(id, record);
        self.fill_pool(0.0);
        Grant {
            number,
            now: now.ceil() as u64,
            epoch: self.epoch,
            retry: round.retry as u32,
            processes,
            rivals,
            crowded: round.is_crowded,
            disputed,
            limits,
            share,
            tokens,
            quotas,
            pause: pause as u64,
            resumes: self.resumes,
        }
    }
}

fn lowest(all: &[&Terms]) -> (Amounts, BTreeMap<Box<str>, QuotaTerms>) {
    let order = |quota: &QuotaTerms| (quota.limit as f64 / quota.per as f64, quota.limit);
    let mut quotas = BTreeMap::new();
    for (name, quota) in all.iter().flat_map(|terms| &terms.quotas) {
        let lowest = quotas.entry(name.as_str().into()).or_insert(*quota);
        *lowest = if order(quota) < order(lowest) { *quota } else { *lowest };
    }
    (all.iter().fold(Amounts::MOST, |limits, terms| limits.lower(terms.limits)), quotas)
}
