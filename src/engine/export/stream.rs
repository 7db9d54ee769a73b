//! The rows of one folder: batches are encoded side by side, and joined into objects in order.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::existing;
use super::modes::Before;
use super::open_object::OpenObject;
use super::outbox::Outbox;
use super::portion::Share;
use super::staged::Staged;
use crate::definition::{Container, Encoding, WriteMode};
use crate::format::write::{Piece, WritePlan, Writer};
use crate::memory::{self, Reservation};
use crate::store::{Found, Predecessor};
use crate::value::output::{Rows, Value};
use crate::{Error, Result, SqlState, pool};

/// What all the streams of a statement use.
pub struct Shared {
    pub outbox: Arc<Outbox>,
    pub plan: WritePlan,
    pub writer: Arc<dyn Writer>,
    pub seat_bytes: usize,
}

impl Shared {
    /// The object that rows are appended to.
    fn existing(&self) -> Option<&Found> {
        match &self.outbox.before {
            Before::Object(older) if self.outbox.destination.options.mode == WriteMode::Append => {
                Some(older)
            }
            _ => None,
        }
    }
}

/// Each piece with the name of its object, if the row gives one.
type Pieces = Vec<(Piece, Option<String>)>;

struct Batch {
    pieces: BoxFuture<'static, Result<Pieces>>,
    _memory: Reservation,
}

/// A writer's right to its memory, until its last part is on its way.
pub struct Seat {
    pub _share: Share,
    /// For rows that were put aside, which must be written whatever the budget says.
    pub _turn: Option<OwnedSemaphorePermit>,
}

/// The backend's end. Dropping it closes the last object.
pub struct Stream {
    pub rows: Rows,
    batches: mpsc::Sender<Batch>,
}

impl Stream {
    pub fn open(shared: &Arc<Shared>, folder: &[u8], seat: Seat) -> Result<Self> {
        let folder = to_utf8(&shared.plan, folder)?;
        let (batches, receiver) = mpsc::channel(pool::max_threads() + 2);
        let joiner = Joiner {
            shared: shared.clone(),
            folder,
            open: None,
            pieces: 0,
        };
        shared.outbox.spawn(async move {
            let _seat = seat;
            joiner.run(receiver).await
        });
        Ok(Self {
            rows: shared.plan.empty_rows(),
            batches,
        })
    }

    /// Hands the rows over, once there is room for them.
    pub async fn flush(&mut self, shared: &Arc<Shared>) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let bytes = 2 * self.rows.size() + shared.writer.working_bytes();
        let room = async {
            match self.batches.reserve().await {
                Ok(place) => Ok((place, Reservation::wait(bytes).await)),
                Err(_) => Err(shared.outbox.stop.failed().await),
            }
        };
        let (place, reserved) = shared.outbox.unless_failed(room).await?;
        let (rows, shared) = (self.rows.take(), shared.clone());
        let pieces = Box::pin(pool::run(move || {
            memory::check(bytes - rows.size())?;
            encode(&shared, &rows)
        }));
        place.send(Batch {
            pieces,
            _memory: reserved,
        });
        Ok(())
    }
}

fn encode(shared: &Shared, rows: &Rows) -> Result<Pieces> {
    let name = |row, column| match rows.value(row, column) {
        Value::Text(name) => to_utf8(&shared.plan, name),
        _ => Err(Error::new(
            SqlState::NOT_NULL_VIOLATION,
            "the key of an object must be text, and not null",
        )),
    };
    let key_column = shared.outbox.destination.key_column;
    (shared.writer.encode(rows)?.into_iter().enumerate())
        .map(|(row, piece)| {
            Ok((
                piece,
                key_column.map(|column| name(row, column)).transpose()?,
            ))
        })
        .collect()
}

fn to_utf8(plan: &WritePlan, text: &[u8]) -> Result<String> {
    let converted = plan
        .charsets
        .convert_all(plan.charsets.database(), Encoding::UTF8, text)?;
    Ok(String::from_utf8_lossy(&converted).into_owned())
}

/// The network thread's end.
struct Joiner {
    shared: Arc<Shared>,
    folder: String,
    open: Option<OpenObject>,
    pieces: u64,
}

impl Joiner {
    async fn run(mut self, mut batches: mpsc::Receiver<Batch>) -> Result<()> {
        while let Some(mut batch) = batches.recv().await {
            for (piece, name) in (&mut batch.pieces).await? {
                self.add(piece, name).await?;
            }
        }
        if self.open.is_none()
            && self.shared.outbox.destination.options.is_one_object()
            && self.shared.existing().is_none()
            && !self.has_object_per_row()
        {
            self.open = Some(self.start(None).await?);
        }
        match self.open {
            Some(last) => last.close().await,
            None => Ok(()),
        }
    }

    fn has_file_name(&self) -> bool {
        self.shared.outbox.destination.options.file_name.is_some()
    }

    fn has_object_per_row(&self) -> bool {
        self.shared.plan.table.format.container == Container::Value
    }

    async fn add(&mut self, piece: Piece, name: Option<String>) -> Result<()> {
        self.pieces += 1;
        let has_object_per_row = self.has_object_per_row();
        if has_object_per_row && self.has_file_name() && self.pieces > 1 {
            return Err(Error::new(
                SqlState::DUPLICATE_FILE,
                "format \"binary\" with file_name takes one row",
            )
            .with_hint("Name each object in a column with the option meta 'key'."));
        }
        if let Some(full) = self
            .open
            .take_if(|open| has_object_per_row || !open.has_room_for(&piece))
        {
            full.close().await?;
        }
        let mut object = match self.open.take() {
            Some(object) => object,
            None => self.start(name).await?,
        };
        object.append(piece).await?;
        self.open = Some(object);
        Ok(())
    }

    async fn start(&mut self, name: Option<String>) -> Result<OpenObject> {
        let Shared { outbox, writer, .. } = &*self.shared;
        let destination = &outbox.destination;
        let key = destination.next_key(&self.folder, name.as_deref())?;
        let predecessor = match &outbox.before {
            Before::Object(older) => Predecessor::Object(older.entry.clone()),
            _ if destination.has_chosen_names() => Predecessor::Nothing,
            _ => Predecessor::Impossible,
        };
        let staged = Staged::new(destination, &self.folder, key, predecessor);
        let existing = self.shared.existing();
        if let Some(older) = existing {
            staged.state().attributes = older.attributes.clone();
        }
        if let Some(class) = &destination.options.storage_class {
            staged.state().attributes.set_storage_class(class);
        }
        if let Some(older) = existing.filter(|_| destination.options.manifest) {
            let rows = existing::count_rows(&self.shared, &older.entry).await?;
            staged.state().older_rows = rows;
        }
        let mut object = OpenObject::new(outbox, staged);
        if let Some(older) = existing
            && existing::resume(&self.shared, &older.entry, &mut object).await?
        {
            return Ok(object);
        }
        let writer = writer.clone();
        object.begin(move |out| writer.begin(out)).await?;
        Ok(object)
    }
}
