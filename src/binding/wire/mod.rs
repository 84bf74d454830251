//! How lib/ and the binding exchange data. All of the crate's `unsafe` is here.
//!
//! A call across N-API costs more with each argument, and a class method or an `External` several times what a plain
//! function does. So the arguments and results of frequent calls pass through a [`mailbox`] of typed arrays, whose
//! [`layout`] both sides share. Other threads reach JavaScript through the [`doorbell`].

pub mod doorbell;
pub mod layout;
pub mod mailbox;
