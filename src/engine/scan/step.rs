//! The kinds of work in a scan, and what one step of each comes to.

use std::sync::Arc;

use super::{Event, doubt_format};
use crate::Result;
use crate::format::ReadPlan;
use crate::format::archive::{self, Found, Members, Opened};
use crate::format::read::{self, Part, Splitter, Yield};
use crate::store::Object;
use crate::store::source::{Readiness, Source};

/// A readiness is that of the stored object, also for its members.
pub(super) enum Work {
    Open(Source, Readiness),
    /// Goes on to an archive's next member.
    Unpack(Box<Members>, Readiness),
    OpenMember(Source, Archived, Readiness),
    Split(Box<dyn Splitter>, Option<Archived>, Readiness),
    Decode(Box<dyn Part>),
}

/// The archive that a member lies in.
type Archived = (Arc<Object>, Box<Members>);

pub(super) enum Outcome {
    Event(Result<Event>),
    /// With the object or member that its errors are about.
    Work(Arc<Object>, Work),
}

impl Work {
    pub fn readiness(&self) -> Option<&Readiness> {
        match self {
            Self::Open(_, readiness)
            | Self::Unpack(_, readiness)
            | Self::OpenMember(_, _, readiness)
            | Self::Split(_, _, readiness) => Some(readiness),
            Self::Decode(_) => None,
        }
    }

    /// Returns what takes its place, in order.
    pub fn step(self, plan: &Arc<ReadPlan>, object: &Arc<Object>) -> Result<Vec<Outcome>> {
        let event = |event| Outcome::Event(Ok(event));
        let then = |work| Outcome::Work(object.clone(), work);
        Ok(match self {
            Self::Open(source, readiness) => {
                let read = |source| read::open(plan, source);
                let work = match archive::open(&plan.table, source, read::access(plan), read)? {
                    Opened::Plain(splitter) => Self::Split(splitter, None, readiness),
                    Opened::Archive(members) => Self::Unpack(members, readiness),
                };
                return work.step(plan, object);
            }
            Self::Unpack(mut members, readiness) => match members.next(read::access(plan))? {
                None => vec![event(Event::ObjectDone)],
                Some(Found::Notice(notice)) => vec![
                    event(Event::Notice(notice)),
                    then(Self::Unpack(members, readiness)),
                ],
                Some(Found::Member(member, source)) => {
                    let mut outcomes = vec![event(Event::MemberStart(member.clone()))];
                    outcomes.extend(doubt_format(&plan.table, &member).map(Outcome::Event));
                    let work = Self::OpenMember(*source, (object.clone(), members), readiness);
                    outcomes.push(Outcome::Work(member, work));
                    outcomes
                }
            },
            Self::OpenMember(source, archive, readiness) => {
                let work = Self::Split(read::open(plan, source)?, Some(archive), readiness);
                return work.step(plan, object);
            }
            Self::Split(mut splitter, archive, readiness) => {
                let next = match (splitter.advance()?, archive) {
                    (Some(next), archive) => (next, Self::Split(splitter, archive, readiness)),
                    (None, None) => return Ok(vec![event(Event::ObjectDone)]),
                    (None, Some((archive, mut members))) => {
                        members.finish_member()?;
                        let rest = Outcome::Work(archive, Self::Unpack(members, readiness));
                        return Ok(vec![event(Event::MemberDone), rest]);
                    }
                };
                match next {
                    (Yield::Notice(notice), rest) => vec![event(Event::Notice(notice)), then(rest)],
                    (Yield::Check(check), rest) => vec![event(Event::Check(check)), then(rest)],
                    (Yield::Part(part), rest) => vec![then(Self::Decode(part)), then(rest)],
                }
            }
            Self::Decode(mut part) => {
                let Some(batch) = part.next_batch()? else {
                    return Ok(Vec::new());
                };
                let mut outcomes = vec![event(Event::Batch(Box::new(batch)))];
                outcomes.extend((!part.is_spent()).then(|| then(Self::Decode(part))));
                outcomes
            }
        })
    }
}
