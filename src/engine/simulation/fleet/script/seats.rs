//! How the model divides slots and the bucket.

use std::collections::HashMap;

use super::SOON;

const TURN: f64 = 200.0;

/// What one process has of one limit, or the sum for several.
#[derive(Clone, Copy, Default)]
pub struct Part {
    pub granted: u64,
    pub booked: u64,
    modest: u64,
    greedy: u64,
    short: u64,
    seated: u64,
    /// What is booked for calls that yield, and the seats that are taken for them.
    pub yielding: u64,
    yielders: u64,
    seated_since: Option<f64>,
}

impl Part {
    pub fn count(&mut self, part: &Self, sign: i64) {
        let add = |sum: &mut u64, own: u64| *sum = sum.strict_add_signed(sign * own as i64);
        add(&mut self.booked, part.booked);
        add(&mut self.modest, part.modest);
        add(&mut self.greedy, part.greedy);
        add(&mut self.short, part.short);
        add(&mut self.seated, part.seated);
        add(&mut self.yielding, part.yielding);
        add(&mut self.yielders, part.yielders);
    }
}

/// One limit, as the process that asks finds it.
#[derive(Clone, Copy)]
pub struct Whole {
    pub limit: u64,
    /// What it must leave for clicks.
    pub kept: u64,
    pub others: Part,
}

/// What it says of its own part.
pub struct Wish {
    pub want: u64,
    pub held: u64,
    pub least_booked: u64,
    pub for_click: Option<u64>,
}

/// One command under way.
pub struct Round {
    pub now: f64,
    pub id: usize,
    pub equal_share_of: Option<u64>,
    pub yields: bool,
    pub retry: u64,
    pub is_crowded: bool,
}

/// Those who wait for one.
#[derive(Default)]
pub struct Seats {
    /// In order.
    tickets: Vec<u64>,
    holders: HashMap<usize, u64>,
    issued: u64,
}

impl Seats {
    pub fn leave(&mut self, id: usize) {
        self.holders.remove(&id).inspect(|own| self.tickets.retain(|ticket| ticket != own));
    }

    /// Gives since when the process is seated, if it is.
    pub fn take(
        &mut self,
        round: &mut Round,
        Whole { limit, kept, others }: Whole,
        old: &Part,
        is_wanted: bool,
        is_owed: bool,
    ) -> Option<f64> {
        let open = limit.saturating_sub(others.seated.max(kept + others.yielders)) as usize;
        let kept = old.seated_since.filter(|since| self.tickets.len() < open || is_owed || round.now < since + TURN);
        let seat = if is_wanted { kept.or_else(|| self.wait(round, limit, open)) } else { None };
        if seat.is_some() || !is_wanted {
            self.leave(round.id);
        }
        round.is_crowded |= !self.tickets.is_empty();
        seat
    }

    fn wait(&mut self, round: &mut Round, limit: u64, open: usize) -> Option<f64> {
        let own = *self.holders.entry(round.id).or_insert_with(|| {
            self.issued += 1;
            self.tickets.push(self.issued);
            self.issued
        });
        let place = self.tickets.partition_point(|ticket| *ticket < own);
        if place >= open {
            round.retry = round.retry.min(SOON + SOON * place as u64 / limit);
        }
        (place < open).then_some(round.now)
    }
}

impl Round {
    pub fn divide(&mut self, Whole { limit, kept, others }: Whole, seat: Option<f64>, wish: Wish) -> Part {
        let Wish { want, held, least_booked, for_click } = wish;
        let (unbooked, limit) = (limit.saturating_sub(others.booked), limit - kept);
        let mut part = Part { seated: seat.is_some().into(), seated_since: seat, ..Part::default() };
        if seat.is_some() {
            let free = unbooked.min(limit.saturating_sub(others.yielding));
            let beside_modest = (limit as f64 - others.modest as f64) / (others.greedy + 1) as f64;
            let level = beside_modest.max(limit as f64 / (others.seated + 1) as f64);
            let level = self.equal_share_of.map_or(level, |processes| level.min((limit / processes) as f64));
            let due = want.min((level as u64).max(1));
            let rounded_up = if others.short == 0 { want.min(level.ceil() as u64) } else { 0 };
            let has_room = others.short + others.greedy == 0 && self.equal_share_of.is_none();
            let room = if has_room { (limit / (others.seated + 2)).min(free / 2) } else { 0 };
            part.granted = due.max(rounded_up).max(room).min(free);
            (part.modest, part.greedy) = if (want as f64) < level { (want, 0) } else { (0, 1) };
            part.short = (part.granted < due).into();
        }
        part.granted = part.granted.max(for_click.filter(|it| *it <= unbooked).unwrap_or(0));
        if part.short > 0 || (part.granted < held && (others.short > 0 || self.is_crowded)) {
            self.retry = SOON;
        }
        let booked = part.granted.max(held).max(least_booked);
        let (yielding, yielders) = if self.yields { (booked, part.seated) } else { (0, 0) };
        Part { booked, yielding, yielders, ..part }
    }
}
