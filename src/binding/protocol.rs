//! The numbers that lib/ and the binding agree on. The build writes them into lib/'s typings.

use napi_derive::napi;

/// Places in the mailbox's numbers. Durations are milliseconds, and -1 stands for none.
#[napi]
#[derive(Clone, Copy)]
pub enum Slot {
    // From lib/. The mailbox's bytes hold a key, a scope, a service and keys to invalidate, end to end.
    KeyEnd,
    ScopeEnd,
    ServiceEnd,
    InvalidatesEnd,
    Clock,
    Form,
    Flags,
    Lane,
    Priority,
    Generation,
    Outer,
    Retry,
    Timeout,
    Ttl,
    StaleWhileRevalidate,
    StaleIfError,
    Cooldown,
    MaxBytes,
    UploadLength,
    BatchId,
    BatchSize,
    BatchWindow,

    // To lib/, after every call that can change anything.
    ActionsEnd,
    Now,
    Deadline,
    Sweep,

    // To lib/, about an outcome or an event.
    Call,
    Flight,
    Value,
    Reason,
    Service,
    Status,
    Size,
    Total,
    RetryAfter,
    Content,
    Failure,
    Sent,

    Count,
}

/// The method that was called, and the form of its result.
#[napi]
#[derive(Clone, Copy)]
pub enum Form {
    Run,
    Member,
    Request,
    RequestJson,
    RequestText,
    RequestBytes,
    Download,
    Stream,
    Fetch,
}

#[napi]
#[derive(Clone, Copy)]
pub enum Flag {
    Fresh = 1,
    Classified = 2,
    NoCredentials = 4,
    RedirectError = 8,
    RedirectManual = 16,
    Progress = 32,
}

#[napi]
pub enum OutcomeKind {
    /// With `Slot::Value`.
    Cached,
    /// With `Slot::Value`, and in `Slot::Flight` the refresh, if a new one is to be done.
    Stale,
    /// With `Slot::Reason` and `Slot::Value`.
    Refused,
    /// These two with `Slot::Call` and `Slot::Flight`.
    Leading,
    Joined,
}

/// An action is this and three more integers.
#[napi]
pub enum ActionKind {
    /// Flight, attempt.
    Start,
    /// Flight, reason, value.
    Stop,
    /// Flight.
    TimedOut,
    /// Flight.
    Refresh,
    /// Flight, member.
    Load,
    /// Call, source, value.
    Resolve,
    /// Call, reason, value.
    RejectSent,
    /// Call, reason, value.
    RejectUnsent,
    /// Flight.
    Release,
    /// Value.
    Forget,
    /// Flight or -1; `takeText` gives the event.
    Observe,
}

#[napi]
pub enum ReasonKind {
    Value,
    /// `takeText` says whose queue.
    QueueFull,
    StaleAccount,
    Closed,
    RefreshOverdue,
    Cycle,
}

#[napi]
pub enum SourceKind {
    Network,
    Joined,
    Cache,
    Stale,
}

#[napi]
pub enum CauseKind {
    Overran,
    Transient,
    Status,
    Incidental,
    Other,
}

/// All but the first two come with `Slot::Flight`.
#[napi]
pub enum EventKind {
    /// The batch is over.
    None,
    /// The binding has dealt with it, and there may be actions.
    Handled,
    /// With a head, a body, `Status`, `Size`, `Content` and `RetryAfter`.
    Reply,
    /// With a head and `Status`.
    Opened,
    Readable,
    /// With `Size` and `Total`.
    Progress,
    /// With `Size`, and as its body what a stream had left unread.
    Transferred,
    /// With `Failure`, `Sent`, a stream's unread body, and as texts a message and a system code.
    Failed,
    /// With the request as head and body.
    Fetch,
    ReplyChunkWanted,
    FirstUploadChunkWanted,
    UploadChunkWanted,
    NodeRootsWanted,
}

#[napi]
pub enum ContentKind {
    Empty,
    Bytes,
    Text,
    Json,
    MarkedJson,
}

#[napi]
pub enum FailureKind {
    Network,
    BodyTooLarge,
    Decode,
    Redirect,
    File,
    Internal,
}
