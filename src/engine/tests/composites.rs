//! A composite goes with every key that its value was made of.

use super::*;

fn composite(key: &str) -> Submission<'_> {
    run().key(key).ttl(1_000)
}

fn invalidate(host: &mut Host, key: &str) {
    host.command(Command::Invalidate { prefix: key.as_bytes(), scope: None });
}

/// Leaves an entry for `inner` that is made of `part`, and past its `ttl`.
fn with_old_inner(inner: Submission) -> Host {
    let mut host = Host::new();
    let inner = host.call(inner);
    host.fill(read("part").inside(inner), 1);
    host.succeed(inner, 2);
    host.advance(1_000);
    host
}

fn assert_goes_with_part(mut host: Host, outer: Handle) {
    host.succeed(outer, 3);
    assert_eq!(host.ask(composite("outer")), Some(Ok((3, Source::Cache))));
    invalidate(&mut host, "part");
    assert!(host.call(composite("outer")).leads());
}

#[test]
fn it_goes_with_the_parts_of_an_old_value_that_it_got_in_place_of_an_error() {
    let inner = || composite("inner").stale_if_error(60_000);
    let mut host = with_old_inner(inner());
    let outer = host.call(composite("outer"));
    let failing = host.call(inner().inside(outer));
    host.fail(failing, Cause::Network);
    assert_eq!(host.result(failing), Some(Ok((2, Source::Stale))));
    assert_goes_with_part(host, outer);
}

#[test]
fn it_goes_with_the_parts_of_an_old_value_that_it_got_in_a_pause() {
    let inner = || request(IMAGE).operation().key("inner").ttl(1_000).stale_if_error(60_000);
    let mut host = with_old_inner(inner()).lane(IMAGE, slots(1));
    host.call(request(IMAGE));
    let outer = host.call(composite("outer"));
    let waiting = host.call(inner().inside(outer));
    host.pause(100);
    assert_eq!(host.result(waiting), Some(Ok((2, Source::Stale))));
    assert_goes_with_part(host, outer);
}

#[test]
fn it_goes_with_the_parts_of_one_that_once_waited_for_it() {
    let mut host = Host::new();
    let (outer, inner) = (host.call(composite("outer")), host.call(composite("inner")));
    let given_up = host.call(composite("outer").inside(inner));
    host.abort(given_up);
    host.call(composite("inner").inside(outer));
    host.fill(read("part").inside(inner), 1);
    host.succeed(inner, 2);
    assert_goes_with_part(host, outer);
}

#[test]
fn it_goes_with_a_key_that_is_invalidated_by_a_call_that_its_read_displaces() {
    let mut host = Host::new().lane(READ, slots(1)).lane(READ, room(1));
    host.call(request(READ));
    host.call(request(READ).priority(Background).invalidates("part"));
    let outer = host.call(composite("outer"));
    host.call(read("part").inside(outer));
    assert!(host.call(composite("outer")).leads());
}

#[test]
fn those_that_waited_for_each_other_in_a_circle_are_freed() {
    let (mut host, keys) = (Host::new(), ["a", "b", "c"]);
    let composites = keys.map(|key| host.call(run().key(key)));
    for (outer, key) in composites.into_iter().zip(["b", "c", "a"]) {
        let given_up = host.call(run().key(key).inside(outer));
        host.abort(given_up);
    }
    (1..).zip(composites).for_each(|(value, composite)| host.succeed(composite, value));
    assert!(host.engine.cache.is_empty());
}

#[test]
fn one_that_builds_on_its_last_value_keeps_its_parts_and_not_every_version() {
    let mut host = Host::new();
    let mut version = host.call(composite("outer"));
    host.fill(read("part").inside(version), 1);
    for value in 10..20 {
        host.succeed(version, value);
        version = host.call(composite("outer").fresh());
        assert_eq!(host.ask(composite("outer").inside(version)), Some(Ok((value, Source::Cache))));
    }
    assert_eq!(host.engine.cache.readings(), 2);
    assert_goes_with_part(host, version);
}
