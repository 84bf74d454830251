use super::*;

fn costing<'a>(lane: LaneId, tokens: u64) -> Submission<'a> {
    request(lane).cost("tokens", tokens)
}

#[test]
fn a_start_counts_from_its_reply_or_from_a_second_later() {
    for (replies_after, next_start) in [(300, 5_300), (4_000, 6_000)] {
        let mut host = Host::new().quota("requests", 1, 5_000);
        let [first, second] = [(); 2].map(|()| host.call(request(READ)));
        host.advance(replies_after);
        host.succeed(first, 1);
        assert_eq!(replies_after + host.wait_for(second), next_start);
    }
}

#[test]
fn a_cost_above_the_limit_is_refused() {
    let mut host = Host::new().quota("tokens", 10, 1_000);
    assert!(matches!(host.ask(costing(READ, 11)), Some(Err(Reason::TooDear(_)))));
    assert!(host.starts_now(costing(READ, 10)));
}

#[test]
fn a_sync_leaves_a_tenth_for_clicks_unless_the_quota_is_untouched() {
    let mut host = Host::new().quota("requests", 29, 3_600_000);
    assert_eq!([host.starts_of(40, request(PREFETCH)), host.starts_of(5, request(READ))], [27, 2]);
    assert!(Host::new().quota("tokens", 100, 1_000).starts_now(costing(PREFETCH, 100)));
}

#[test]
fn a_dear_call_holds_back_later_cheap_ones_but_not_those_of_higher_standing() {
    let mut host = Host::new().quota("tokens", 10, 1_000);
    host.fill(costing(READ, 5), 1);
    let dear = host.call(costing(READ, 8));
    let cheap = [costing(READ, 1), costing(IMAGE, 1), costing(WRITE, 1)];
    assert_eq!(cheap.map(|call| host.starts_now(call)), [false, false, true]);
    assert_eq!((host.wait_for(dear), host.starts[2]), (1_000, dear));
}

#[test]
fn a_dear_call_that_waits_for_its_route_holds_back_nobody() {
    let mut host = Host::new().quota("tokens", 10, 1_000).routes(slots(1));
    assert_eq!(host.starts_of(2, costing(READ, 6).route("chat")), 1);
    assert!(host.starts_now(costing(READ, 1)));
}

#[test]
fn a_call_that_costs_a_quota_nothing_never_waits_for_it() {
    let mut host = Host::new().quota("tokens", 10, 1_000).lane(READ, slots(1));
    let [first, _, free] = [10, 10, 0].map(|tokens| host.call(costing(READ, tokens)));
    host.succeed(first, 1);
    assert_eq!(host.starts, [first, free]);
}

#[test]
fn a_call_that_is_starving_at_its_route_still_needs_its_own_cost() {
    let mut host = Host::new().quota("tokens", 9, 60_000).routes(slots(1)).service(slots(3));
    let clicks = [(); 3].map(|()| host.call(costing(WRITE, 1).route("chat")));
    let dear = host.call(costing(READ, 9).route("chat").priority(Background));
    host.succeed(clicks[0], 1);
    host.advance(1);
    // Its lane gets starts at the service, so it is starving only at the route.
    let [_, _, cheap] = [(); 3].map(|()| host.call(costing(READ, 1)));
    host.advance(2_000);
    host.succeed(clicks[1], 2);
    assert_eq!([dear, clicks[2], cheap].map(|call| host.attempts(call)), [0, 1, 0]);
}

#[test]
fn a_call_that_a_lowered_limit_could_never_pay_for_goes_when_the_quota_is_untouched() {
    let mut host = Host::new().quota("tokens", 10, 1_000);
    host.fill(costing(READ, 3), 1);
    let dear = host.call(costing(READ, 8));
    assert_eq!(host.quota("tokens", 5, 1_000).wait_for(dear), 1_000);
}
