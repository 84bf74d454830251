//! Bodies that stay in Rust's memory, for callers to copy from.

use napi::bindgen_prelude::{BufferSlice, External};
use napi::{Env, Error, Result};
use napi_derive::napi;

use super::coordinator::with;
use crate::http::Content;

/// In place of `take_body`. It is freed by `free_held`, or else when it is collected.
#[napi(catch_unwind, ts_return_type = "object")]
pub fn hold_body(handle: u32) -> External<Option<Vec<u8>>> {
    let Some(Content::Bytes(mut bytes)) = with(handle, |coordinator| coordinator.outbox.bodies.pop_front()) else {
        return External::new(None);
    };
    // The cache counts its length.
    bytes.shrink_to(bytes.len() + bytes.len() / 4);
    let size = bytes.capacity();
    External::new_with_size_hint(Some(bytes), size)
}

#[napi(catch_unwind)]
pub fn copy_held<'env>(
    env: &'env Env,
    #[napi(ts_arg_type = "object")] held: &External<Option<Vec<u8>>>,
) -> Result<BufferSlice<'env>> {
    BufferSlice::copy_from(env, held.as_deref().ok_or_else(|| Error::from_reason("the body has been freed"))?)
}

#[napi(catch_unwind)]
pub fn free_held(#[napi(ts_arg_type = "object")] held: &mut External<Option<Vec<u8>>>) {
    held.take();
}
