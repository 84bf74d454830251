use super::*;

#[test]
fn a_lane_goes_by_priority_and_then_first_come() {
    let mut host = Host::new();
    host.pause(10);
    let [a, b, c, d] =
        [Background, Visible, Ahead, Visible].map(|priority| host.call(request(READ).priority(priority)));
    host.resume();
    assert_eq!(host.starts, [b, d, c, a]);
}

#[test]
fn lanes_that_want_one_service_go_by_rank() {
    let mut host = Host::new();
    host.pause(10);
    let [image, write, read] = [IMAGE, WRITE, READ].map(|lane| host.call(request(lane)));
    host.resume();
    assert_eq!(host.starts, [write, read, image]);
}

#[test]
fn a_paused_service_holds_up_no_other() {
    let mut host = Host::new().lane(READ, slots(1));
    host.pause(10);
    host.call(request(READ));
    let other = host.call(request(READ).at("other"));
    assert_eq!(host.starts, [other]);
}

#[test]
fn a_lane_passed_over_for_two_seconds_gets_the_next_start() {
    for (waited, is_next) in [(1_999, false), (2_000, true)] {
        let mut host = Host::new().service(slots(1));
        let [first, second, _, image] = [READ, READ, READ, IMAGE].map(|lane| host.call(request(lane)));
        host.succeed(first, 1);
        host.advance(waited);
        host.succeed(second, 2);
        assert_eq!(host.starts[2] == image, is_next);
    }
}

#[test]
fn a_lane_that_yields_leaves_a_slot_and_a_token_for_a_click() {
    for patch in [slots(3), rate(1.0, 3.0)] {
        let mut host = Host::new().service(patch);
        let [a, b, _, click] = [IMAGE, IMAGE, IMAGE, READ].map(|lane| host.call(request(lane)));
        assert_eq!(host.starts, [a, b, click]);
    }
}

/// A prefetch that the reserve holds back, and that was passed over at time zero.
fn passed_over() -> (Host, Handle) {
    let mut host = Host::new().service(slots(2));
    let [_, prefetch] = [request(READ), request(PREFETCH).key("a")].map(|call| host.call(call));
    host.fill(request(WRITE), 1);
    (host, prefetch)
}

#[test]
fn a_starving_lane_takes_the_reserve() {
    let (mut host, prefetch) = passed_over();
    host.advance(1_999);
    assert_eq!(host.attempts(prefetch), 0);
    host.advance(1);
    assert_eq!(host.attempts(prefetch), 1);
}

#[test]
fn a_promotion_that_finds_no_room_does_not_restart_the_wait_of_a_starving_lane() {
    let (host, prefetch) = passed_over();
    let mut host = host.lane(READ, slots(1)).lane(READ, room(0));
    host.advance(1_000);
    host.call(read("a"));
    host.advance(1_000);
    assert_eq!(host.attempts(prefetch), 1);
}

#[test]
fn calls_aborted_in_the_queue_spend_no_token() {
    let mut host = Host::new().lane(READ, rate(2.0, 1.0));
    let [first, aborted, last] = [(); 3].map(|()| host.call(request(READ)));
    host.abort(aborted);
    assert_eq!(host.engine.next_deadline(), Time(500_000));
    host.advance(500);
    assert_eq!(host.starts, [first, last]);
}

#[test]
fn a_promotion_does_not_restart_the_wait_of_a_starving_retry() {
    let mut host = Host::new().service(rate(1.0, 2.0));
    let prefetch = host.call(request(PREFETCH).key("a").retry(1));
    host.fail(prefetch, Cause::Network);
    for millis in [300, 1_000] {
        host.advance(millis);
        host.fill(request(READ), 1);
    }
    host.call(read("a"));
    host.advance(999);
    assert_eq!(host.attempts(prefetch), 1);
    host.advance(1);
    assert_eq!(host.attempts(prefetch), 2);
}

#[test]
fn a_new_call_cannot_overtake_one_whose_turn_has_come() {
    for key in ["other", "shared"] {
        let mut host = Host::new().lane(READ, rate(1.0, 1.0));
        let [first, queued] = [read("first"), read("shared")].map(|call| host.call(call));
        host.now = Time(1_000_000);
        assert!(host.call(read(key).fresh()).leads());
        assert_eq!(host.starts, [first, queued]);
    }
}
