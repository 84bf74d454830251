//! What the disk says, and what has happened while it was asked.

use super::*;

fn with_disk(max_entries: usize) -> Host {
    Host::with(|config| (config.has_disk, config.cache.max_entries) = (true, max_entries))
}

/// An entry with a `ttl` of a second, which is kept for a minute more.
fn found(value: u32, age: u64, parts: &[&str]) -> Report {
    Report::Restored(Some(Restored {
        success: Success { value: ValueId(value), bytes: 10, etag: None },
        lifetime: Lifetime { age: Span::millis(age), ttl: Span::millis(1_000), stale: Span::millis(60_000) },
        parts: parts.iter().map(|key| (ScopeName::default(), key.as_bytes().into())).collect(),
    }))
}

#[test]
fn a_late_answer_does_not_bring_back_a_value_that_was_replaced_meanwhile() {
    let (mut host, list) = (with_disk(0), || read("list").ttl(1_000).persist());
    let first = host.call(list().fresh());
    host.report(first, Report::Restored(None));
    let second = host.call(list().fresh());
    host.succeed(first, 2);
    host.report(second, found(1, 0, &[]));
    assert_eq!(host.ask(list()), None);
}

#[test]
fn a_renewed_composite_is_stored_without_the_parts_of_the_old_one() {
    let mut host = with_disk(10);
    let page = host.call(run().key("page").ttl(1_000).persist());
    host.report(page, found(1, 5_000, &["old"]));
    host.fill(read("new").inside(page), 2);
    host.succeed(page, 3);
    let Some(DiskOrder::Write { parts, .. }) = host.orders.last() else { panic!("nothing was stored") };
    assert_eq!(Vec::from_iter(parts.iter().map(|(_, key)| &**key)), [b"new"]);
}

#[test]
fn a_call_that_the_disk_lacks_still_borrows_the_slot_of_its_operation() {
    let mut host = with_disk(10).lane(READ, slots(1));
    let outer = host.call(request(READ).operation());
    let inner = host.call(read("list").ttl(1_000).persist().within(outer));
    assert_eq!(host.attempts(inner), 0);
    host.report(inner, Report::Restored(None));
    assert_eq!(host.attempts(inner), 1);
}

#[test]
fn a_stored_composite_is_asked_for_again_only_if_a_part_may_have_gone() {
    let others = |count| vec!["other"; count];
    for (invalidated, is_served) in
        [(others(3), true), (vec!["part", "other"], false), ([vec!["part"], others(1_000)].concat(), false)]
    {
        let mut host = with_disk(10);
        let page = host.call(run().key("page").ttl(1_000).persist());
        invalidated.iter().for_each(|key| host.command(Command::Invalidate { prefix: key.as_bytes(), scope: None }));
        host.report(page, found(1, 0, &["part"]));
        assert_eq!(host.result(page), is_served.then_some(Ok((1, Source::Disk))));
        assert_eq!(matches!(host.orders.last(), Some(DiskOrder::Read { .. })), !is_served);
    }
}
