//! A port that leads to another, and whose replies a test can hold back or cut off.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use anyhow::Result;

#[derive(Default)]
struct State {
    is_frozen: bool,
    is_holding: bool,
    /// How many more bytes of replies pass before a connection is cut.
    until_cut: Option<usize>,
    connections: usize,
}

/// It serves until the process ends.
#[derive(Clone)]
pub struct Relay {
    pub port: u16,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl Relay {
    pub fn to(port: u16) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let relay = Self {
            port: listener.local_addr()?.port(),
            shared: Arc::default(),
        };
        let own = relay.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                own.state().connections += 1;
                let own = own.clone();
                thread::spawn(move || own.join(&client, &TcpStream::connect(("127.0.0.1", port))?));
            }
        });
        Ok(relay)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }

    pub fn set_frozen(&self, is_frozen: bool) {
        let mut state = self.state();
        (state.is_frozen, state.is_holding) = (is_frozen, false);
        self.shared.1.notify_all();
    }

    /// Whether a reply waits for it to thaw.
    pub fn is_holding(&self) -> bool {
        self.state().is_holding
    }

    /// Closes the one connection whose reply brings the bytes from now on to this many.
    pub fn cut_after(&self, bytes: usize) {
        self.state().until_cut = Some(bytes);
    }

    pub fn is_to_cut(&self) -> bool {
        self.state().until_cut.is_some()
    }

    /// How many have been opened.
    pub fn connections(&self) -> usize {
        self.state().connections
    }

    fn join(&self, client: &TcpStream, server: &TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let close = |_: io::Result<_>| {
            [client, server].map(|socket| socket.shutdown(Shutdown::Both).is_ok())
        };
        thread::scope(|scope| {
            scope.spawn(|| close(io::copy(&mut &*client, &mut &*server).map(drop)));
            close(self.pass_replies(server, client));
        });
        Ok(())
    }

    fn pass_replies(&self, mut server: &TcpStream, mut client: &TcpStream) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        while let count @ 1.. = server.read(&mut buffer)? {
            let mut state = self.state();
            state.is_holding = state.is_frozen;
            state = (self.shared.1.wait_while(state, |state| state.is_frozen)).unwrap();
            if let Some(left) = state.until_cut {
                state.until_cut = left.checked_sub(count);
                if state.until_cut.is_none() {
                    break;
                }
            }
            drop(state);
            client.write_all(&buffer[..count])?;
        }
        Ok(())
    }
}
