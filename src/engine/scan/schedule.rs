//! Shares a scan's work among the pool's threads.
//!
//! Work and results stand in one list, in file order. A thread takes the earliest work that the
//! scan's share of the memory allows, does one step of it, and puts the result just before what is
//! left. Work that the backend is waiting for goes on whatever the budget says.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use parking_lot::Mutex;

use super::Event;
use super::step::{Outcome, Work};
use crate::definition::{Container, Declares};
use crate::format::{Batch, Check, ReadPlan};
use crate::memory::{Job, Reservation};
use crate::store::Object;
use crate::store::source::Source;
use crate::{Result, pool, store};

/// The budget grows with what the backend has taken, so that a short scan wastes little.
const FIRST_BUDGET_BYTES: usize = 1 << 20;

/// Charged for each entry, which bounds the list's length when its entries are tiny.
const ENTRY_BYTES: usize = 8 << 10;

pub(super) struct Schedule {
    plan: Arc<ReadPlan>,
    max_budget: usize,
    /// Wakes the schedule when a range arrives, or a step stops for want of memory.
    waker: Waker,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: VecDeque<Entry>,
    /// For the entries.
    held: Reservation,
    /// For the batch that the backend has.
    lent: Reservation,
    taken_bytes: usize,
    workers: usize,
    /// Workers that are about to look for work.
    starting: usize,
    running: Vec<Arc<Job>>,
    /// While it waits for the first entry.
    backend: Option<Waker>,
    /// The object that was last started, if its file set has a count of its rows, and those so far.
    counted: Option<(Arc<Object>, u64)>,
}

struct Entry {
    bytes: usize,
    content: Content,
}

enum Content {
    Ready(Result<Event>),
    Waiting(Arc<Object>, Work),
    Running(Arc<Job>),
}

impl Entry {
    fn ready(event: Result<Event>) -> Self {
        let bytes = match &event {
            Ok(Event::Batch(batch)) => ENTRY_BYTES + batch.bytes(),
            Ok(Event::MemberStart(_) | Event::Notice(_)) => ENTRY_BYTES,
            Ok(Event::Check(Check::Dropped(batches, _))) => batches.iter().map(Batch::bytes).sum(),
            _ => 0,
        };
        Self {
            bytes,
            content: Content::Ready(event),
        }
    }

    fn waiting(object: &Arc<Object>, work: Work) -> Self {
        let bytes = match &work {
            Work::Decode(part) => ENTRY_BYTES + part.bytes(),
            _ => 0,
        };
        Self {
            bytes,
            content: Content::Waiting(object.clone(), work),
        }
    }
}

struct Dispatcher(Weak<Schedule>);

impl Wake for Dispatcher {
    fn wake(self: Arc<Self>) {
        if let Some(schedule) = self.0.upgrade() {
            // A request may wake its waker while it is polled or dropped under the lock.
            let dispatch = async move {
                schedule.dispatch(&mut schedule.state.lock());
                Ok(())
            };
            store::spawn(dispatch).detach();
        }
    }
}

impl Schedule {
    pub fn new(plan: Arc<ReadPlan>, max_budget: usize) -> Arc<Self> {
        Arc::new_cyclic(|schedule| Self {
            plan,
            max_budget,
            waker: Arc::new(Dispatcher(schedule.clone())).into(),
            state: Mutex::default(),
        })
    }

    /// `first` goes ahead of the object's rows. If it is an error, they are never read.
    pub fn push(self: &Arc<Self>, source: Source, first: Option<Result<Event>>) {
        let (object, readiness) = (source.object().clone(), source.readiness());
        let events = [Some(Ok(Event::ObjectStart(object.clone()))), first];
        let mut state = self.state.lock();
        (state.entries).extend(events.into_iter().flatten().map(Entry::ready));
        (state.entries).push_back(Entry::waiting(&object, Work::Open(source, readiness)));
        self.dispatch(&mut state);
    }

    pub fn poll_next(self: &Arc<Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Event>>> {
        let mut state = self.state.lock();
        state.lent.resize(0);
        let ready = |entry: &mut Entry| matches!(entry.content, Content::Ready(_));
        let polled = match state.entries.pop_front_if(ready) {
            Some(Entry {
                bytes,
                content: Content::Ready(event),
            }) => {
                (state.lent, state.backend) = (state.held.split(bytes), None);
                state.taken_bytes = state.taken_bytes.saturating_add(bytes);
                Poll::Ready(Some(event.and_then(|event| self.count(&mut state, event))))
            }
            _ if state.entries.is_empty() => Poll::Ready(None),
            _ => {
                state.running.iter().try_for_each(|job| job.check())?;
                state.backend = Some(cx.waker().clone());
                state.hurry_first();
                Poll::Pending
            }
        };
        self.dispatch(&mut state);
        polled
    }

    /// Fails in the place of an object's end, if it has not had the rows that it should.
    fn count(&self, state: &mut State, event: Event) -> Result<Event> {
        match (&event, &mut state.counted) {
            (Event::ObjectStart(object), counted) => {
                *counted =
                    (object.rows.is_some() && self.sees_every_row()).then(|| (object.clone(), 0));
            }
            (Event::Batch(batch), Some((_, rows))) => *rows += batch.rows.len() as u64,
            (Event::ObjectDone, Some((object, rows))) => object.check_rows(*rows)?,
            _ => {}
        }
        Ok(event)
    }

    /// A typed file may skip the rows that fail a test or are deleted, but has checked the count in its footer.
    fn sees_every_row(&self) -> bool {
        let format = self.plan.table.format;
        let has_tests = (self.plan.targets.iter().flatten()).any(|target| !target.tests.is_empty());
        format.container != Container::Value
            && !format.has_log()
            && !(has_tests && format.declares == Declares::NamesAndTypes)
    }

    pub fn drop_first_object(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let starts =
            |entry: &Entry| matches!(entry.content, Content::Ready(Ok(Event::ObjectStart(_))));
        let count = (state.entries.iter().position(starts)).unwrap_or(state.entries.len());
        let dropped = state.remove(count);
        drop(state);
        drop(dropped);
        self.dispatch(&mut self.state.lock());
    }

    /// Threads that are at work drop their results.
    pub fn close(&self) {
        let mut state = self.state.lock();
        let count = state.entries.len();
        let dropped = (state.remove(count), mem::take(&mut state.lent));
        drop(state);
        drop(dropped);
    }

    /// Asks the pool for another thread if there is work for it.
    fn dispatch(self: &Arc<Self>, state: &mut State) {
        let workers = state.workers - state.running.iter().filter(|job| job.awaits_turn()).count();
        if state.starting > 0 || workers >= pool::max_threads() {
            return;
        }
        // While one thread keeps well ahead, a second would only take the backend's processor.
        if workers > 0 && state.ready_bytes() >= self.max_budget / 4 {
            return;
        }
        let Some(index) = self.find_work(state) else {
            return;
        };
        let schedule = self.clone();
        match pool::spawn(move || schedule.work()) {
            Ok(()) => {
                state.workers += 1;
                state.starting += 1;
            }
            Err(error) => state.replace(index, vec![Entry::ready(Err(error))]),
        }
    }

    fn find_work(&self, state: &State) -> Option<usize> {
        let budget = (self.max_budget.min(state.held.share()))
            .min(FIRST_BUDGET_BYTES.max(state.taken_bytes));
        let mut cx = Context::from_waker(&self.waker);
        let mut bytes_before = 0;
        for (index, entry) in state.entries.iter().enumerate() {
            // What the backend needs next goes on even when later work has used up the budget.
            let is_spent = state.held.bytes() >= budget / 4 * 3 && bytes_before >= budget / 4;
            if is_spent && !state.is_awaited(index) {
                return None;
            }
            match &entry.content {
                Content::Ready(Err(_)) => return None,
                Content::Running(job) if job.awaits_turn() => return None,
                Content::Waiting(_, Work::Decode(_)) => return Some(index),
                Content::Waiting(_, work)
                    if (work.readiness()).is_some_and(|it| it.poll(&mut cx).is_ready()) =>
                {
                    return Some(index);
                }
                _ => bytes_before += entry.bytes,
            }
        }
        None
    }

    fn work(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.starting -= 1;
        while let Some(index) = self.find_work(&state) {
            let job = Arc::new(match state.is_awaited(index) {
                true => Job::default(),
                false => Job::ahead(),
            });
            job.watch(&self.waker);
            state.running.push(job.clone());
            let running = Content::Running(job.clone());
            let content = mem::replace(&mut state.entries[index].content, running);
            let Content::Waiting(object, work) = content else {
                unreachable!("only waiting work is found");
            };
            self.dispatch(&mut state);
            drop(state);

            let results = job
                .run(|| self.step(&object, work))
                .unwrap_or_else(|error| {
                    let context = format!("object \"{}\"", object.url);
                    vec![Entry::ready(Err(error.with_context(context)))]
                });

            state = self.state.lock();
            state.running.retain(|other| !Arc::ptr_eq(other, &job));
            let is_ours = |entry: &Entry| matches!(&entry.content, Content::Running(other) if Arc::ptr_eq(other, &job));
            if let Some(index) = state.entries.iter().position(is_ours) {
                state.replace(index, results);
            }
        }
        state.workers -= 1;
    }

    /// Does one step, and returns what takes the work's place.
    fn step(&self, object: &Arc<Object>, work: Work) -> Result<Vec<Entry>> {
        let entry = |outcome| match outcome {
            Outcome::Event(event) => Entry::ready(event),
            Outcome::Work(object, work) => Entry::waiting(&object, work),
        };
        let outcomes = work.step(&self.plan, object)?;
        Ok(outcomes.into_iter().map(entry).collect())
    }
}

impl State {
    /// What the backend can take without waiting.
    fn ready_bytes(&self) -> usize {
        let is_ready = |entry: &&Entry| matches!(entry.content, Content::Ready(_));
        self.entries
            .iter()
            .take_while(is_ready)
            .map(|entry| entry.bytes)
            .sum()
    }

    fn is_awaited(&self, index: usize) -> bool {
        index == 0 && self.backend.is_some()
    }

    fn hurry_first(&self) {
        match self.entries.front().map(|entry| &entry.content) {
            Some(Content::Running(job)) => job.hurry(),
            Some(Content::Waiting(_, work)) => work.readiness().iter().for_each(|it| it.insist()),
            _ => {}
        }
    }

    /// The first entries and their memory, to be dropped outside the lock.
    fn remove(&mut self, count: usize) -> (Vec<Entry>, Reservation) {
        let removed = Vec::from_iter(self.entries.drain(..count));
        for entry in &removed {
            if let Content::Running(job) = &entry.content {
                job.abandon();
            }
        }
        let memory = (self.held).split(removed.iter().map(|entry| entry.bytes).sum());
        (removed, memory)
    }

    fn replace(&mut self, index: usize, entries: Vec<Entry>) {
        let mut held =
            self.held.bytes() - self.entries.remove(index).map_or(0, |entry| entry.bytes);
        for entry in entries.into_iter().rev() {
            held += entry.bytes;
            self.entries.insert(index, entry);
        }
        self.held.resize(held);
        if self.backend.is_some() {
            self.hurry_first();
        }
        let first = self.entries.front().map(|entry| &entry.content);
        if matches!(first, Some(Content::Ready(_)) | None)
            && let Some(backend) = self.backend.take()
        {
            backend.wake();
        }
    }
}
