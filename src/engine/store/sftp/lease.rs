//! A store's one session: shared while requests are under way, and kept among the idle connections
//! in between. Hosts limit their connections, and lock out a user after a few refused logins.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::login::Login;
use super::session::{Pending, Session};
use super::wire::Packet;
use crate::store::descriptors::Connection;
use crate::store::tree::Fault;

pub struct Lease {
    /// Until it is dropped.
    connection: Option<Connection<Login, Session>>,
    stall_timeout: Duration,
}

impl Lease {
    pub fn session(&self) -> &Session {
        (self
            .connection
            .as_ref()
            .and_then(|connection| connection.open.as_ref()))
        .expect("a lease has its session")
    }

    /// Sends the request at once.
    pub fn ask(&self, packet: Packet) -> Pending<'_> {
        self.session().ask(packet, self.stall_timeout)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.session().is_alive() {
            self.connection
                .take()
                .into_iter()
                .for_each(Connection::keep);
        }
    }
}

#[derive(Debug, Default)]
pub struct Lessor(Mutex<Option<(Login, Last)>>);

#[derive(Debug)]
enum Last {
    Lent(Weak<Lease>),
    Failed(Instant, Fault),
}

impl Lessor {
    pub async fn lease(&self, login: Login, stall_timeout: Duration) -> Result<Arc<Lease>, Fault> {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        match last.as_ref().filter(|(known, _)| *known == login) {
            Some((_, Last::Lent(lent)))
                if let Some(lease) = lent.upgrade().filter(|lease| lease.session().is_alive()) =>
            {
                return Ok(lease);
            }
            // Those who waited for one attempt share its failure.
            Some((_, Last::Failed(at, fault)))
                if *at > asked || !matches!(fault, Fault::Broken(_)) =>
            {
                return Err(fault.clone());
            }
            _ => {}
        }
        let mut connection = Connection::<_, Session>::to(login.clone()).await?;
        if connection
            .open
            .take_if(|session| !session.is_alive())
            .is_some()
            || connection.open.is_none()
        {
            match Session::open(&login, stall_timeout).await {
                Ok(session) => connection.open = Some(session),
                Err(fault) => {
                    *last = Some((login, Last::Failed(Instant::now(), fault.clone())));
                    return Err(fault);
                }
            }
        }
        let lease = Arc::new(Lease {
            connection: Some(connection),
            stall_timeout,
        });
        *last = Some((login, Last::Lent(Arc::downgrade(&lease))));
        Ok(lease)
    }
}
