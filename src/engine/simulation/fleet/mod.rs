//! Several real engines that share one service, against a model of the [`script`].
//!
//! In a [`storm`], one seed draws the limits, the work and the faults, and the [`upstream`] checks that no limit is
//! passed. The [`promises`] are set scenes, on how much each process gets and what happens in an outage.
//! The [`corners`] are scenes with shares too small to split, and with processes that rest, sleep or exit.
//!
//! ```sh
//! cargo test thousand_processes -- --nocapture   # how the load on Redis grows
//! SIMULATION_STEPS=1000000 cargo test long_simulation_of_fleets -- --ignored
//! ```

mod corners;
mod process;
mod promises;
mod script;
mod storm;
mod upstream;
mod world;

pub(super) use self::storm::simulate;
