//! A watch that ends leaves nothing behind.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const KEYS: [&str; 3] = ["a", "b", "c"];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_table_keeps_a_row_once_the_watches_have_ended(steps in prop::collection::vec((0..9u8, 0..64usize, 0..3usize), 0..60)) {
        let mut host = Host::new();
        let (mut calls, mut values) = (Vec::<Handle>::new(), 10..);
        for (step, which, key) in steps {
            calls.retain(|call| host.result(*call).is_none());
            let leader = calls.get(which % calls.len().max(1)).copied().filter(|call| call.leads());
            let outer = leader.filter(|it| matches!(host.engine.flights[it.flight()].state, flights::State::Running));
            let keyed = || run().key(KEYS[key]).ttl(1_000);
            match (step, outer) {
                (0, _) => calls.push(host.call(Submission { work: Work::Watch, ..run() })),
                (1..=3, Some(outer)) => calls.push(host.call(keyed().inside(outer))),
                (4 | 5, Some(outer)) => host.succeed(outer, values.next().unwrap()),
                (6, Some(outer)) if key == 0 => host.abort(outer),
                (6, Some(outer)) => host.fail(outer, Cause::Network),
                (7, _) => host.command(Command::Invalidate { prefix: KEYS[key].as_bytes(), scope: None }),
                (8, _) => calls.push(host.call(keyed().fresh())),
                _ => {}
            }
        }
        for call in calls {
            if host.result(call).is_none() {
                host.abort(call);
            }
        }
        // An operation that was told to stop keeps its flight until it reports.
        for flight in std::mem::take(&mut host.stops) {
            host.input(|engine, now| engine.report(now, Some(flight), Report::Ended));
        }
        host.command(Command::Invalidate { prefix: b"", scope: None });
        prop_assert!(host.engine.watches.is_empty() && !host.engine.watches.has_due());
        prop_assert!(host.engine.flights.is_empty());
        prop_assert!(host.engine.cache.is_empty());
    }
}
