mod servers;

use super::*;

fn left(remaining: u64) -> Head {
    head(200).with(count("requests", 100, remaining, 30_000))
}

#[test]
fn the_first_reply_holds_back_later_starts_less_what_is_in_flight() {
    let mut host = Host::new();
    let [first, ..] = [(); 3].map(|()| host.call(request(READ)));
    host.answer(first, left(5));
    assert_eq!(host.starts_of(10, request(READ)), 3);
}

#[test]
fn a_count_holds_calls_that_were_queued_before_it_was_known() {
    let mut host = Host::new().lane(READ, slots(1));
    let [first, second] = [(); 2].map(|()| host.call(request(READ)));
    host.answer(first, left(0));
    assert_eq!(host.wait_for(second), 30_000);
}

#[test]
fn a_service_that_does_not_learn_ignores_counts() {
    let mut host = Host::with(|config| config.default_service.learns = false);
    host.exchange(request(READ), left(0));
    assert!(host.starts_now(request(READ)));
}

#[test]
fn within_a_window_the_count_only_falls() {
    let mut host = Host::new();
    let [first, second] = [(); 2].map(|()| host.call(request(READ)));
    host.advance(10);
    host.answer(second, left(28));
    host.answer(first, left(29));
    assert_eq!(host.starts_of(40, request(READ)), 28);
}

#[test]
fn a_refusal_wins_over_a_count_that_says_plenty() {
    let mut host = Host::new();
    host.exchange(request(READ), Head { status: 429, ..left(90) });
    let next = host.call(request(READ));
    assert_eq!(host.wait_for(next), 5_000);
}

#[test]
fn of_two_policies_the_tighter_decides() {
    let mut host = Host::new();
    let reply = |day, second| head(200).with(count("day", 1_000, day, 50_000)).with(count("second", 5, second, 1_000));
    host.exchange(request(READ), reply(1, 0));
    let [last, too_many] = [(); 2].map(|()| host.call(request(READ)));
    assert_eq!(host.wait_for(last), 1_000);
    host.answer(last, head(200).with(count("day", 1_000, 0, 49_000)).with(count("second", 5, 4, 1_000)));
    assert_eq!(host.wait_for(too_many), 49_000);
}

#[test]
fn a_count_is_charged_as_the_quota_of_its_name_and_a_sync_leaves_a_tenth() {
    let mut host = Host::new();
    host.exchange(request(READ), head(200).with(count("tokens", 1_000, 500, 30_000)));
    assert_eq!([PREFETCH, READ].map(|lane| host.starts_of(9, request(lane).cost("tokens", 100))), [4, 1]);
}

#[test]
fn a_count_holds_only_its_own_scope_credentials_and_route() {
    let mut host = Host::new();
    host.exchange(request(READ).route("chat"), left(0));
    let other_key = Submission { address: Address { credentials: 7, path: 0 }, ..request(READ) };
    let others = [
        request(READ),
        request(READ).route("other"),
        request(READ).route("chat").scope("bob"),
        other_key.route("chat"),
    ];
    assert_eq!(others.map(|call| host.starts_now(call)), [true; 4]);
    assert!(!host.starts_now(request(READ).route("chat").path(7)));
}

#[test]
fn a_count_that_one_path_has_shown_holds_no_other() {
    let mut host = Host::new();
    host.exchange(request(READ).path(1), left(0));
    assert_eq!([1, 2].map(|path| host.starts_of(3, request(READ).path(path))), [0, 3]);
}

#[test]
fn a_count_that_every_reply_of_two_paths_has_shown_holds_a_new_path_for_five_seconds() {
    let mut host = Host::new();
    host.exchange(request(READ).path(1), left(1));
    host.exchange(request(READ).path(2), left(0));
    let [asks, waits] = [(); 2].map(|()| host.call(request(READ).path(3)));
    assert_eq!((host.wait_for(asks), host.attempts(waits)), (5_000, 0));
    host.answer(asks, head(200));
    assert_eq!((host.attempts(waits), host.starts_now(request(READ).path(4))), (1, true));
}

#[test]
fn after_the_longest_pause_one_call_goes_to_ask() {
    let mut host = Host::new();
    host.exchange(request(READ), head(200).with(count("requests", 100, 0, 3_600_000)));
    let [asks, waits] = [(); 2].map(|()| host.call(request(READ)));
    assert_eq!((host.wait_for(asks), host.attempts(waits)), (60_000, 0));
    host.answer(asks, head(200).with(count("requests", 100, 0, 3_540_000)));
    assert_eq!(host.wait_for(waits), 60_000);
}

#[test]
fn after_the_reset_one_call_asks_how_many_may_follow() {
    let mut host = Host::new();
    host.exchange(request(READ), left(0));
    let [asks, ..] = [(); 9].map(|()| host.call(request(READ)));
    assert_eq!((host.wait_for(asks), host.starts.len()), (30_000, 2));
    host.answer(asks, left(4));
    assert_eq!(host.starts.len(), 6);
}

#[test]
fn only_so_many_paths_are_remembered() {
    let mut host = Host::new();
    host.exchange(request(READ).path(0), left(0));
    let is_held = |host: &mut Host| !host.starts_now(request(READ).path(0));
    assert!(is_held(&mut host));
    (1..=10_000).for_each(|path| _ = host.exchange(request(READ).path(path), head(200)));
    assert!(!is_held(&mut host));
}

#[test]
fn only_so_many_parties_and_policies_are_remembered() {
    let mut host = Host::new();
    (1..100).for_each(|limit| {
        _ = host.exchange(request(READ), head(200).with(count("requests", 1_000 + limit, 900, 30_000)))
    });
    assert_eq!(host.engine.admission.learned_counts().count(), 32);
    for credentials in 1..=10_100 {
        host.exchange(Submission { address: Address { credentials, path: 0 }, ..request(READ) }, left(9));
    }
    assert_eq!(host.engine.admission.learned_counts().count(), 10_000);
}

/// A sync has gone through new paths until it was held, with a count of 100 an hour. Gives its next call.
fn walk(host: &mut Host, reply_to: impl Fn(u32, Head) -> Head) -> Handle {
    let mut remaining = 100;
    for path in 1..1_000 {
        let call = host.call(request(PREFETCH).path(path));
        if host.attempts(call) == 0 {
            assert_eq!(remaining, 10);
            return call;
        }
        let reply = reply_to(path, head(200).with(count("requests", 100, remaining - 1, 3_600_000)));
        remaining -= reply.allowances.len() as u64;
        host.answer(call, reply);
    }
    panic!("the sync was never held");
}

#[test]
fn a_sync_through_new_paths_leaves_a_tenth_and_asks_only_after_the_longest_pause() {
    for has_plain_replies in [false, true] {
        let mut host = Host::new();
        has_plain_replies.then(|| host.exchange(request(READ), head(200)));
        let next = walk(&mut host, |_, reply| reply);
        assert_eq!(host.wait_for(next), 60_000);
        assert!(host.starts_now(request(READ).path(5_000)));
    }
}

#[test]
fn a_sync_leaves_a_tenth_though_half_of_its_paths_show_no_count() {
    let mut host = Host::new();
    let next = walk(&mut host, |path, reply| if path % 2 == 0 { reply } else { head(200) });
    assert_eq!(host.wait_for(next), 60_000);
}

#[test]
fn a_sync_is_held_no_longer_once_its_new_paths_show_no_count() {
    let mut host = Host::new();
    let next = walk(&mut host, |_, reply| reply);
    host.wait_for(next);
    host.answer(next, head(200));
    (2_000..2_024).for_each(|path| _ = host.exchange(request(IMAGE).path(path), head(200)));
    assert_eq!(host.starts_of(5, request(IMAGE).path(3_000)), 5);
}

#[test]
fn a_count_that_a_sync_has_walked_holds_no_click_on_a_new_path() {
    let mut host = Host::with(|config| config.lanes.iter_mut().for_each(|lane| lane.rank = 1.0));
    host.exchange(request(READ), head(200));
    walk(&mut host, |_, reply| reply);
    assert_eq!(host.starts_of(20, request(READ).path(5_000)), 20);
}

#[test]
fn a_limit_that_changes_on_every_reply_leaves_the_queue_in_its_line() {
    let mut host = Host::new();
    let reply = |limit| head(200).with(count("requests", limit, 0, 1_000));
    host.exchange(request(READ), reply(5));
    let budgets = |host: &Host| Vec::from_iter(host.engine.admission.learned_counts());
    let first = budgets(&host);
    for (call, limit) in [(); 50].map(|()| host.call(request(READ))).into_iter().zip(6..) {
        assert_eq!(host.wait_for(call), 1_000);
        host.answer(call, reply(limit));
        assert_eq!(budgets(&host), first);
    }
}
