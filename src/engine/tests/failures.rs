use super::*;

fn note_status(host: &mut Host, call: Handle, status: u16, retry_after: Option<u64>) {
    let retry_after = retry_after.map(Span::millis);
    host.report(call, Report::Head(Head { status, retry_after, is_global: false, allowances: Vec::new() }));
    host.report(call, Report::Failing);
}

#[test]
fn a_429_or_503_pauses_the_service_for_as_long_as_it_asks_up_to_the_cap() {
    let cases = [(429, None, 5_000.0), (503, Some(7), 7.0), (429, Some(99_000), 60_000.0), (500, Some(7), 0.0)];
    for (status, retry_after, expected) in cases {
        let mut host = Host::new();
        let call = host.call(request(READ));
        note_status(&mut host, call, status, retry_after);
        assert_eq!(host.paused_for(), expected);
    }
}

#[test]
fn a_hook_overrules_the_pause_before_the_slot_is_free() {
    for (pause, expected) in [(None, 5_000.0), (Some(Span::ZERO), 0.0), (Some(Span::FOREVER), 60_000.0)] {
        let mut host = Host::new().lane(READ, slots(1));
        let [call, next] = [(); 2].map(|()| host.call(Submission { is_classified: true, ..request(READ) }));
        note_status(&mut host, call, 429, None);
        host.judge(call, status(429), Verdict { pause, ..Verdict::default() });
        assert_eq!((host.paused_for(), host.attempts(next) == 1), (expected, expected == 0.0));
    }
}

#[test]
fn a_shorter_pause_never_cuts_a_longer_one() {
    let mut host = Host::new();
    host.pause(100);
    host.pause(10);
    assert_eq!(host.paused_for(), 100.0);
}

#[test]
fn an_exchange_with_no_lane_neither_causes_nor_obeys_a_pause() {
    let mut host = Host::new();
    let stream = || Submission { lane: None, ..request(READ) };
    let first = host.call(stream());
    note_status(&mut host, first, 429, None);
    assert_eq!(host.paused_for(), 0.0);
    host.pause(10);
    let second = host.call(stream());
    assert_eq!(host.starts, [first, second]);
}

#[test]
fn backoff_doubles_from_a_quarter_second_to_ten_with_jitter() {
    let mut host = Host::new();
    let nominals = [250, 500, 1_000, 2_000, 4_000, 8_000, 10_000, 10_000];
    let mut delays = nominals.map(|_| Vec::new());
    for _ in 0..100 {
        let call = host.call(request(READ).retry(8));
        for delays in &mut delays {
            host.fail(call, Cause::Network);
            delays.push((host.engine.next_deadline() - host.now).0 / 1_000);
            host.advance(10_000);
        }
        host.fail(call, Cause::Network);
        assert_eq!((host.attempts(call), host.result(call)), (9, FAILED));
    }
    for (nominal, delays) in nominals.into_iter().zip(delays) {
        let percent = |delay: Option<&u64>| delay.unwrap() * 100 / nominal;
        let longest = if nominal == 10_000 { 95..=100 } else { 115..=120 };
        assert!((80..85).contains(&percent(delays.iter().min())) && longest.contains(&percent(delays.iter().max())));
    }
}

#[test]
fn only_passing_trouble_is_retried_by_default() {
    let is_retried = |submission: Submission, cause| {
        let mut host = Host::new();
        let call = host.call(submission.retry(1));
        host.fail(call, cause);
        host.result(call).is_none()
    };
    let statuses = (400..510).filter(|code| is_retried(request(READ), status(*code)));
    assert_eq!(Vec::from_iter(statuses), [408, 429, 500, 502, 503, 504]);
    let thrown = [request(READ).operation(), request(READ), run()].map(|call| is_retried(call, Cause::Other));
    assert_eq!(thrown, [true, false, false]);
}

#[test]
fn a_retry_keeps_its_slot_except_in_a_pause_and_still_waits_out_its_backoff() {
    let mut host = Host::new().lane(READ, slots(1));
    let [call, other] = [request(READ).retry(1), request(READ).at("other")].map(|call| host.call(call));
    host.fail(call, Cause::Network);
    assert_eq!(host.starts, [call]);
    host.pause(10);
    host.succeed(other, 1);
    host.advance(199);
    assert_eq!(host.starts, [call, other]);
    host.advance(101);
    assert_eq!(host.starts, [call, other, call]);
}

#[test]
fn a_timed_out_operation_holds_back_its_retry_until_it_ends() {
    let mut host = Host::new();
    let call = host.call(request(READ).operation().timeout(1_000).retry(1));
    host.advance(1_999);
    assert_eq!((host.attempts(call), host.stops.len()), (1, 1));
    host.report(call, Report::Ended);
    host.advance(0);
    assert_eq!(host.attempts(call), 2);
}

#[test]
fn a_transfer_times_out_only_while_its_reader_waits() {
    let mut host = Host::new();
    let call = host.call(request(READ).timeout(100));
    host.report(call, Report::Opened { status: 200 });
    host.advance(1_000);
    host.report(call, Report::Read { is_waiting: true });
    host.advance(99);
    assert_eq!(host.result(call), None);
    host.advance(1);
    assert_eq!(host.result(call), FAILED);
}

#[test]
fn a_reply_that_is_being_read_is_never_tried_again() {
    let mut host = Host::new();
    let call = host.call(request(READ).retry(3));
    host.report(call, Report::Opened { status: 200 });
    host.fail(call, Cause::Network);
    assert_eq!(host.result(call), FAILED);
}

#[test]
fn sent_is_false_only_when_no_attempt_can_have_left() {
    let mut host = Host::new();
    let [left, stayed] = [(); 2].map(|()| host.call(request(WRITE)));
    host.pause(10);
    let queued = host.call(request(WRITE));
    host.report(stayed, Report::Failed(Failure { never_left: true, ..failure(Cause::Network) }));
    assert_eq!([left, queued].map(|call| host.result(call)), [None, None]);
    host.command(Command::Close);
    assert_eq!(host.rejected_as_sent, [false, true, false]);
    assert_eq!(host.ask(run()), Some(Err(Reason::Closed)));
}

#[test]
fn a_refused_request_goes_again_for_a_token_three_times_at_most() {
    let mut host = Host::new().service(rate(1.0, 1.0));
    let call = host.call(request(WRITE));
    for attempts in 1..=4 {
        host.advance(0);
        assert_eq!((host.attempts(call), host.result(call)), (attempts, None));
        host.report(call, Report::Failed(Failure { never_left: true, was_refused: true, ..failure(Cause::Network) }));
        assert_eq!(host.attempts(call), attempts);
        host.advance(1_000);
    }
    assert_eq!((host.result(call), &host.rejected_as_sent[..]), (FAILED, &[false][..]));
}

#[test]
fn an_attempt_that_gained_ground_spends_no_retry_if_there_are_any() {
    for (retries, expected) in [(0, 1), (1, 7)] {
        let mut host = Host::new();
        let call = host.call(request(READ).retry(retries));
        for has_gained_ground in [true, true, false, true, true, true, false] {
            host.report(call, Report::Failed(Failure { has_gained_ground, ..failure(Cause::Network) }));
            host.advance(600);
        }
        assert_eq!((host.attempts(call), host.result(call)), (expected, FAILED));
    }
}

#[test]
fn an_operation_pauses_as_its_error_says_unless_that_was_judged_already() {
    let cause = Cause::Status { status: 429, retry_after: Some(Span::millis(70)) };
    for (is_judged, pause, expected) in [(false, None, 70.0), (true, None, 0.0), (true, Some(Span::millis(9)), 0.0)] {
        let mut host = Host::new();
        let (call, verdict) = (host.call(request(READ).operation()), Verdict { pause, ..Verdict::default() });
        host.report(call, Report::Failed(Failure { is_judged, verdict, ..failure(cause) }));
        assert_eq!(host.paused_for(), expected);
    }
}

#[test]
fn a_call_takes_its_own_timeout_or_else_its_services_or_else_its_methods() {
    let mut host = Host::with(|config| {
        let service = ServiceConfig { timeout: Some(Span::millis(7)), retries: 2, ..config.default_service.clone() };
        config.services.push(("slow".into(), service));
    });
    let mut policy = |work, lane, service, timeout| {
        let call = host.call(Submission { work, lane, timeout, ..run().at(service) });
        let policy = host.engine.flights()[call.flight()].policy;
        (policy.timeout.as_millis(), policy.retries)
    };
    assert_eq!(policy(Work::Request, Some(READ), "slow", Some(Span::millis(3))), (3.0, 2));
    assert_eq!(policy(Work::Operation, Some(READ), "slow", None), (7.0, 2));
    assert_eq!(policy(Work::Fetch, None, "slow", None), (7.0, 2));
    assert_eq!(policy(Work::Stream, None, "slow", None), (f64::INFINITY, 0));
    let defaults = [Work::Request, Work::Download, Work::Stream, Work::Fetch, Work::Operation];
    let timeouts = defaults.map(|work| policy(work, Some(READ), "api", None).0);
    assert_eq!(timeouts, [30_000.0, 30_000.0, 30_000.0, 300_000.0, f64::INFINITY]);
}
