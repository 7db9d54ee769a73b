//! A shell in a process group of its own, of which nothing outlives its use.
//!
//! A backend that is killed runs no code, so the group's leader is a second shell, which kills the
//! group when its pipe from the backend closes. The backend adopts and reaps the group's orphans:
//! a postmaster that is a container's first process would take their deaths for a crash.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::ptr;
use std::sync::Once;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot::{self, Receiver, Sender};

use crate::{Result, threads};

const SHELL: &str = "/bin/sh";
const GUARD: &str = "trap '' HUP INT QUIT TERM; read -r line; kill -s KILL 0";
/// How long a backend that exits waits for what it has killed.
const EXIT_WAIT: Duration = Duration::from_secs(2);

/// The groups that have a process left to reap, so that their numbers are still theirs.
static GROUPS: Mutex<Vec<libc::pid_t>> = Mutex::new(Vec::new());
static REAPED: Condvar = Condvar::new();

/// Dropping it kills every process of the group.
pub struct Group {
    id: libc::pid_t,
    _guard: Option<ChildStdin>,
}

pub struct Started {
    /// First, so that a command is dead before its input ends.
    pub group: Group,
    /// For its pipes. It is waited for here.
    pub shell: Child,
    pub status: Receiver<ExitStatus>,
}

pub fn shell(script: &str) -> Command {
    let mut command = Command::new(SHELL);
    command.args(["-c", "--", script]);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // SAFETY: the function makes only calls that are safe between a fork and an exec.
    unsafe { command.pre_exec(forget_backend) };
    command
}

/// Starts it on a thread that stays until its last process is gone.
pub fn start(command: Command) -> Result<Receiver<io::Result<Started>>> {
    static PREPARED: Once = Once::new();
    // SAFETY: the handler is a plain function of this library, which is never unloaded.
    PREPARED.call_once(|| unsafe {
        libc::atexit(end_all);
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong);
    });
    let (sender, receiver) = oneshot::channel();
    threads::spawn("bucket_fdw cmd", move || supervise(command, sender))?;
    Ok(receiver)
}

fn supervise(mut command: Command, started: Sender<io::Result<Started>>) {
    let mut guard = match shell(GUARD).stdin(Stdio::piped()).process_group(0).spawn() {
        Ok(guard) => guard,
        Err(error) => return drop(started.send(Err(error))),
    };
    let id = guard.id() as libc::pid_t;
    GROUPS.lock().push(id);
    let group = Group {
        id,
        _guard: guard.stdin.take(),
    };
    let spawned = command.process_group(id).spawn();
    // It may hold the far end of a pipe.
    drop(command);
    let shell_id = spawned.as_ref().ok().map(|shell| shell.id() as libc::pid_t);
    let (sender, status) = oneshot::channel();
    drop(started.send(spawned.map(|shell| Started {
        group,
        shell,
        status,
    })));
    if let Some(ended) = shell_id.and_then(reap) {
        let _ = sender.send(ended);
    }
    while reap(-id).is_some() {}
    GROUPS.lock().retain(|&other| other != id);
    REAPED.notify_all();
}

/// Waits for a process, or with a negative number for one of a group. `None` if there is none.
fn reap(id: libc::pid_t) -> Option<ExitStatus> {
    let mut status = 0;
    // SAFETY: `status` is a place for the result. This thread's signals are blocked.
    let ended = unsafe { libc::waitpid(id, &raw mut status, 0) };
    (ended > 0).then(|| ExitStatus::from_raw(status))
}

impl Drop for Group {
    fn drop(&mut self) {
        let groups = GROUPS.lock();
        if groups.contains(&self.id) {
            kill(self.id);
        }
    }
}

fn kill(group: libc::pid_t) {
    // SAFETY: it takes only numbers, and the group is one that this process has made.
    unsafe { libc::killpg(group, libc::SIGKILL) };
}

extern "C" fn end_all() {
    let mut groups = GROUPS.lock();
    groups.iter().copied().for_each(kill);
    REAPED.wait_while_for(&mut groups, |groups| !groups.is_empty(), EXIT_WAIT);
}

/// In the new process: undoes what the backend and this thread have done to signals, and keeps the
/// backend's sockets and files from it.
fn forget_backend() -> io::Result<()> {
    let mut none = MaybeUninit::<libc::sigset_t>::uninit();
    // SAFETY: sigemptyset initialises the set before it is read; the rest take only numbers.
    unsafe {
        for signal in 1..32 {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut());
        #[cfg(target_os = "linux")]
        libc::syscall(
            libc::SYS_close_range,
            3,
            u32::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        );
    }
    Ok(())
}
