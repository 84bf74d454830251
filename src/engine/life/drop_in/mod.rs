//! The steps that differ for the drop-in: how a call is [`submit`]ted, how its flight takes its turn in the [`queue`],
//! and how that comes to an [`end`].

mod end;
mod queue;
mod submit;
