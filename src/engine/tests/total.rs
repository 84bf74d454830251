use super::*;

#[test]
fn the_total_limits_all_calls_with_a_lane_and_keeps_a_slot_for_clicks() {
    let mut host = Host::new().total(slots(3));
    assert_eq!(["a", "b", "c"].map(|service| host.starts_now(request(IMAGE).at(service))), [true, true, false]);
    assert_eq!([request(READ), request(WRITE), run()].map(|call| host.starts_now(call)), [true, false, true]);
}

#[test]
fn a_lane_is_not_passed_over_for_good_where_both_the_total_and_the_service_are_full() {
    let mut host = Host::new().total(slots(2)).service(slots(2));
    let clicks = [(); 8].map(|()| host.call(request(READ)));
    let image = host.call(request(IMAGE));
    host.succeed(clicks[0], 1);
    host.advance(2_000);
    host.succeed(clicks[1], 2);
    assert_eq!(host.starts[2..], [clicks[2], image]);
}

#[test]
fn an_operation_lends_its_slot_of_a_total_that_is_newer_than_its_inner_call() {
    let mut host = Host::new().lane(IMAGE, slots(1));
    let [image, outer] = [request(IMAGE), request(READ).operation()].map(|call| host.call(call));
    let inner = host.call(request(IMAGE).within(outer));
    let mut host = host.total(slots(1));
    host.succeed(image, 1);
    assert_eq!(host.attempts(inner), 1);
}

#[test]
fn an_operation_lends_a_slot_that_had_no_limit_when_its_inner_call_queued() {
    let mut host = Host::new();
    let outer = host.call(request(READ).operation());
    host.pause(100);
    let inner = host.call(request(READ).within(outer));
    assert_eq!(host.lane(READ, slots(1)).wait_for(inner), 100);
}

#[test]
fn a_new_total_counts_a_call_that_runs_on_borrowed_slots() {
    let mut host = Host::new().lane(READ, slots(1));
    let outer = host.call(request(READ).operation());
    assert!(host.starts_now(request(READ).within(outer)));
    host.succeed(outer, 1);
    assert!(!host.total(slots(1)).starts_now(request(WRITE)));
}
