//! A busy host against model servers that say what is left.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const WINDOWS: u64 = 8;

/// Times are milliseconds.
#[derive(Clone, Copy, Debug)]
struct Server {
    limit: u64,
    window: u64,
    refills: bool,
    /// How far into a window the run begins.
    phase: u64,
    /// In shares of a request, `window` to one, so that refilling is exact.
    used: u64,
    counted_at: u64,
}

impl Server {
    fn answer(&mut self, now: u64) -> Head {
        let Self { limit, window, refills, phase, .. } = *self;
        if refills {
            self.used = self.used.saturating_sub((now - self.counted_at) * limit);
        } else if (now + phase) / window > (self.counted_at + phase) / window {
            self.used = 0;
        }
        self.counted_at = now;
        let has_room = self.used + window <= limit * window;
        self.used += if has_room { window } else { 0 };
        let reset_in = if refills { self.used.div_ceil(limit) } else { window - (now + phase) % window };
        let told = count("requests", limit, limit - self.used.div_ceil(window), reset_in);
        head(if has_room { 200 } else { 429 }).with(Allowance { refills, ..told })
    }
}

#[derive(Clone, Copy, Debug)]
struct Run {
    server: Server,
    concurrency: usize,
    /// The longest that a request or a reply is on its way.
    longest_way: u64,
    /// Whether each call has a new path, and all share a route.
    has_route: bool,
    seed: u64,
}

enum Event {
    Arrival { is_informed: bool },
    Reply(Head),
}

impl Run {
    /// Gives how many were accepted, and how many were refused of those that started after the first reply.
    fn play(mut self) -> (u64, u64) {
        let (mut host, mut random) =
            (Host::new().lane(READ, slots(self.concurrency)), fastrand::Rng::with_seed(self.seed));
        let (mut events, mut made, mut sent) = (BTreeMap::new(), 0, 0);
        let (mut now, mut has_reply, mut accepted, mut refused) = (0, false, 0, 0);
        while now < WINDOWS * self.server.window {
            while made < host.starts.len() + 4 {
                made += 1;
                host.call(if self.has_route { request(READ).route("all").path(made as u32) } else { request(READ) });
            }
            for index in std::mem::replace(&mut sent, host.starts.len())..sent {
                events
                    .insert((now + random.u64(1..=self.longest_way), index), Event::Arrival { is_informed: has_reply });
            }
            let Some(event) = events.first_entry().filter(|event| event.key().0 == now) else {
                let deadline = host.engine.next_deadline().0.div_ceil(1_000);
                let next = events.keys().next().map_or(deadline, |(at, _)| deadline.min(*at));
                host.advance(next - std::mem::replace(&mut now, next));
                continue;
            };
            match event.remove_entry() {
                ((_, index), Event::Arrival { is_informed }) => {
                    let head = self.server.answer(now);
                    accepted += u64::from(head.status == 200);
                    refused += u64::from(head.status == 429 && is_informed);
                    events.insert((now + random.u64(1..=self.longest_way), index), Event::Reply(head));
                }
                ((_, index), Event::Reply(head)) => {
                    has_reply = true;
                    host.answer(host.starts[index], head);
                }
            }
        }
        (accepted, refused)
    }
}

prop_compose! {
    /// Another program has spent some or all of the quota before the run.
    fn runs(longest_way: u64)(
        (limit, spent) in (2..50u64).prop_flat_map(|limit| (Just(limit), 0..=limit)),
        (window, phase) in (1..20u64).prop_flat_map(|seconds| (Just(seconds * 1_000), 0..seconds * 1_000)),
        (refills, has_route, seed) in any::<(bool, bool, u64)>(),
        concurrency in 4..30usize,
        longest_way in 1..=longest_way,
    ) -> Run {
        let server = Server { limit, window, refills, phase, used: spent * window, counted_at: 0 };
        Run { server, concurrency, longest_way, has_route, seed }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, max_shrink_iters: 32, ..Default::default() })]

    #[test]
    fn after_the_first_reply_a_server_never_has_to_refuse(run in runs(1_000)) {
        prop_assert_eq!(run.play().1, 0);
    }

    #[test]
    fn nearly_all_of_the_quota_is_used(run in runs(30)) {
        // The first window may be spent already.
        let (accepted, refused) = run.play();
        prop_assert!(refused == 0 && 10 * accepted >= 9 * (WINDOWS - 1) * run.server.limit, "{accepted}, {refused}");
    }
}
