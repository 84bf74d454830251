//! A host that keeps the calling contract and writes down what the engine tells it.

use std::collections::HashMap;

use super::*;

pub const ERROR: ValueId = ValueId(900);
pub const ABORT: ValueId = ValueId(901);
pub const FAILED: Settled = Some(Err(Reason::Error(ERROR)));
pub const ABORTED: Settled = Some(Err(Reason::Error(ABORT)));

/// `None` while the call waits.
pub type Settled = Option<Result<(u32, Source), Reason>>;

/// One call, which may have ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Handle {
    serial: usize,
    pub outcome: Outcome,
}

impl Handle {
    pub fn flight(self) -> FlightId {
        match self.outcome {
            Outcome::Leading { flight, .. } | Outcome::Joined { flight, .. } => flight,
            Outcome::Answered { renewal: Some(flight), .. } => flight,
            outcome => panic!("{outcome:?} has no flight"),
        }
    }

    pub fn leads(self) -> bool {
        matches!(self.outcome, Outcome::Leading { .. })
    }
}

pub struct Host {
    pub engine: Engine,
    pub now: Time,
    /// The call that led each start, in order.
    pub starts: Vec<Handle>,
    pub last_start: Option<Start>,
    pub stops: Vec<FlightId>,
    pub refreshes: Vec<FlightId>,
    pub loads: Vec<(FlightId, FlightId)>,
    pub orders: Vec<DiskOrder>,
    pub rejected_as_sent: Vec<bool>,
    pub forgotten: Vec<u32>,
    pub events: Vec<serde_json::Value>,
    results: Vec<Settled>,
    calls: HashMap<CallId, usize>,
    leaders: HashMap<FlightId, Handle>,
}

pub fn slots(concurrency: usize) -> LimitsPatch {
    LimitsPatch { concurrency: Some(concurrency), ..LimitsPatch::default() }
}

pub fn rate(starts_per_second: f64, burst: f64) -> LimitsPatch {
    LimitsPatch { starts_per_second: Some(starts_per_second), burst: Some(burst), ..LimitsPatch::default() }
}

pub fn room(max_queued: usize) -> LimitsPatch {
    LimitsPatch { max_queued: Some(max_queued), ..LimitsPatch::default() }
}

pub fn failure(cause: Cause) -> Failure {
    Failure {
        error: ERROR,
        bytes: 0,
        cause,
        verdict: Verdict::default(),
        never_left: false,
        was_refused: false,
        answers_credentials: true,
        is_judged: false,
        has_gained_ground: false,
    }
}

pub const fn status(status: u16) -> Cause {
    Cause::Status { status, retry_after: None }
}

impl Host {
    /// The built-in lanes, with no limits on them or on any service.
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::default();
        config.lanes.iter_mut().for_each(|lane| lane.limits = Limits::NONE);
        config.default_service.limits = Limits::NONE;
        change(&mut config);
        Self {
            engine: Engine::new(&config, 1).unwrap(),
            now: Time::ZERO,
            starts: Vec::new(),
            last_start: None,
            stops: Vec::new(),
            refreshes: Vec::new(),
            loads: Vec::new(),
            orders: Vec::new(),
            rejected_as_sent: Vec::new(),
            forgotten: Vec::new(),
            events: Vec::new(),
            results: Vec::new(),
            calls: HashMap::new(),
            leaders: HashMap::new(),
        }
    }

    pub fn lane(mut self, lane: LaneId, patch: LimitsPatch) -> Self {
        self.command(Command::ConfigureLane(lane, patch));
        self
    }

    pub fn service(self, limits: LimitsPatch) -> Self {
        self.api(ServicePatch { limits, ..ServicePatch::default() })
    }

    pub fn routes(self, limits: LimitsPatch) -> Self {
        self.api(ServicePatch { default_route: Some(limits), ..ServicePatch::default() })
    }

    pub fn quota(self, name: &str, limit: u64, per_millis: u64) -> Self {
        let quotas = vec![(name.into(), QuotaLimit { limit, per: Span::millis(per_millis) })];
        self.api(ServicePatch { quotas, ..ServicePatch::default() })
    }

    pub fn api(mut self, patch: ServicePatch) -> Self {
        self.command(Command::ConfigureService(b"api", patch));
        self
    }

    pub fn total(mut self, patch: LimitsPatch) -> Self {
        self.command(Command::ConfigureTotal(patch));
        self
    }

    pub fn input<T>(&mut self, input: impl FnOnce(&mut Engine, Time) -> T) -> T {
        let output = input(&mut self.engine, self.now);
        self.carry_out();
        output
    }

    pub fn command(&mut self, command: Command) {
        self.input(|engine, now| engine.command(now, command));
    }

    pub fn report(&mut self, handle: Handle, report: Report) {
        self.input(|engine, now| engine.report(now, Some(handle.flight()), report));
    }

    /// The server says that the entry which the last start offered is still good.
    pub fn renew(&mut self, handle: Handle) {
        let etag = self.last_start.take().and_then(|start| start.revalidates).expect("an offer").etag.clone();
        self.report(handle, Report::Succeeded(Success { value: ValueId(2), bytes: 10, etag }));
    }

    pub fn running(&mut self, lane: &str) -> usize {
        self.engine.stats(self.now).lanes[lane].running
    }

    pub fn call(&mut self, submission: Submission) -> Handle {
        let outcome = self.engine.submit(self.now, submission);
        self.track(outcome)
    }

    pub fn track(&mut self, outcome: Outcome) -> Handle {
        let handle = Handle { serial: self.results.len(), outcome };
        self.results.push(match outcome {
            Outcome::Answered { value, source, .. } => Some(Ok((value.0, source))),
            Outcome::Refused(reason) => Some(Err(reason)),
            _ => None,
        });
        if let Outcome::Leading { call, .. } | Outcome::Joined { call, .. } = outcome {
            self.calls.insert(call, handle.serial);
        }
        if let Outcome::Leading { flight, .. } | Outcome::Answered { renewal: Some(flight), .. } = outcome {
            self.leaders.insert(flight, handle);
        }
        self.carry_out();
        handle
    }

    /// The result that a call has as soon as it is made.
    pub fn ask(&mut self, submission: Submission) -> Settled {
        let handle = self.call(submission);
        self.result(handle)
    }

    pub fn result(&self, handle: Handle) -> Settled {
        self.results[handle.serial]
    }

    pub fn attempts(&self, handle: Handle) -> usize {
        self.starts.iter().filter(|start| **start == handle).count()
    }

    /// Makes a call, and says whether it starts at once.
    pub fn starts_now(&mut self, submission: Submission) -> bool {
        let handle = self.call(submission);
        self.attempts(handle) > 0
    }

    pub fn succeed(&mut self, handle: Handle, value: u32) {
        self.report(handle, Report::Succeeded(Success { value: ValueId(value), bytes: 10, etag: None }));
    }

    /// Makes a call and lets it succeed.
    pub fn fill(&mut self, submission: Submission, value: u32) {
        let handle = self.call(submission);
        assert!(handle.leads());
        self.succeed(handle, value);
    }

    pub fn fail(&mut self, handle: Handle, cause: Cause) {
        self.judge(handle, cause, Verdict::default());
    }

    pub fn judge(&mut self, handle: Handle, cause: Cause, verdict: Verdict) {
        self.report(handle, Report::Failed(Failure { verdict, ..failure(cause) }));
    }

    pub fn abort(&mut self, handle: Handle) {
        let (Outcome::Leading { call, .. } | Outcome::Joined { call, .. }) = handle.outcome else { panic!("settled") };
        self.input(|engine, now| engine.abort(now, &[call], ABORT));
    }

    pub fn pause(&mut self, millis: u64) {
        self.command(Command::Pause { service: Some(b"api"), duration: Span::millis(millis) });
    }

    pub fn resume(&mut self) {
        self.command(Command::Resume { service: None });
    }

    pub fn paused_for(&mut self) -> f64 {
        self.engine.stats(self.now).services["api"].paused_for
    }

    /// Wakes the engine only when it asked to be woken.
    pub fn advance(&mut self, millis: u64) {
        let end = self.now + Span::millis(millis);
        while self.engine.next_deadline() <= end {
            self.now = self.now.max(self.engine.next_deadline());
            self.input(|engine, now| engine.tick(now, now));
            assert!(self.engine.next_deadline() > self.now, "a tick left something due");
        }
        self.now = end;
    }

    fn carry_out(&mut self) {
        self.engine.dispatch(self.now);
        while let Some(action) = self.engine.poll_action() {
            self.note(action);
        }
    }

    fn note(&mut self, action: Action) {
        match action {
            Action::Start(start) => {
                self.starts.extend(self.leaders.get(&start.flight));
                self.last_start = Some(start);
            }
            Action::Stop { flight, .. } => self.stops.push(flight),
            Action::TimedOut { flight } => {
                self.input(|engine, now| engine.report(now, Some(flight), Report::Failed(failure(Cause::Overran))))
            }
            Action::Refresh { flight, .. } => self.refreshes.push(flight),
            Action::Load { load, member } => self.loads.push((load, member)),
            Action::Resolve { call, value, source } => self.settle(call, Ok((value.0, source))),
            Action::Reject { call, reason, sent } => {
                self.rejected_as_sent.push(sent);
                self.settle(call, Err(reason));
            }
            Action::Disk(order) => self.orders.push(*order),
            Action::Ask(_) => unreachable!("this host has no `share`"),
            Action::Release { flight } => drop(self.leaders.remove(&flight)),
            Action::Forget { value } => self.forgotten.push(value.0),
            Action::Observe { observation, .. } => self.events.push(serde_json::to_value(observation).unwrap()),
            Action::TellQueue { notice, .. } => self.events.push(serde_json::to_value(notice).unwrap()),
        }
    }

    fn settle(&mut self, call: CallId, result: Result<(u32, Source), Reason>) {
        self.results[self.calls.remove(&call).expect("a call settles once")] = Some(result);
    }
}
