//! Drives the codecs whose libraries are state machines, member after member.

use std::io::{self, BufRead, Read};

use flate2::FlushDecompress;
use zstd::stream::raw::Operation;

use super::{damaged, too_large};
use crate::Error;
use crate::memory::Reservation;

/// zstd's own limit. `xz -9` has half of it.
const MAX_WINDOW_BYTES: usize = 128 << 20;
const FIRST_XZ_WINDOW_BYTES: usize = 1 << 20;
/// What xz needs beside its window.
const XZ_STATE_BYTES: usize = 1 << 20;
const WINDOW_LIMIT: &str = "its window is over 128 MB";
/// The most input that one step takes, so that the input is asked again soon.
const STEP_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Gzip,
    Zlib,
    RawDeflate,
    Bzip2,
    Zstd,
    Xz,
}

enum Member {
    Deflate(flate2::Decompress),
    Bzip2(bzip2::Decompress),
    Zstd(zstd::stream::raw::Decoder<'static>),
    /// With the largest window that it is allowed so far.
    Xz(liblzma::stream::Stream, usize),
}

struct Step {
    consumed: usize,
    produced: usize,
    ended: bool,
}

pub(super) struct StreamReader<R> {
    kind: Kind,
    input: R,
    /// `None` between members.
    member: Option<Member>,
    members_read: u64,
    /// The libraries take their windows from `malloc`, where nothing else counts them.
    window: Reservation,
}

impl<R: BufRead> StreamReader<R> {
    pub fn new(kind: Kind, input: R) -> Self {
        Self {
            kind,
            input,
            member: None,
            members_read: 0,
            window: Reservation::NONE,
        }
    }

    /// Passes the zeros that `gzip` allows at the end, and `xz` after any stream.
    fn has_next_member(&mut self) -> io::Result<bool> {
        let may_pad = self.members_read > 0 && matches!(self.kind, Kind::Gzip | Kind::Xz);
        let mut is_padded = false;
        loop {
            let input = self.input.fill_buf()?;
            let zeros = input
                .iter()
                .take_while(|&&byte| may_pad && byte == 0)
                .count();
            match input {
                [] => return Ok(false),
                _ if zeros > 0 => self.input.consume(zeros),
                _ if is_padded && self.kind == Kind::Gzip => return Err(damaged(TRAILING)),
                _ => return Ok(true),
            }
            is_padded = true;
        }
    }
}

const TRAILING: &str = "other bytes follow its end";

impl<R: BufRead> Read for StreamReader<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while !output.is_empty() {
            let is_new = self.member.is_none();
            if is_new && !self.has_next_member()? {
                break;
            }
            let member = match &mut self.member {
                Some(member) => member,
                none => none.insert(Member::new(self.kind)?),
            };
            let input = self.input.fill_buf()?;
            let is_at_end = input.is_empty();
            if is_new && self.members_read > 0 && !self.kind.may_start_with(input[0]) {
                return Err(damaged(TRAILING));
            }
            if is_new && self.kind == Kind::Zstd {
                widen(&mut self.window, zstd_window(input).unwrap_or(0))?;
            }
            let input = &input[..input.len().min(STEP_BYTES)];
            let step = member.step(input, output, &mut self.window)?;
            self.input.consume(step.consumed);
            if step.ended {
                self.member = None;
                self.members_read += 1;
            }
            match step {
                Step { produced: 1.., .. } => return Ok(step.produced),
                Step { ended: true, .. } | Step { consumed: 1.., .. } => {}
                _ if is_at_end => return Err(io::ErrorKind::UnexpectedEof.into()),
                _ => return Err(damaged("decoding makes no progress")),
            }
        }
        Ok(0)
    }
}

fn widen(window: &mut Reservation, bytes: usize) -> io::Result<()> {
    if bytes > window.bytes() {
        window.require(bytes)?;
    }
    Ok(())
}

/// Of the frame that starts here, unless the library is going to refuse it.
fn zstd_window(frame: &[u8]) -> Option<usize> {
    const SINGLE_SEGMENT: u8 = 0x20;
    let &[0x28, _, _, _, flags, window, ..] = frame else {
        return None;
    };
    let window = match flags & SINGLE_SEGMENT {
        0 => (8 + u64::from(window & 7)) << (7 + (window >> 3)),
        _ => u64::MAX,
    };
    let content = zstd::zstd_safe::get_frame_content_size(frame)
        .ok()
        .flatten();
    let bytes = window.min(content.unwrap_or(u64::MAX)) as usize;
    (bytes <= MAX_WINDOW_BYTES).then_some(bytes)
}

fn no_memory() -> io::Error {
    let detail = "The decompressor was refused memory.";
    Error::out_of_memory().with_detail(detail).into()
}

impl Kind {
    /// Only for a clearer message: the library checks the rest of a header.
    fn may_start_with(self, byte: u8) -> bool {
        match self {
            Self::Gzip => byte == 0x1f,
            Self::Zlib => byte & 0x8f == 8,
            Self::RawDeflate => true,
            Self::Bzip2 => byte == b'B',
            Self::Zstd => byte == 0x28 || byte & 0xf0 == 0x50,
            Self::Xz => byte == 0xfd,
        }
    }
}

impl Member {
    fn new(kind: Kind) -> io::Result<Self> {
        Ok(match kind {
            Kind::Gzip => Self::Deflate(flate2::Decompress::new_gzip(15)),
            Kind::Zlib => Self::Deflate(flate2::Decompress::new(true)),
            Kind::RawDeflate => Self::Deflate(flate2::Decompress::new(false)),
            Kind::Bzip2 => Self::Bzip2(bzip2::Decompress::new(false)),
            Kind::Zstd => Self::Zstd(zstd::stream::raw::Decoder::new()?),
            Kind::Xz => {
                let limit = (FIRST_XZ_WINDOW_BYTES + XZ_STATE_BYTES) as u64;
                let state = liblzma::stream::Stream::new_stream_decoder(limit, 0);
                Self::Xz(state.map_err(|_| no_memory())?, FIRST_XZ_WINDOW_BYTES)
            }
        })
    }

    fn step(
        &mut self,
        input: &[u8],
        output: &mut [u8],
        window: &mut Reservation,
    ) -> io::Result<Step> {
        let between = |before: (u64, u64), after: (u64, u64), ended| Step {
            consumed: (after.0 - before.0) as usize,
            produced: (after.1 - before.1) as usize,
            ended,
        };
        Ok(match self {
            Self::Deflate(state) => {
                let before = (state.total_in(), state.total_out());
                let status = (state.decompress(input, output, FlushDecompress::None))
                    .map_err(|error| damaged(error.message().unwrap_or("invalid data")))?;
                between(
                    before,
                    (state.total_in(), state.total_out()),
                    status == flate2::Status::StreamEnd,
                )
            }
            Self::Bzip2(state) => {
                let before = (state.total_in(), state.total_out());
                let status = state
                    .decompress(input, output)
                    .map_err(|_| damaged("invalid data"))?;
                if status == bzip2::Status::MemNeeded {
                    return Err(no_memory());
                }
                between(
                    before,
                    (state.total_in(), state.total_out()),
                    status == bzip2::Status::StreamEnd,
                )
            }
            Self::Zstd(state) => {
                let status = state.run_on_buffers(input, output).map_err(|error| {
                    match error.to_string().to_lowercase() {
                        why if why.contains("too much memory") => too_large(WINDOW_LIMIT),
                        why if why.contains("not enough memory") => no_memory(),
                        why => damaged(why),
                    }
                })?;
                Step {
                    consumed: status.bytes_read,
                    produced: status.bytes_written,
                    ended: status.remaining == 0,
                }
            }
            Self::Xz(state, allowed) => {
                use liblzma::stream::{Action, Error, Status};
                let before = (state.total_in(), state.total_out());
                let status = loop {
                    let done = between(before, (state.total_in(), state.total_out()), false);
                    let (input, output) = (&input[done.consumed..], &mut output[done.produced..]);
                    match state.process(input, output, Action::Run) {
                        Ok(status) => break status,
                        // It stops before it allocates a window, and goes on under a higher limit.
                        Err(Error::MemLimit) if *allowed < MAX_WINDOW_BYTES => {
                            *allowed *= 2;
                            widen(window, *allowed)?;
                            // This fails while the limit is still too low.
                            let _ = state.set_memlimit((*allowed + XZ_STATE_BYTES) as u64);
                        }
                        Err(Error::MemLimit) => return Err(too_large(WINDOW_LIMIT)),
                        Err(Error::Mem) => return Err(no_memory()),
                        Err(_) => return Err(damaged("invalid data")),
                    }
                };
                between(
                    before,
                    (state.total_in(), state.total_out()),
                    status == Status::StreamEnd,
                )
            }
        })
    }
}
