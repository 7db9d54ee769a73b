//! Shares a scan's work among the pool's threads.
//!
//! Work and results stand in one list, in file order. A thread takes the earliest work that the
//! memory budget allows, does one step of it, and puts the result just before what is left.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use parking_lot::Mutex;

use super::Event;
use crate::format::read::{self, Part, Splitter, Yield};
use crate::format::{Batch, Check, ReadPlan};
use crate::store::Object;
use crate::store::source::{Readiness, Source};
use crate::{Result, pool, store, threads};

/// The budget grows with what the backend has taken, so that a short scan wastes little.
const FIRST_BUDGET_BYTES: usize = 1 << 20;

/// Charged for each entry, which bounds the list's length when its entries are tiny.
const ENTRY_BYTES: usize = 8 << 10;

pub(super) struct Schedule {
    plan: Arc<ReadPlan>,
    max_budget: usize,
    /// Wakes the schedule when a range arrives.
    waker: Waker,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: VecDeque<Entry>,
    held_bytes: usize,
    taken_bytes: usize,
    workers: usize,
    /// Workers that are about to look for work.
    starting: usize,
    next_step: u64,
    backend: Option<Waker>,
}

struct Entry {
    bytes: usize,
    content: Content,
}

enum Content {
    Ready(Result<Event>),
    Waiting(Arc<Object>, Work),
    /// A thread has the work; the number tells it which entry to replace.
    Running(u64),
}

enum Work {
    Open(Source, Readiness),
    Split(Box<dyn Splitter>, Readiness),
    Decode(Box<dyn Part>),
}

impl Entry {
    fn ready(event: Result<Event>) -> Self {
        let bytes = match &event {
            Ok(Event::Batch(batch)) => ENTRY_BYTES + batch.bytes(),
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

struct RangeArrived(Weak<Schedule>);

impl Wake for RangeArrived {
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
            waker: Arc::new(RangeArrived(schedule.clone())).into(),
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
        let ready = |entry: &mut Entry| matches!(entry.content, Content::Ready(_));
        let polled = match state.entries.pop_front_if(ready) {
            Some(Entry {
                bytes,
                content: Content::Ready(event),
            }) => {
                state.held_bytes -= bytes;
                state.taken_bytes = state.taken_bytes.saturating_add(bytes);
                Poll::Ready(Some(event))
            }
            _ if state.entries.is_empty() => Poll::Ready(None),
            _ => {
                state.backend = Some(cx.waker().clone());
                Poll::Pending
            }
        };
        self.dispatch(&mut state);
        polled
    }

    pub fn drop_first_object(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let starts =
            |entry: &Entry| matches!(entry.content, Content::Ready(Ok(Event::ObjectStart(_))));
        let count = (state.entries.iter().position(starts)).unwrap_or(state.entries.len());
        let dropped = Vec::from_iter(state.entries.drain(..count));
        state.held_bytes -= dropped.iter().map(|entry| entry.bytes).sum::<usize>();
        drop(state);
        drop(dropped);
        self.dispatch(&mut self.state.lock());
    }

    /// Threads that are at work drop their results.
    pub fn close(&self) {
        let entries = mem::take(&mut self.state.lock().entries);
        drop(entries);
    }

    /// Asks the pool for another thread if there is work for it.
    fn dispatch(self: &Arc<Self>, state: &mut State) {
        if state.starting > 0 || state.workers >= pool::max_threads() {
            return;
        }
        // While one thread keeps well ahead, a second would only take the backend's processor.
        if state.workers > 0 && state.ready_bytes() >= self.max_budget / 4 {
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
        let budget = (self.max_budget).min(FIRST_BUDGET_BYTES.max(state.taken_bytes));
        let mut cx = Context::from_waker(&self.waker);
        let mut bytes_before = 0;
        for (index, entry) in state.entries.iter().enumerate() {
            // What the backend needs next goes on even when later work has used up the budget.
            if state.held_bytes >= budget / 4 * 3 && bytes_before >= budget / 4 {
                return None;
            }
            match &entry.content {
                Content::Ready(Err(_)) => return None,
                Content::Waiting(_, Work::Decode(_)) => return Some(index),
                Content::Waiting(_, Work::Open(_, source) | Work::Split(_, source))
                    if source.poll(&mut cx).is_ready() =>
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
            let step = state.next_step;
            state.next_step += 1;
            let content = mem::replace(&mut state.entries[index].content, Content::Running(step));
            let Content::Waiting(object, work) = content else {
                unreachable!("only waiting work is found");
            };
            self.dispatch(&mut state);
            drop(state);

            let results = threads::catch_bug(|| self.step(&object, work)).unwrap_or_else(|error| {
                let context = format!("object \"{}\"", object.url);
                vec![Entry::ready(Err(error.with_context(context)))]
            });

            state = self.state.lock();
            let is_ours =
                |entry: &Entry| matches!(entry.content, Content::Running(id) if id == step);
            if let Some(index) = state.entries.iter().position(is_ours) {
                state.replace(index, results);
            }
        }
        state.workers -= 1;
    }

    /// Does one step, and returns what takes the work's place.
    fn step(&self, object: &Arc<Object>, work: Work) -> Result<Vec<Entry>> {
        let (mut splitter, source) = match work {
            Work::Open(source, readiness) => (read::open(&self.plan, source)?, readiness),
            Work::Split(splitter, source) => (splitter, source),
            Work::Decode(mut part) => {
                let Some(batch) = part.next_batch()? else {
                    return Ok(Vec::new());
                };
                let mut entries = vec![Entry::ready(Ok(Event::Batch(Box::new(batch))))];
                if !part.is_spent() {
                    entries.push(Entry::waiting(object, Work::Decode(part)));
                }
                return Ok(entries);
            }
        };
        let next = match splitter.advance()? {
            None => return Ok(vec![Entry::ready(Ok(Event::ObjectDone))]),
            Some(Yield::Notice(notice)) => Entry::ready(Ok(Event::Notice(notice))),
            Some(Yield::Check(check)) => Entry::ready(Ok(Event::Check(check))),
            Some(Yield::Part(part)) => Entry::waiting(object, Work::Decode(part)),
        };
        Ok(vec![
            next,
            Entry::waiting(object, Work::Split(splitter, source)),
        ])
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

    fn replace(&mut self, index: usize, entries: Vec<Entry>) {
        self.held_bytes -= self.entries.remove(index).map_or(0, |entry| entry.bytes);
        for entry in entries.into_iter().rev() {
            self.held_bytes += entry.bytes;
            self.entries.insert(index, entry);
        }
        let first = self.entries.front().map(|entry| &entry.content);
        if matches!(first, Some(Content::Ready(_)) | None)
            && let Some(backend) = self.backend.take()
        {
            backend.wake();
        }
    }
}
