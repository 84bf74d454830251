//! The numbers that lib/ and the binding agree on. The build writes them into lib/'s typings.

use napi_derive::napi;

/// Places in the mailbox's numbers. Durations are milliseconds, and -1 stands for none.
#[napi]
#[derive(Clone, Copy)]
pub enum Slot {
    // From lib/. The mailbox's bytes hold a key, a scope, a service, a route, costs and keys to invalidate, end to
    // end.
    KeyEnd,
    ScopeEnd,
    ServiceEnd,
    RouteEnd,
    CostsEnd,
    InvalidatesEnd,
    Generation,
    Clock,
    Form,
    Format,
    BigIntegers,
    Flags,
    Lane,
    Priority,
    Outer,
    Encloser,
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
    HasLocalWork,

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
    Upload,

    Count,
}

/// The method that was called.
#[napi]
#[derive(Clone, Copy)]
pub enum Form {
    Run,
    Member,
    Request,
    Download,
    Stream,
    Fetch,
    Watch,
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
    Aborted = 64,
    MatchKey = 128,
    UploadProgress = 256,
    DefaultMaxBytes = 512,
    CacheRevalidate = 1024,
    CacheBypass = 2048,
    CacheAnyAge = 4096,
    RouteOnly = 8192,
    CancelsUnobserved = 16384,
    TellsQueue = 32768,
    Persists = 65536,
    Resumes = 131072,
}

#[napi]
pub enum OutcomeKind {
    /// With `Slot::Value`.
    Cached,
    /// With `Slot::Value`, and in `Slot::Flight` the renewal, if a new one is to be done.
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
    /// Flight, generation.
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
    /// Value; answer with `store`.
    Store,
    /// Value.
    Forget,
    /// Flight or -1; `takeText` gives the event.
    Observe,
    /// Flight; `takeText` gives the notice.
    TellQueue,
    SendToRedis,
}

#[napi]
pub enum ReasonKind {
    Value,
    /// `takeText` gives the message of these three.
    QueueFull,
    KeyedMutation,
    TooDear,
    ServiceDown,
    AlreadyAborted,
    StaleAccount,
    Closed,
    RefreshOverdue,
    Cycle,
    Unobserved,
}

#[napi]
pub enum SourceKind {
    Network,
    Joined,
    Cache,
    Stale,
    Disk,
}

#[napi]
pub enum CauseKind {
    Overran,
    /// The exchange's own reply, whose status the binding knows.
    Reply,
    /// An `HttpError` that was thrown.
    Status,
    Network,
    Timeout,
    QueueFull,
    ServiceDown,
    Ended,
    Aborted,
    BodyTooLarge,
    Other,
}

/// All but the first three come with `Slot::Flight`.
#[napi]
pub enum EventKind {
    /// The batch is over.
    None,
    /// The binding has dealt with it, and there may be actions.
    Handled,
    /// The oldest `flush` is done.
    Flushed,
    /// From the disk, with a body, `Status`, `Size`, `Content` and as its text a head. Answer with `restore`.
    Restored,
    /// With a head, a body, `Status`, `Size`, `Content` and `RetryAfter`.
    Reply,
    /// With a head, and in `Value` the entry that is still good.
    NotModified,
    /// With a head and `Status`.
    Opened,
    /// With a head and `Status`.
    CountsWanted,
    Readable,
    /// These two with `Size` and `Total`.
    Progress,
    Sent,
    /// With `Size`, and as its body what a stream had left unread.
    Transferred,
    /// With `Failure`, `Sent`, a stream's unread body, and as texts a message and a system code.
    Failed,
    /// With the request as head and body.
    Fetch,
    ReplyChunkWanted,
    /// With `Upload`, a number that changes when the body is to start over.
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
