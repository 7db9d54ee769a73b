//! Cuts a SequenceFile into runs of values, which are decompressed and decoded on other threads.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use super::header::{Header, MAGIC, SYNC_ESCAPE};
use super::lines::{Lines, layout};
use super::values::{Stored, Values, too_long};
use super::wire::{self, damaged, read_array};
use crate::definition::Codec;
use crate::format::ReadPlan;
use crate::format::delimited::Layout;
use crate::format::read::{Splitter, Yield};
use crate::store::source::Source;
use crate::{Error, Result, SqlState, codec};

const PART_BYTES: usize = 512 << 10;
/// How much longer than the longest record a block may be. Hadoop's have about 1 MB.
const BLOCK_ALLOWANCE: usize = 64 << 20;

struct Reader {
    plan: Arc<ReadPlan>,
    layout: Arc<Layout>,
    input: Box<dyn BufRead + Send>,
    /// `None` in an object of no bytes.
    header: Option<Header>,
    records_before: u64,
}

pub fn open(plan: &Arc<ReadPlan>, mut source: Source) -> Result<Box<dyn Splitter>> {
    // The header names the codec of what is inside; the option is about the object as a whole.
    let object = source.object().clone();
    let outer = match source.peek()? {
        start if start.starts_with(MAGIC) => Codec::None,
        start => (plan.table.codec).unwrap_or_else(|| codec::detect(start, &object.key)),
    };
    let mut input: Box<dyn BufRead + Send> = Box::new(BufReader::with_capacity(
        64 << 10,
        codec::decoder(outer, Box::new(source))?,
    ));
    let is_empty = input.fill_buf()?.is_empty();
    Ok(Box::new(Reader {
        plan: plan.clone(),
        layout: Arc::new(layout(plan)?),
        header: (!is_empty).then(|| Header::read(&mut input)).transpose()?,
        input,
        records_before: 0,
    }))
}

impl Splitter for Reader {
    fn advance(&mut self) -> Result<Option<Yield>> {
        let Some(header) = self.header else {
            return Ok(None);
        };
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (count, stored) = match header.has_blocks {
            true => self.block(&header)?,
            false => self.records(&header)?,
        };
        let values = Values::new(header, count, stored, self.plan.max_record_size);
        let part = Lines::new(
            self.plan.clone(),
            self.layout.clone(),
            values,
            self.records_before + 1,
        );
        self.records_before += count as u64;
        Ok(Some(Yield::Part(Box::new(part))))
    }
}

impl Reader {
    fn records(&mut self, header: &Header) -> Result<(usize, Stored)> {
        let (mut count, mut bytes, mut passed) = (0, Vec::new(), 0);
        while passed < PART_BYTES && !self.input.fill_buf()?.is_empty() {
            let word = read_array(&mut self.input)?;
            passed += 2 * word.len();
            if word == SYNC_ESCAPE {
                self.check_sync(header)?;
                continue;
            }
            let total = wire::length(i32::from_be_bytes(word).into())?;
            let key = wire::read_int(&mut self.input)?;
            let value = total
                .checked_sub(key)
                .ok_or_else(|| damaged("a key is longer than its record"))?;
            // Compression makes some values longer, though never twice as long.
            if value > 2 * self.plan.max_record_size {
                return Err(too_long(self.plan.max_record_size));
            }
            wire::skip(&mut self.input, key)?;
            wire::write_vint(value, &mut bytes);
            wire::read_counted(&mut self.input, value, &mut bytes)?;
            (count, passed) = (count + 1, passed + total);
        }
        Ok((count, Stored::Records(bytes)))
    }

    fn block(&mut self, header: &Header) -> Result<(usize, Stored)> {
        if read_array(&mut self.input)? != SYNC_ESCAPE {
            return Err(damaged("a block has no sync marker"));
        }
        self.check_sync(header)?;
        // A writer may put markers between blocks too.
        if self
            .input
            .fill_buf()?
            .first()
            .is_none_or(|&byte| byte == SYNC_ESCAPE[0])
        {
            return Ok((0, Stored::Records(Vec::new())));
        }
        let count = wire::read_vint(&mut self.input)?;
        for _key_lengths_and_keys in 0..2 {
            let length = wire::read_vint(&mut self.input)?;
            wire::skip(&mut self.input, length)?;
        }
        Ok((
            count,
            Stored::Block {
                lengths: self.buffer()?,
                values: self.buffer()?,
            },
        ))
    }

    fn buffer(&mut self) -> Result<Vec<u8>> {
        let length = wire::read_vint(&mut self.input)?;
        let limit = self.plan.max_record_size + BLOCK_ALLOWANCE;
        if length > limit {
            let message = format!("a SequenceFile block is larger than the limit of {limit} bytes");
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
                .with_hint("If the file is not damaged, raise bucket_fdw.max_record_size."));
        }
        let mut buffer = Vec::new();
        wire::read_counted(&mut self.input, length, &mut buffer)?;
        Ok(buffer)
    }

    fn check_sync(&mut self, header: &Header) -> Result<()> {
        match read_array(&mut self.input)? == header.sync {
            true => Ok(()),
            false => Err(damaged("a sync marker differs from the header's")),
        }
    }
}
