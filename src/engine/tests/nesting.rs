use super::*;

#[test]
fn inner_calls_inherit_scope_and_cancellation() {
    let mut host = Host::new();
    let outer = host.call(run().scope("public"));
    let middle = host.call(run().inside(outer));
    let inner = host.call(read("a").inside(middle));
    let joiner = host.call(read("a").scope("public"));
    host.abort(outer);
    assert_eq!([middle, inner, joiner].map(|call| host.result(call)), [ABORTED, ABORTED, None]);
    assert!(!joiner.leads());
}

#[test]
fn inner_calls_follow_the_outer_priority_unless_they_name_their_own() {
    let mut host = Host::new();
    host.pause(10);
    let outer = host.call(run().key("outer").priority(Background));
    let [own, follower] = [request(READ).priority(Ahead), request(READ)].map(|call| host.call(call.inside(outer)));
    host.call(run().key("outer"));
    host.resume();
    assert_eq!(host.starts, [outer, follower, own]);
}

#[test]
fn a_call_that_would_wait_for_itself_is_refused() {
    let mut host = Host::new();
    let [a, other] = ["a", "other"].map(|key| host.call(run().key(key)));
    let b = host.call(run().key("b").inside(a));
    assert_eq!(host.ask(run().key("a").inside(b)), Some(Err(Reason::Cycle)));
    assert_eq!(host.ask(run().key("a").inside(other)), None);
}

#[test]
fn a_batch_loads_sorted_distinct_ids_at_most_so_many_at_a_time() {
    let mut host = Host::new();
    let [c, a, _, gone, b] = ["c", "a", "a", "aa", "b"].map(|id| host.call(member(id, 2, 0)));
    host.abort(gone);
    host.call(run().key("reuses the id"));
    host.command(Command::EndTurn);
    let (first, second) = (host.loads[0].0, host.loads[2].0);
    assert_eq!(host.loads, [(first, a.flight()), (first, b.flight()), (second, c.flight())]);
    assert_ne!(first, second);
}

#[test]
fn a_batch_gathers_for_its_window_and_caches_each_member() {
    let mut host = Host::new();
    let a = host.call(member("a", 9, 10).ttl(100));
    host.command(Command::EndTurn);
    host.advance(9);
    assert!(host.loads.is_empty());
    host.advance(1);
    let load = host.loads[0].0;
    host.input(|engine, now| {
        engine.report(now, Some(load), Report::Succeeded(Success { value: ValueId(9), bytes: 0, etag: None }))
    });
    host.succeed(a, 1);
    assert_eq!(host.ask(member("a", 9, 10).ttl(100)), Some(Ok((1, Source::Cache))));
}

#[test]
fn a_load_stops_when_its_last_member_is_abandoned() {
    let mut host = Host::new();
    let [a, b] = ["a", "b"].map(|id| host.call(member(id, 9, 0)));
    host.command(Command::EndTurn);
    host.abort(a);
    assert!(host.stops.is_empty());
    host.abort(b);
    assert_eq!(host.stops, [host.loads[0].0]);
}

#[test]
fn a_load_may_not_wait_for_its_own_member_but_an_operation_may_join_itself_unawaited() {
    let mut host = Host::new();
    host.call(member("a", 9, 0));
    host.command(Command::EndTurn);
    let encloser = Some(host.loads[0].0);
    assert_eq!(host.ask(Submission { encloser, ..member("a", 9, 0) }), Some(Err(Reason::Cycle)));
    assert_eq!(host.ask(Submission { encloser, ..member("b", 9, 0) }), None);
    let own = host.call(run().key("own"));
    assert_eq!(host.ask(run().key("own").within(own)), None);
}

#[test]
fn a_primed_value_wins_over_a_load_that_is_under_way() {
    let mut host = Host::new();
    let asked = host.call(member("a", 9, 0).ttl(100));
    host.command(Command::EndTurn);
    host.command(Command::Prime(member("a", 9, 0).ttl(100), Success { value: ValueId(7), bytes: 1, etag: None }));
    let load = Some(host.loads[0].0);
    host.input(|engine, now| {
        engine.report(now, load, Report::Succeeded(Success { value: ValueId(9), bytes: 0, etag: None }))
    });
    host.succeed(asked, 1);
    assert_eq!(host.ask(member("a", 9, 0).ttl(100)), Some(Ok((7, Source::Cache))));
}
