//! Nothing holds a slot for ever while doing nothing.

use super::*;

#[test]
fn an_unread_stream_gives_its_slot_back_after_a_second_and_takes_it_again_when_read() {
    let mut host = Host::new().lane(READ, slots(1));
    let [stream, next] = [(); 2].map(|()| host.call(request(READ)));
    host.report(stream, Report::Opened { status: 200 });
    host.advance(999);
    host.report(stream, Report::Read { is_waiting: false });
    host.advance(999);
    assert_eq!(host.attempts(next), 0);
    host.advance(1);
    assert_eq!((host.attempts(next), host.running("interactive-read")), (1, 1));
    host.report(stream, Report::Read { is_waiting: true });
    host.advance(5_000);
    assert_eq!(host.running("interactive-read"), 2);
}

#[test]
fn an_operation_that_ignores_its_signal_loses_its_slot_after_thirty_seconds_except_in_the_drop_in() {
    for (rules, starts) in [(Rules::Coordinator, 1), (Rules::DropIn, 0)] {
        let mut host = Host::with(|config| config.rules = rules).lane(READ, slots(1));
        let [deaf, next] = [request(READ).operation(), request(READ).operation()].map(|call| match rules {
            Rules::Coordinator => host.call(call),
            Rules::DropIn => {
                let deadline = Span::FOREVER;
                let terms =
                    DropInTerms { is_route_only: false, cancels_unobserved: false, tells_queue: false, deadline };
                let outcome = host.engine.submit_drop_in(host.now, call, terms);
                host.track(outcome)
            }
        });
        host.abort(deaf);
        host.advance(29_999);
        assert_eq!(host.attempts(next), 0);
        host.advance(1);
        assert_eq!(host.attempts(next), starts);
    }
}

#[test]
fn a_write_that_ends_long_after_it_lost_its_slot_still_invalidates() {
    let mut host = Host::new();
    let write = host.call(request(WRITE).operation().invalidates("a"));
    host.abort(write);
    host.advance(60_000);
    assert_eq!(host.running("write"), 0);
    host.fill(read("a").ttl(100), 1);
    host.report(write, Report::Ended);
    assert!(host.call(read("a").ttl(100)).leads());
}

#[test]
fn an_operation_that_overruns_holds_back_its_retry_for_one_more_timeout_and_its_slot_for_thirty_seconds() {
    for timeout in [100, 50_000] {
        let mut host = Host::new();
        let call = host.call(request(READ).operation().timeout(timeout).retry(1));
        let mut moments = [2 * timeout - 1, 2 * timeout, timeout + 29_999, timeout + 30_000];
        moments.sort_unstable();
        for moment in moments {
            host.advance(moment - host.now.0 / 1_000);
            let expected =
                ((moment >= 2 * timeout).then_some(FAILED).flatten(), usize::from(moment < timeout + 30_000));
            assert_eq!((host.result(call), host.running("interactive-read")), expected);
        }
    }
}
