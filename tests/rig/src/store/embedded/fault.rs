//! What can go wrong with a request, and the rules that say to which requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::watch;

use super::Request;
use crate::process::wait_for;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    List,
    /// A listing of a few keys, which looks for a table's log.
    Probe,
    Get,
    Head,
    Put,
    Delete,
    CreateUpload,
    UploadPart,
    CompleteUpload,
    AbortUpload,
    Other,
}

#[derive(Clone)]
pub enum Fault {
    /// Does nothing and answers with this status and S3 error code. With 200 it is the error
    /// that S3 can send in the body of a completion.
    Status(u16, &'static str),
    /// Does nothing and answers exactly this.
    Reply {
        status: u16,
        headers: Vec<(&'static str, String)>,
        body: String,
    },
    /// Does nothing and redirects (307) to this URL.
    Redirect(String),
    /// Does nothing and closes the connection.
    Disconnect,
    /// Does the work, then closes the connection without answering.
    LoseReply,
    /// Does nothing and never answers.
    Stall,
    /// Leaves the work to [`super::Embedded::finish_deferred`]. It never answers, unless another
    /// fault does.
    Defer,
    /// Changes a byte of the request's body on its way.
    Corrupt,
    /// Closes the connection after this many bytes of the body.
    CutAfter(usize),
    /// Goes silent after this many bytes of the body.
    StallAfter(usize),
    /// Sends the body in pieces of `bytes`, pausing before each.
    Trickle {
        bytes: usize,
        pause: Duration,
    },
    /// Sends the body at this many bytes a second.
    Bandwidth(usize),
    /// Waits before doing the work.
    Latency(Duration),
    /// Sends the whole object, with status 200.
    IgnoreRange,
    IgnoreIfMatch,
    IgnoreIfNoneMatch,
    /// Stores no header of a new object's.
    DropMetadata,
    /// Labels the reply `Content-Encoding: gzip`, as for an object stored with that header.
    GzipEncoding,
    /// Sets a header of the reply.
    Header(&'static str, String),
    /// Removes a header from the reply.
    NoHeader(&'static str),
    /// Lists at most this many keys a page.
    PageSize(usize),
    /// Puts an empty page before each page of a listing.
    EmptyPages,
    /// Lists keys as they are, though asked to URL-encode them.
    IgnoreEncodingType,
    /// See [`super::Embedded::hook`].
    Hook(Arc<dyn Fn(&Request) + Send + Sync>),
    /// See [`super::Embedded::gate`].
    Hold(watch::Receiver<()>),
}

type Condition = Arc<dyn Fn(&Request) -> bool + Send + Sync>;

/// Which requests a fault applies to: `Rule::on(Op::Get).key("a.csv").after(1).times(3)`.
#[derive(Clone, Default)]
pub struct Rule {
    conditions: Vec<Condition>,
    after: usize,
    times: Option<usize>,
}

impl Rule {
    pub fn any() -> Self {
        Self::default()
    }

    pub fn on(op: Op) -> Self {
        Self::any().when(move |request| request.op == op)
    }

    pub fn bucket(self, bucket: &str) -> Self {
        let bucket = bucket.to_owned();
        self.when(move |request| request.bucket == bucket)
    }

    /// Only keys that contain `part`.
    pub fn key(self, part: &str) -> Self {
        let part = part.to_owned();
        self.when(move |request| request.key.contains(&part))
    }

    pub fn when(mut self, condition: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Self {
        self.conditions.push(Arc::new(condition));
        self
    }

    /// Spares the first `count` matching requests.
    pub fn after(self, count: usize) -> Self {
        Self {
            after: count,
            ..self
        }
    }

    /// Stops after `count` requests.
    pub fn times(self, count: usize) -> Self {
        Self {
            times: Some(count),
            ..self
        }
    }
}

impl From<Op> for Rule {
    fn from(op: Op) -> Self {
        Self::on(op)
    }
}

/// A fault in force.
#[derive(Clone)]
pub struct Scripted {
    rule: Rule,
    fault: Fault,
    matched: Arc<AtomicUsize>,
}

impl Scripted {
    pub(super) fn new(rule: Rule, fault: Fault) -> Self {
        Self {
            rule,
            fault,
            matched: Arc::default(),
        }
    }

    pub(super) fn apply(&self, request: &Request) -> Option<Fault> {
        if !self.rule.conditions.iter().all(|holds| holds(request)) {
            return None;
        }
        let earlier = self
            .matched
            .fetch_add(1, Ordering::SeqCst)
            .checked_sub(self.rule.after)?;
        (earlier < self.rule.times.unwrap_or(usize::MAX)).then(|| self.fault.clone())
    }

    /// How many requests it has struck.
    pub fn hits(&self) -> usize {
        let struck = self
            .matched
            .load(Ordering::SeqCst)
            .saturating_sub(self.rule.after);
        struck.min(self.rule.times.unwrap_or(usize::MAX))
    }

    /// Waits until it has struck a request.
    #[track_caller]
    pub fn wait(&self) {
        wait_for("a matching request", || Ok((self.hits() > 0).then_some(()))).unwrap();
    }
}

/// Holds requests until it is opened or dropped.
pub struct Gate {
    scripted: Scripted,
    _closed: watch::Sender<()>,
}

impl Gate {
    pub(super) fn new(script: impl FnOnce(Fault) -> Scripted) -> Self {
        let (closed, waiter) = watch::channel(());
        Self {
            scripted: script(Fault::Hold(waiter)),
            _closed: closed,
        }
    }

    /// Waits until a request is held.
    #[track_caller]
    pub fn wait(&self) {
        self.scripted.wait();
    }

    /// How many requests have arrived.
    pub fn hits(&self) -> usize {
        self.scripted.hits()
    }

    pub fn open(self) {}
}
