//! A table's command, run once by the shell: its output is read, or its input written.

mod process;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::{BoxFuture, FutureExt, MaybeDone, maybe_done};
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::oneshot;

use self::process::{Group, Started};
use super::Account;
use super::descriptors::Descriptor;
use super::pipe::{Conduit, Content, Item};
use crate::definition::{AllowedLocation, Command};
use crate::{Error, Result, SqlState};

/// What a pipe holds.
const PIECE_BYTES: usize = 64 << 10;
/// So much of the end of its standard error is kept.
const MESSAGE_BYTES: usize = 4 << 10;
/// As for `COPY`'s programs.
const COMMAND_FAILED: SqlState = SqlState(*b"38000");

#[derive(Debug)]
pub struct Shell {
    account: Account,
    command: Command,
}

/// A command that has been started, with the backend's end of its pipe for rows.
struct Run<P> {
    /// First, so that a command that is given up never takes its input for complete.
    _group: Group,
    pipe: P,
    verdict: MaybeDone<BoxFuture<'static, Result<()>>>,
    _descriptors: [Descriptor; 3],
}

impl Shell {
    pub fn new(account: &Account, command: &Command) -> Self {
        Self {
            account: account.clone(),
            command: command.clone(),
        }
    }

    async fn start<P>(&self, writes: bool, pipe: fn(OwnedFd) -> io::Result<P>) -> Result<Run<P>> {
        let descriptors = [
            Descriptor::lasting().await?,
            Descriptor::lasting().await?,
            Descriptor::lasting().await?,
        ];
        let mut command = process::shell(&self.command.text);
        let segment = if self.command.is_coordinators {
            "-1"
        } else {
            "0"
        };
        command
            .envs(self.account.session().variables.iter().cloned())
            .envs([("GP_SEGMENT_ID", segment), ("GP_SEGMENT_COUNT", "1")])
            .stderr(Stdio::piped());
        match writes {
            true => command.stdin(Stdio::piped()),
            false => command.stdout(Stdio::piped()),
        };
        self.account.count_request();
        let started = process::start(command)?.await.map_err(io::Error::other);
        let connect = |Started {
                           group,
                           mut shell,
                           status,
                       }| {
            let rows =
                (shell.stdin.take().map(OwnedFd::from)).or(shell.stdout.take().map(OwnedFd::from));
            let (rows, messages) = rows.zip(shell.stderr.take()).expect("both are piped");
            let messages = Receiver::from_owned_fd(messages.into())?;
            Ok(Run {
                _group: group,
                pipe: pipe(rows)?,
                verdict: maybe_done(verdict(status, messages).boxed()),
                _descriptors: descriptors,
            })
        };
        (started.flatten().and_then(connect)).map_err(|error| broken("start", &error))
    }
}

fn broken(verb: &str, error: &io::Error) -> Error {
    let message = format!("could not {verb} the table's command: {error}");
    Error::new(SqlState::IO_ERROR, message)
}

/// A command has succeeded once all of its processes have closed its standard error, as some may
/// still be at work when the shell exits. It has failed as soon as the shell has.
async fn verdict(mut status: oneshot::Receiver<ExitStatus>, mut messages: Receiver) -> Result<()> {
    let (mut said, mut ended, mut is_open) = (Vec::new(), None, true);
    while ended.is_none_or(|ended: ExitStatus| ended.success() && is_open) {
        said.drain(..said.len().saturating_sub(MESSAGE_BYTES));
        said.reserve(PIECE_BYTES);
        tokio::select! {
            read = messages.read_buf(&mut said), if is_open => is_open = read.is_ok_and(|count| count > 0),
            status = &mut status, if ended.is_none() => {
                ended = Some(status.map_err(|error| broken("wait for", &io::Error::other(error)))?);
            }
        }
    }
    let status = ended.expect("the loop has seen it");
    let how = match (status.code(), status.signal()) {
        (Some(0), _) => return Ok(()),
        (Some(code), _) => format!("failed with exit status {code}"),
        (None, signal) => format!("was killed by signal {}", signal.unwrap_or_default()),
    };
    // The runtime may have yet to learn of its last words.
    let mut rest = vec![0; PIECE_BYTES];
    let count = rustix::io::read(&messages, &mut rest[..]).unwrap_or(0);
    said.extend(&rest[..count]);
    let said = &said[said.len().saturating_sub(MESSAGE_BYTES)..];
    let error = Error::new(COMMAND_FAILED, format!("the table's command {how}"));
    Err(
        match String::from_utf8_lossy(said.trim_ascii()).replace('\0', " ") {
            text if text.is_empty() => error,
            text => error.with_detail(text),
        },
    )
}

/// Does `work` while it heeds the command's standard error, and fails when the command does.
async fn unless_failed<T>(
    verdict: &mut MaybeDone<BoxFuture<'static, Result<()>>>,
    work: impl Future<Output = T>,
) -> Result<T> {
    let failure = async {
        (&mut *verdict).await;
        match verdict {
            MaybeDone::Done(Err(error)) => error.clone(),
            _ => std::future::pending().await,
        }
    };
    tokio::select! {
        biased;
        done = work => Ok(done),
        error = failure => Err(error),
    }
}

async fn conclude(verdict: &mut MaybeDone<BoxFuture<'static, Result<()>>>) -> Result<()> {
    (&mut *verdict).await;
    (std::pin::Pin::new(verdict).take_output()).expect("it is concluded once")
}

async fn read(mut run: Run<Receiver>) -> Result<Option<(Item, Run<Receiver>)>> {
    let mut piece = Vec::with_capacity(PIECE_BYTES);
    let count = unless_failed(&mut run.verdict, run.pipe.read_buf(&mut piece)).await?;
    if count.map_err(|error| broken("read from", &error))? == 0 {
        return conclude(&mut run.verdict).await.map(|()| None);
    }
    let piece = Bytes::from(piece.into_boxed_slice());
    Ok(Some((Item::Data(piece), run)))
}

async fn write(run: &mut Run<Option<Sender>>, mut content: Content) -> Result<()> {
    while let Some(piece) = content.next().await? {
        let pipe = run.pipe.as_mut().expect("it is closed below");
        if let Err(error) = unless_failed(&mut run.verdict, pipe.write_all(&piece)).await? {
            conclude(&mut run.verdict).await?;
            return Err(match error.kind() {
                io::ErrorKind::BrokenPipe => Error::new(
                    COMMAND_FAILED,
                    "the table's command ended before it had read all rows",
                ),
                _ => broken("write to", &error),
            });
        }
    }
    run.pipe = None;
    conclude(&mut run.verdict).await
}

#[async_trait]
impl Conduit for Shell {
    fn name(&self) -> &str {
        Command::URL
    }

    fn url(&self) -> String {
        Command::URL.to_owned()
    }

    /// A command could reach any place.
    fn is_named_by(&self, _: &AllowedLocation) -> bool {
        false
    }

    fn receive(self: Arc<Self>) -> BoxStream<'static, Result<Item>> {
        let file = stream::iter([Ok(Item::File(self.url()))]);
        let started = async move {
            let run = self.start(false, Receiver::from_owned_fd).await?;
            Result::<_>::Ok(stream::try_unfold(run, read))
        };
        file.chain(stream::once(started).try_flatten()).boxed()
    }

    async fn send(&self, content: Content, is_in_doubt: &AtomicBool) -> Result<()> {
        let mut run = (self.start(true, |pipe| Sender::from_owned_fd(pipe).map(Some))).await?;
        is_in_doubt.store(true, Ordering::Relaxed);
        let written = write(&mut run, content).await;
        // Its own word is a better account than ours of what it may have left.
        is_in_doubt.store(false, Ordering::Relaxed);
        written.map_err(|error| {
            error.with_hint("The transaction is rolled back, but what the command has done is not.")
        })
    }
}
