//! The native half of `arkme-coordinator`: [`engine`] decides, [`http`] moves bytes, and [`binding`] converts
//! between them and JavaScript. All three share [`base_url`].

#[forbid(unsafe_code)]
mod base_url;
pub mod binding;
#[allow(dead_code)]
#[forbid(unsafe_code)]
mod disk;
#[forbid(unsafe_code)]
mod disk;
mod engine;
#[forbid(unsafe_code)]
mod http;

// Most of what one thread allocates the other frees, which the system's allocators do slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[cfg(all(feature = "fault-injection", not(debug_assertions)))]
compile_error!("fault injection is for tests and must not be in a release build");
