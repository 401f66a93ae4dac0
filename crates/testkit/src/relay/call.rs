//! A request that came to the relay, and what can be done to it.

use std::time::Instant;

use http::Method;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answers with this status and `Retry-After: 1`, and passes nothing on.
    Answer(u16),
    /// Ends a watch as the API server does when its version is too old.
    Expire,
    /// Ends a watch in good order, as the API server does when its time is up.
    End,
    /// Passes the request on, and resets the stream instead of replying.
    LoseReply,
    /// Passes the request on, and drops every connection, with the watches.
    Cut,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    /// Without the query.
    pub path: String,
    pub is_watch: bool,
    pub body: Value,
    pub arrived: Instant,
    pub fault: Option<Fault>,
    /// The API server's, once it has answered.
    pub status: Option<u16>,
}

impl Call {
    pub fn is_binding(&self) -> bool {
        self.path.ends_with("/binding")
    }

    pub fn is_write(&self) -> bool {
        self.method != Method::GET
    }

    pub fn is_volume_write(&self) -> bool {
        self.is_write() && self.path.contains("/persistentvolumes/")
    }

    /// Whether it gives out room or a volume.
    pub fn is_grant(&self) -> bool {
        self.is_binding() || self.is_volume_write()
    }
}
