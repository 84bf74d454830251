//! What a seed decides. Names are few and limits small, so that calls meet each other and every bound is reached.

use crate::engine::config::{
    Bounds, BreakerConfig, Config, Limits, LimitsPatch, QuotaLimit, ServiceConfig, ServicePatch,
};
use crate::engine::{Address, Allowance, Head, Submission, Verdict, Work};
use crate::engine::{Batch, Cause, FlightId, Generation, LaneId, Method, Priority, ScopeChoice, Sharing, Span};

pub const SERVICES: [&str; 3] = ["declared", "second", "third"];
pub const SCOPES: [&str; 3] = ["ann", "bob", "public"];
pub const KEYS: [&str; 4] = ["a;", "a;1;", "a;2;", "b;"];
const ROUTES: [&str; 2] = ["chat", "files"];
const QUOTAS: [&str; 2] = ["requests", "tokens"];

pub struct Dice(pub fastrand::Rng);

impl Dice {
    pub fn one_in(&mut self, times: u32) -> bool {
        self.0.u32(..times) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    /// One of the choices once in so many times, and otherwise none.
    pub fn maybe<T: Copy>(&mut self, times: u32, choices: &[T]) -> Option<T> {
        (!choices.is_empty() && self.one_in(times)).then(|| self.pick(choices))
    }

    pub fn millis(&mut self, choices: &[u64]) -> Span {
        Span::millis(self.pick(choices))
    }

    /// Each seed favours some kinds of input and leaves others out, which reaches states that an even mix does not.
    pub fn mix<T: Copy>(&mut self, common: &[(T, usize)], optional: &[(T, usize)]) -> Vec<T> {
        let mut weights = Vec::from_iter(common.iter().map(|(input, weight)| (*input, weight * self.pick(&[1, 2]))));
        weights.extend(optional.iter().map(|(input, weight)| (*input, weight * self.pick(&[0, 1, 1, 3]))));
        weights.into_iter().flat_map(|(input, weight)| std::iter::repeat_n(input, weight)).collect()
    }

    pub fn patch(&mut self) -> LimitsPatch {
        LimitsPatch {
            concurrency: self.maybe(2, &[1, 1, 2, 3, 5, usize::MAX]),
            starts_per_second: self.maybe(2, &[0.5, 1.0, 3.0, 8.0, 50.0, f64::INFINITY]),
            burst: self.maybe(2, &[1.0, 2.0, 2.5, 6.0]),
            max_queued: self.maybe(2, &[0, 1, 2, 4, 8, usize::MAX]),
        }
    }

    fn limits(&mut self, usual: Limits) -> Limits {
        let mut limits = self.pick(&[usual, Limits::NONE]);
        limits.patch(self.patch());
        limits.patch(self.patch());
        limits
    }

    /// A quota's span never grows, since what was spent before the old span began is forgotten.
    pub fn service_patch(&mut self, old: &ServiceConfig) -> ServicePatch {
        let mut patch = ServicePatch { limits: self.patch(), ..ServicePatch::default() };
        patch.routes.extend(self.maybe(2, &ROUTES).map(|name| (name.into(), self.patch())));
        patch.default_route = self.one_in(3).then(|| self.patch());
        for name in QUOTAS {
            let longest = old.quotas.get(name).map_or(Span::FOREVER, |quota| quota.per);
            let (limit, per) =
                (self.pick(&[3, 10, 12, 25, 60]), self.millis(&[200, 1_500, 5_000, 20_000]).min(longest));
            patch.quotas.extend(self.one_in(3).then(|| (name.into(), QuotaLimit { limit, per })));
        }
        patch
    }

    fn service(&mut self, usual: Limits) -> ServiceConfig {
        let breaker = BreakerConfig { failures: self.pick(&[1, 2, 3]), open_for: self.millis(&[50, 1_000]) };
        let mut service = ServiceConfig {
            reserve: self.pick(&[0, 1, 1, 2, 9]),
            default_pause: self.millis(&[0, 400, 5_000]),
            breaker: self.one_in(3).then_some(breaker),
            ..ServiceConfig::none()
        };
        for _ in 0..self.pick(&[0, 1, 2, 3]) {
            service.patch(&self.service_patch(&service));
        }
        ServiceConfig { limits: self.limits(usual), ..service }
    }

    pub fn config(&mut self) -> Config {
        let mut config = Config::default();
        let added = config.lane_mut("added");
        (added.rank, added.yields) = (self.pick(&[-1.0, 2.0, 5.0]), self.one_in(2));
        added.promotes_to = self.maybe(2, &[LaneId(3)]);
        for lane in &mut config.lanes {
            lane.limits = self.limits(lane.limits);
        }
        config.total = self.one_in(3).then(|| self.limits(Limits::NONE));
        let (usual, learns) = (config.default_service.limits, self.one_in(3));
        config.default_service = ServiceConfig { learns: learns && self.one_in(2), ..self.service(usual) };
        config.services.push((SERVICES[0].into(), ServiceConfig { learns, ..self.service(usual) }));
        config.cache = Bounds { max_entries: self.pick(&[0, 3, 100, 100]), max_bytes: self.pick(&[300, 100_000]) };
        config.max_pause = self.millis(&[100, 3_000, 60_000]);
        config
    }

    /// A call that the binding would let through, perhaps made inside one of `outers`.
    pub fn submission(&mut self, config: &Config, outers: &[FlightId], logins: &[Generation]) -> Submission<'static> {
        let work = self.pick(&[Work::Request, Work::Request, Work::Request, Work::Operation, Work::Operation]);
        let has_lane = !self.one_in(if work == Work::Operation { 2 } else { 12 });
        let lane = has_lane.then(|| LaneId(self.pick(&[0, 1, 2, 2, 2, 3, 3, 4, 5])));
        let can_share = lane.is_none_or(|lane| !config.lanes[lane.0 as usize].mutations);
        let has_service = work == Work::Request || self.one_in(2);
        let named = self.maybe(6, &SCOPES).map(|name| ScopeChoice::Named(name.as_bytes()));
        let tied = self.maybe(10, logins).map(ScopeChoice::Account);
        let submission = Submission {
            route: self.maybe(2, &ROUTES).map(str::as_bytes),
            costs: QUOTAS.iter().filter_map(|name| Some(((*name).into(), self.maybe(3, &[0, 2, 3, 9, 12])?))).collect(),
            address: Address { credentials: self.pick(&[0, 0, 0, 1]), path: self.pick(&[0, 0, 1, 2, 3]) },
            work,
            lane,
            service: has_service.then(|| SERVICES[self.pick(&[0, 0, 0, 0, 1, 2])].as_bytes()),
            scope: named.or(tied).unwrap_or(ScopeChoice::Inherited),
            outer: self.maybe(2, outers),
            priority: self.maybe(2, &Priority::ALL),
            encloser: None,
            retries: Some(self.pick(&[0, 0, 1, 3])),
            timeout: self.maybe(3, &[200, 30_000, 40_000].map(Span::millis)).or(Some(Span::FOREVER)),
            is_classified: self.one_in(3),
            takes_credentials: !self.one_in(8),
            method: if work == Work::Request && !self.one_in(4) { Method::Revalidating } else { Method::Other },
            is_aborted: false,
            sharing: (can_share && !self.one_in(3)).then(|| self.sharing(work)),
            invalidates: Vec::from_iter(self.maybe(15, &KEYS).map(|key| key.as_bytes().into())),
            batch: None,
        };
        if self.one_in(10) { self.member(submission) } else { submission }
    }

    fn member(&mut self, like: Submission<'static>) -> Submission<'static> {
        let (id, max_size, window) = self.pick(&[(0, 2, Span::ZERO), (1, 3, Span::millis(100))]);
        Submission {
            work: Work::Member,
            lane: None,
            service: None,
            retries: Some(0),
            timeout: Some(Span::FOREVER),
            is_classified: false,
            method: Method::Other,
            sharing: Some(self.sharing(Work::Member)),
            batch: Some(Batch { id, max_size, window }),
            ..like
        }
    }

    fn sharing(&mut self, work: Work) -> Sharing<'static> {
        Sharing {
            key: KEYS[self.pick(&[0, 1, 1, 1, 2, 3])].as_bytes(),
            form: work as u8,
            variant: Some(b""),
            ttl: self.millis(&[0, 100, 1_000, 20_000]),
            stale_while_revalidate: self.millis(&[0, 0, 0, 5_000]),
            stale_if_error: self.millis(&[0, 0, 10_000]),
            cooldown: self.millis(&[0, 0, 2_000]),
            is_fresh: self.one_in(7),
            persists: false,
        }
    }

    pub fn cause(&mut self) -> Cause {
        let status = self.pick(&[401, 401, 401, 401, 403, 403, 404, 429, 429, 429, 500, 502, 503, 529]);
        let status = Cause::Status { status, retry_after: self.retry_after() };
        self.pick(&[status, status, status, Cause::Network, Cause::Network, Cause::Aborted, Cause::Other])
    }

    fn retry_after(&mut self) -> Option<Span> {
        self.maybe(2, &[0, 50, 50, 900, 4_000]).map(Span::millis)
    }

    /// Its counts come from no real server, so they also contradict each other.
    pub fn head(&mut self, status: u16) -> Head {
        let names = self.pick(&[&QUOTAS[..0], &QUOTAS[..1], &QUOTAS[..1], &QUOTAS[1..], &QUOTAS]);
        let allowances = names.iter().map(|name| Allowance {
            name: (*name).into(),
            limit: self.pick(&[None, Some(20), Some(20), Some(20), Some(20)]),
            remaining: self.pick(&[0, 0, 1, 2, 7, 19]),
            reset_in: self.pick(&[None, Some(0), Some(300), Some(2_000), Some(3_600_000)]).map(Span::millis),
            window: self.maybe(3, &[Span::millis(2_000)]),
            refills: self.one_in(4),
            is_rounded: self.one_in(2),
        });
        let allowances = allowances.collect();
        Head { status, retry_after: self.retry_after(), is_global: self.one_in(4), allowances }
    }

    pub fn verdict(&mut self) -> Verdict {
        Verdict {
            delay: self.maybe(3, &[Span::millis(1), Span::millis(700)]),
            pauses_route: self.maybe(3, &[true, false]),
            pause: self.maybe(4, &[Span::ZERO, Span::millis(50), Span::millis(4_000)]),
            retryable: self.maybe(3, &[true, false]),
            remember: self.maybe(3, &[true, false]),
            unauthorized: self.maybe(4, &[true, false]),
        }
    }
}
