use super::*;

const DOWN: Settled = Some(Err(Reason::ServiceDown));

/// Two failures in a row open it for a second.
fn guarded() -> Host {
    Host::with(|config| {
        config.default_service.breaker = Some(BreakerConfig { failures: 2, open_for: Span::millis(1_000) });
        config.max_pause = Span::millis(5_000);
    })
}

fn opened() -> Host {
    let mut host = guarded();
    (0..2).for_each(|_| _ = host.exchange(request(READ), head(502)));
    host
}

#[test]
fn only_failures_in_a_row_open_it_and_any_other_reply_is_a_success() {
    let mut host = guarded();
    for status in [502, 500, 504, 404, 502] {
        host.exchange(request(READ), head(status));
    }
    let last = host.call(request(READ));
    host.fail(last, Cause::Network);
    assert_eq!([request(READ), request(READ).at("other")].map(|call| host.ask(call)), [DOWN, None]);
}

#[test]
fn calls_that_are_queued_or_between_attempts_fail_when_it_opens() {
    let mut host = guarded().lane(READ, slots(2));
    let calls = [(); 3].map(|()| host.call(request(READ).retry(3)));
    calls[..2].iter().for_each(|call| host.fail(*call, Cause::Network));
    assert_eq!((calls.map(|call| host.result(call)), host.running("interactive-read")), ([DOWN, FAILED, DOWN], 0));
}

#[test]
fn each_failed_probe_doubles_the_wait_up_to_the_longest_pause() {
    let mut host = opened();
    for open_for in [1_000, 2_000, 4_000, 5_000, 5_000] {
        host.advance(open_for - 1);
        assert_eq!(host.ask(request(READ)), DOWN);
        host.advance(1);
        host.exchange(request(READ), head(502));
    }
}

#[test]
fn one_call_probes_and_its_success_closes_it() {
    let mut host = opened();
    host.advance(1_000);
    let probe = host.call(request(READ));
    assert_eq!(host.ask(request(READ)), DOWN);
    host.succeed(probe, 1);
    assert_eq!(host.starts_of(3, request(READ)), 3);
}

#[test]
fn when_the_probe_is_aborted_or_its_scope_ends_the_next_call_is_the_probe() {
    let mut host = opened();
    host.advance(1_000);
    let probe = host.call(request(READ));
    host.abort(probe);
    assert_eq!(host.starts_of(2, request(READ).scope("ann")), 1);
    host.command(Command::EndScope(ScopeChoice::Named(b"ann")));
    assert_eq!(host.starts_of(2, request(READ)), 1);
}

#[test]
fn resume_closes_it_and_forgets_the_failures() {
    let mut host = opened();
    host.resume();
    host.exchange(request(READ), head(502));
    assert_eq!(host.starts_of(3, request(READ)), 3);
}

#[test]
fn while_it_is_open_an_old_value_is_given_at_once_and_one_renewal_waits() {
    let mut host = guarded();
    let call = || read("a").ttl(10).stale_if_error(60_000);
    host.fill(call(), 7);
    (0..2).for_each(|_| _ = host.exchange(request(READ), head(502)));
    host.advance(10);
    let calls = [(); 2].map(|()| host.call(call()));
    assert_eq!(calls.map(|call| host.result(call)), [Some(Ok((7, Source::Stale))); 2]);
    assert_eq!((host.wait_for(calls[0]), host.starts.len()), (990, 4));
}

#[test]
fn an_operation_that_is_the_probe_hands_that_on_to_its_own_call_at_the_service() {
    let mut host = opened();
    host.advance(1_000);
    let probe = host.call(request(READ).operation());
    let composite = host.call(run().within(probe));
    assert_eq!(host.ask(request(READ)), DOWN);
    host.exchange(request(READ).inside(composite), head(200));
    assert_eq!(host.starts_of(3, request(READ)), 3);
}
