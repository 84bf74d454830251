//! The native half of `arkme-coordinator`: [`engine`] decides, [`http`] moves bytes, [`disk`] keeps them, and
//! [`binding`] converts between those and JavaScript.

#[forbid(unsafe_code)]
mod base_url;
pub mod binding;
#[cfg(test)]
mod damage;
#[forbid(unsafe_code)]
mod disk;
#[forbid(unsafe_code)]
mod engine;
#[forbid(unsafe_code)]
mod http;

// Most of what one thread allocates the other frees, which the system's allocators do slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[cfg(all(feature = "fault-injection", not(debug_assertions)))]
compile_error!("fault injection is for tests and must not be in a release build");
