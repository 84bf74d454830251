//! A seeded simulation of the real engine.
//!
//! One seed [`draw`]s the limits, the work and the faults, and the [`host`] feeds them to the engine. A [`model`]
//! sees only those inputs and the engine's actions, and works out by brute force what ought to happen: to each
//! call and flight in [`lifecycle`], at each start in [`schedule`], after each reply in [`replies`], in the
//! [`queues`], and to each value in [`provenance`]. Then the faults stop, and everything must drain. The same seed then
//! runs the simulation of [`nesting`]. That of accounts and [`restarts`] has tests of its own, as has
//! that of a [`fleet`].
//!
//! `cargo test` runs a fixed set of seeds. To run longer, from any first seed:
//!
//! ```sh
//! SIMULATION_STEPS=100000000 SIMULATION_SEED=0 CARGO_PROFILE_RELEASE_LTO=off \
//!     cargo test --release long_simulation -- --ignored --nocapture
//! ```
//!
//! That runs all the long tests. `long_simulation_of_restarts` is the one for accounts and the disk.

mod breaker;
mod budget;
mod draw;
mod fleet;
mod host;
mod lifecycle;
mod limits;
mod model;
mod nesting;
mod provenance;
mod queues;
mod quota;
mod replies;
mod restarts;
mod schedule;
mod waiting;

use self::host::Host;

const STEPS_PER_SEED: u64 = 1_000;
const QUICK_SEEDS: u64 = 60;
const QUICK_SEEDS_OF_RESTARTS: u64 = 350;

/// Says how to replay a run that panics, whether in a checker or in the engine.
struct Replay(u64);

impl Drop for Replay {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let variables = format!("SIMULATION_SEED={} SIMULATION_STEPS={STEPS_PER_SEED}", self.0);
            eprintln!("seed {} failed. Replay it: {variables} cargo test long_simulation -- --ignored", self.0);
        }
    }
}

/// Gives a digest of all that the engine did.
fn simulate(seed: u64) -> u64 {
    let _replay = Replay(seed);
    let mut host = Host::new(seed);
    (0..STEPS_PER_SEED).for_each(|_| host.step());
    host.drain();
    nesting::simulate(seed);
    host.digest()
}

#[test]
fn the_engine_keeps_its_promises_under_a_fixed_set_of_seeds() {
    (0..QUICK_SEEDS).for_each(|seed| _ = simulate(seed));
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(simulate(1), simulate(1));
    assert_ne!(simulate(1), simulate(2));
}

#[test]
fn no_value_crosses_an_account_a_logout_or_an_invalidation() {
    (0..QUICK_SEEDS_OF_RESTARTS).for_each(simulate_restarts);
}

fn simulate_restarts(seed: u64) {
    let _replay = Replay(seed);
    restarts::simulate(seed, STEPS_PER_SEED);
}

fn run_long(simulate: fn(u64)) {
    let variable = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().expect(name));
    let first = variable("SIMULATION_SEED", 0);
    let seeds = variable("SIMULATION_STEPS", 10_000_000).div_ceil(STEPS_PER_SEED);
    (first..first + seeds).for_each(simulate);
    println!("{} steps passed, in {seeds} seeds from {first}", seeds * STEPS_PER_SEED);
}

#[test]
#[ignore = "runs for as many steps as SIMULATION_STEPS says"]
fn long_simulation() {
    run_long(|seed| _ = simulate(seed));
}

#[test]
#[ignore = "runs for as many steps as SIMULATION_STEPS says"]
fn long_simulation_of_restarts() {
    run_long(simulate_restarts);
}

#[test]
#[ignore = "runs for as many steps as SIMULATION_STEPS says"]
fn long_simulation_of_fleets() {
    run_long(fleet::simulate);
}
