use super::*;

const fn cached(value: u32) -> Settled {
    Some(Ok((value, Source::Cache)))
}

const fn stale(value: u32) -> Settled {
    Some(Ok((value, Source::Stale)))
}

fn fill_with_etag(host: &mut Host) {
    let call = host.call(read("a").ttl(100));
    host.report(call, Report::Succeeded(Success { value: ValueId(1), bytes: 10, etag: Some(b"tag"[..].into()) }));
}

fn offered(host: &Host) -> Option<ValueId> {
    host.last_start.as_ref()?.revalidates.as_ref().map(|value| value.id)
}

#[test]
fn an_entry_is_served_while_younger_than_its_own_ttl_and_the_callers() {
    for (own, asked) in [(100, 500), (500, 100)] {
        let mut host = Host::new();
        host.fill(read("a").ttl(own), 1);
        host.advance(99);
        assert_eq!(host.ask(read("a").ttl(asked)), cached(1));
        host.advance(1);
        assert_eq!(host.ask(read("a").ttl(asked)), None);
    }
}

#[test]
fn the_longest_ttl_among_the_waiters_governs_the_entry() {
    let mut host = Host::new();
    let [first, ..] = [0, 500, 100].map(|ttl| host.call(read("a").ttl(ttl)));
    host.succeed(first, 1);
    host.advance(499);
    assert_eq!(host.ask(read("a").ttl(500)), cached(1));
}

#[test]
fn fresh_replaces_the_entry_and_an_older_flight_does_not() {
    for ttl in [0, 100] {
        let mut host = Host::new();
        host.fill(read("a").ttl(100), 1);
        let [old, new] = [(); 2].map(|()| host.call(read("a").ttl(ttl).fresh()));
        host.succeed(new, 3);
        host.succeed(old, 2);
        assert_eq!(host.ask(read("a").ttl(100)), cached(3));
    }
}

#[test]
fn a_call_with_no_ttl_leaves_the_entry_alone() {
    let mut host = Host::new();
    host.fill(read("a").ttl(100), 1);
    host.fill(read("a"), 2);
    assert_eq!((host.ask(read("a").ttl(100)), &host.forgotten[..]), (cached(1), &[2][..]));
}

#[test]
fn invalidating_covers_a_prefix_in_the_scope_named_or_in_all() {
    let calls = || [read("a;1;"), read("a;1;").scope("public"), read("b;")].map(|call| call.ttl(100));
    let cases: [(Option<&[u8]>, _); 3] = [
        (None, [None, None, cached(1)]),
        (Some(b"public"), [cached(1), None, cached(1)]),
        (Some(b"unknown"), [cached(1); 3]),
    ];
    for (scope, expected) in cases {
        let mut host = Host::new();
        calls().into_iter().for_each(|call| host.fill(call, 1));
        host.command(Command::Invalidate { prefix: b"a;", scope: scope.map(ScopeChoice::Named) });
        assert_eq!(calls().map(|call| host.ask(call)), expected);
    }
}

#[test]
fn a_fenced_flight_answers_its_waiters_and_leaves_nothing() {
    let mut host = Host::new();
    let [old, failing] = ["a", "ab"].map(|key| host.call(read(key).ttl(100).cooldown(100)));
    host.fill(request(WRITE).invalidates("a"), 9);
    assert!(host.call(read("a").ttl(100)).leads());
    host.succeed(old, 1);
    host.fail(failing, Cause::Other);
    assert_eq!(host.result(old), Some(Ok((1, Source::Network))));
    assert_eq!(["a", "ab"].map(|key| host.ask(read(key).ttl(100))), [None, None]);
}

#[test]
fn an_aborted_write_invalidates_at_once_and_again_when_it_ends() {
    let mut host = Host::new();
    let write = host.call(request(WRITE).operation().invalidates("a"));
    host.fill(read("a").ttl(100), 1);
    host.abort(write);
    host.fill(read("a").ttl(100), 2);
    host.report(write, Report::Ended);
    assert_eq!(host.ask(read("a").ttl(100)), None);
}

#[test]
fn the_least_recently_used_entry_goes_first() {
    let mut one = Host::new();
    one.fill(read("a").ttl(100), 1);
    let size = one.engine.stats(one.now).cache.bytes;
    for (max_entries, max_bytes) in [(2, usize::MAX), (100, 2 * size)] {
        let mut host =
            Host::with(|config| (config.cache.max_entries, config.cache.max_bytes) = (max_entries, max_bytes));
        host.fill(read("a").ttl(100), 1);
        host.fill(read("b").ttl(100), 2);
        host.call(read("a").ttl(100));
        host.fill(read("c").ttl(100), 3);
        assert_eq!(host.forgotten, [2]);
        let cache = host.engine.stats(host.now).cache;
        assert_eq!((cache.entries, cache.bytes), (2, 2 * size));
    }
}

#[test]
fn a_value_too_large_to_keep_is_delivered_and_evicts_nothing() {
    let mut host = Host::with(|config| config.cache.max_bytes = 100);
    host.fill(read("a").ttl(100), 1);
    let large = host.call(read("b").ttl(100));
    host.report(large, Report::Succeeded(Success { value: ValueId(2), bytes: 100, etag: None }));
    assert_eq!((host.result(large), &host.forgotten[..]), (Some(Ok((2, Source::Network))), &[2][..]));
}

#[test]
fn expired_entries_are_freed_on_the_next_whole_second() {
    let mut host = Host::new();
    host.fill(read("a").ttl(100), 1);
    assert_eq!((host.engine.next_sweep(), host.engine.next_deadline()), (Time(1_000_000), Time::NEVER));
    host.advance(1_000);
    host.input(|engine, now| engine.tick(now, now));
    assert_eq!((&host.forgotten[..], host.engine.cache.is_empty()), (&[1][..], true));
}

#[test]
fn a_cooldown_gives_the_error_again_for_nine_tenths_of_its_time_or_more() {
    let mut host = Host::new();
    let keys = Vec::from_iter((0..50).map(|key| key.to_string()));
    for key in &keys {
        let call = host.call(read(key).cooldown(1_000));
        host.report(call, Report::Failed(Failure { bytes: 1_000, ..failure(Cause::Other) }));
    }
    let cooling = [899, 51, 50].map(|millis| {
        host.advance(millis);
        keys.iter().filter(|key| host.ask(read(key)) == FAILED).count()
    });
    assert!(matches!(cooling, [50, 10..40, 0]), "{cooling:?}");
}

#[test]
fn only_a_failure_that_says_something_about_the_key_starts_a_cooldown() {
    let cases = [
        (status(404), None, FAILED),
        (status(404), Some(false), None),
        (status(401), None, None),
        (Cause::Aborted, None, None),
    ];
    for (cause, remember, expected) in cases {
        let mut host = Host::new();
        let call = host.call(read("a").cooldown(1_000));
        host.judge(call, cause, Verdict { remember, ..Verdict::default() });
        assert_eq!(host.ask(read("a")), expected);
        assert_eq!(host.ask(read("a").fresh()), None);
    }
}

#[test]
fn a_stale_entry_is_served_at_once_while_one_refresh_runs_in_the_background() {
    let mut host = Host::new();
    let call = || read("a").ttl(100).stale_while_revalidate(100);
    host.fill(call(), 1);
    host.advance(100);
    host.pause(10);
    let [first, second, other] = [call(), call(), request(READ).priority(Ahead)].map(|call| host.call(call));
    let leaver = host.call(read("a"));
    host.abort(leaver);
    host.resume();
    assert_eq!((host.result(first), host.result(second)), (stale(1), stale(1)));
    assert_eq!(host.starts[1..], [other, first]);
    host.succeed(first, 2);
    assert_eq!(host.ask(call()), cached(2));
}

#[test]
fn only_a_retryable_failure_within_the_grace_gives_the_old_value() {
    let cases = [(199, Cause::Network, stale(1)), (199, Cause::Other, FAILED), (200, Cause::Network, FAILED)];
    for (age, cause, expected) in cases {
        let mut host = Host::new();
        let call = || read("a").ttl(100).stale_if_error(100).cooldown(50);
        host.fill(call(), 1);
        host.advance(age);
        let failing = host.call(call());
        host.fail(failing, cause);
        assert_eq!((host.result(failing), host.ask(call())), (expected, expected));
    }
}

#[test]
fn an_expired_entry_with_an_etag_can_be_renewed_for_ten_minutes() {
    let mut host = Host::new();
    fill_with_etag(&mut host);
    host.advance(600_099);
    let call = host.call(read("a").ttl(100));
    assert_eq!(offered(&host), Some(ValueId(1)));
    host.renew(call);
    assert_eq!(host.ask(read("a").ttl(100)), cached(2));
    host.advance(600_100);
    host.call(read("a").ttl(100));
    assert_eq!(offered(&host), None);
}

#[test]
fn fresh_offers_the_etag_too() {
    let mut host = Host::new();
    fill_with_etag(&mut host);
    host.call(read("a").fresh());
    assert_eq!(offered(&host), Some(ValueId(1)));
}

#[test]
fn a_retry_does_not_offer_an_entry_that_has_been_invalidated() {
    let mut host = Host::new();
    fill_with_etag(&mut host);
    host.advance(100);
    let call = host.call(read("a").ttl(100).retry(1));
    host.fail(call, Cause::Network);
    host.command(Command::Invalidate { prefix: b"a", scope: None });
    host.advance(300);
    assert_eq!((host.attempts(call), offered(&host)), (2, None));
}

#[test]
fn a_failed_fresh_call_gets_no_old_value_unless_it_asked_for_one() {
    let mut host = Host::new();
    host.fill(read("a").ttl(100), 1);
    let call = host.call(read("a").ttl(100).fresh().invalidates("other"));
    host.fail(call, Cause::Network);
    assert_eq!(host.result(call), FAILED);
}

#[test]
fn the_last_flight_to_start_before_an_invalidation_starts_no_cooldown() {
    let mut host = Host::new();
    let call = host.call(read("a").cooldown(100));
    host.command(Command::Invalidate { prefix: b"a", scope: None });
    host.fail(call, Cause::Other);
    assert_eq!(host.ask(read("a")), None);
}

#[test]
fn a_refresh_of_a_stale_entry_displaces_nobody() {
    let mut host = Host::new().lane(READ, room(1));
    let call = || read("a").stale_while_revalidate(100);
    host.fill(call(), 1);
    host.pause(10);
    let queued = host.call(request(READ).priority(Ahead));
    assert_eq!((host.ask(call()), host.result(queued)), (stale(1), None));
}

#[test]
fn a_refresh_falls_back_to_the_background_when_its_last_caller_leaves() {
    let mut host = Host::new();
    let call = || read("a").stale_while_revalidate(100);
    host.fill(call(), 1);
    host.pause(10);
    let [refresh, other, leaver] = [call(), request(READ).priority(Ahead), read("a")].map(|call| host.call(call));
    host.abort(leaver);
    host.resume();
    assert_eq!(host.starts[1..], [other, refresh]);
}

#[test]
fn the_lane_that_holds_most_of_the_cache_gives_way() {
    let mut host = Host::with(|config| config.cache.max_entries = 3);
    host.fill(read("list").ttl(100), 1);
    for (value, key) in (2..).zip(["a", "b", "c", "d"]) {
        host.fill(request(IMAGE).key(key).ttl(100), value);
    }
    assert_eq!(host.forgotten, [2, 3]);
}

#[test]
fn a_value_that_grows_counts_at_its_new_size() {
    let mut host = Host::with(|config| config.cache.max_bytes = 1_000);
    host.fill(read("a").ttl(100), 1);
    host.fill(read("b").ttl(100), 2);
    host.command(Command::Resize { value: ValueId(2), bytes: 500 });
    assert!(host.forgotten.is_empty());
    host.command(Command::Resize { value: ValueId(1), bytes: 500 });
    assert_eq!((&host.forgotten[..], host.engine.stats(host.now).cache.entries), (&[2][..], 1));
}

#[test]
fn a_pause_gives_old_values_at_once_and_one_renewal_waits_behind_them() {
    let mut host = Host::new().lane(READ, slots(1));
    let patient = |key| read(key).ttl(10).stale_if_error(1_000);
    host.fill(patient("a"), 1);
    host.fill(patient("b"), 2);
    host.advance(10);
    let (running, queued) = (host.call(request(READ)), host.call(patient("a")));
    host.pause(100);
    let [first, second] = [(); 2].map(|()| host.ask(patient("b")));
    assert_eq!([host.result(queued), first, second], [1, 2, 2].map(|value| Some(Ok((value, Source::Stale)))));
    assert_eq!(host.engine.stats(host.now).lanes["interactive-read"].queued, 2);
    host.succeed(running, 3);
    host.advance(100);
    host.succeed(queued, 4);
    assert_eq!(host.ask(patient("a")), Some(Ok((4, Source::Cache))));
}

#[test]
fn a_caller_answered_early_leaves_the_flight_to_fail_for_the_others_and_nothing_is_kept() {
    let mut host = Host::new();
    let [fussy, content] = [(); 2].map(|()| host.call(read("a").ttl(100)));
    let Outcome::Joined { call, .. } = content.outcome else { panic!("it did not join") };
    host.report(fussy, Report::Answered { calls: vec![call], value: ValueId(1) });
    host.fail(fussy, Cause::Other);
    assert_eq!([fussy, content].map(|call| host.result(call)), [FAILED, Some(Ok((1, Source::Joined)))]);
    assert!(host.call(read("a").ttl(100)).leads());
}
