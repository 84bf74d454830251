use super::*;

#[test]
fn a_flight_outlives_its_first_caller_and_stops_with_its_last() {
    let mut host = Host::new();
    let [first, second] = [(); 2].map(|()| host.call(read("a")));
    host.abort(first);
    assert_eq!((host.result(first), host.stops.len(), host.engine.flights().calls().len()), (ABORTED, 0, 1));
    host.abort(second);
    assert_eq!((&host.stops[..], host.engine.flights().calls().len()), (&[first.flight()][..], 0));
    assert!(host.call(read("a")).leads());
}

#[test]
fn every_part_of_an_identity_keeps_calls_apart() {
    let mut host = Host::new();
    let calls = [
        read("a"),
        read("ab"),
        read("a").at("other"),
        read("a").at(""),
        Submission { service: None, ..read("a") },
        read("a").scope("public"),
        request(IMAGE).key("a"),
        request(LaneId(0)).key("a"),
        Submission { lane: None, ..read("a") },
        read("a").share(|sharing| sharing.form = 1),
        read("a").share(|sharing| sharing.variant = Some(b"x")),
        read("a").at("apix"),
    ];
    assert_eq!(calls.map(|call| host.call(call).leads()), [true; 12]);
    assert!(!host.call(request(PREFETCH).key("a")).leads());
}

#[test]
fn a_queued_flight_has_the_best_priority_of_its_present_waiters() {
    for leaves in [false, true] {
        let mut host = Host::new();
        host.pause(10);
        let shared = host.call(read("a").priority(Background));
        let other = host.call(request(READ).priority(Ahead));
        let urgent = host.call(read("a"));
        if leaves {
            host.abort(urgent);
        }
        host.resume();
        assert_eq!(host.starts, if leaves { [other, shared] } else { [shared, other] });
    }
}

#[test]
fn a_caller_from_the_higher_lane_moves_the_flight_up() {
    let mut host = Host::new().lane(PREFETCH, slots(1));
    let [_, prefetch] = [request(PREFETCH), request(PREFETCH).key("a")].map(|call| host.call(call));
    let click = host.call(read("a"));
    assert_eq!(host.engine.stats(host.now).lanes["interactive-read"].running, 1);
    host.succeed(prefetch, 1);
    assert_eq!(host.result(prefetch), Some(Ok((1, Source::Network))));
    assert_eq!(host.result(click), Some(Ok((1, Source::Joined))));
}

#[test]
fn a_started_flight_moves_up_when_it_next_needs_a_slot() {
    for joins_while_running in [true, false] {
        let mut host = Host::new().lane(READ, room(0));
        let prefetch = host.call(request(PREFETCH).key("a").retry(1));
        if joins_while_running {
            host.call(read("a"));
        }
        host.pause(1_000);
        host.fail(prefetch, Cause::Network);
        if !joins_while_running {
            host.call(read("a"));
        }
        assert_eq!(host.engine.stats(host.now).lanes["interactive-read"].queued, 1);
    }
}

#[test]
fn fresh_joins_only_a_flight_that_has_not_started() {
    let mut host = Host::new();
    host.call(read("a"));
    host.pause(10);
    assert!(host.call(read("a").fresh()).leads());
    assert!(!host.call(read("a").fresh()).leads());
}

#[test]
fn an_operation_that_ignores_its_signal_keeps_its_slot_until_it_ends() {
    let mut host = Host::new().lane(READ, slots(1));
    let [deaf, next] = [(); 2].map(|()| host.call(request(READ).operation()));
    host.abort(deaf);
    assert_eq!(host.attempts(next), 0);
    host.report(deaf, Report::Ended);
    assert_eq!(host.attempts(next), 1);
}
