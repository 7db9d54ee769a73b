//! Writes ORC: each piece is a stripe, encoded on its own.

use std::io::Write;
use std::sync::Arc;

use prost::Message;

use super::encode::{Totals, encode};
use super::messages::{
    CalendarKind, ColumnEncoding, CompressionKind, EncodingKind, Footer, Metadata, PostScript,
    StreamInformation, StripeFooter, StripeInformation, StripeStatistics, Type, TypeKind,
};
use super::stream::BLOCK_HEADER_BYTES;
use super::{MAGIC, WRITER};
use crate::Result;
use crate::definition::Codec;
use crate::format::columnar::outgoing::{GROUP_BYTES, Layout};
use crate::format::columnar::types::{Clock, FileType};
use crate::format::write::{ObjectWriter, Piece, WritePlan, Writer};
use crate::value::output::Rows;

const BLOCK_BYTES: usize = 256 << 10;
const FORMAT_VERSION: [u32; 2] = [0, 12];
/// The version that new writers start with.
const WRITER_VERSION: u32 = 6;

#[derive(Clone, Copy)]
struct Packer {
    kind: CompressionKind,
    level: Option<i32>,
}

impl Packer {
    fn pack(self, plain: &[u8], out: &mut Vec<u8>) -> Result<u64> {
        let start = out.len();
        for block in plain.chunks(BLOCK_BYTES) {
            let packed = match self.kind {
                CompressionKind::Snappy => snap::raw::Encoder::new()
                    .compress_vec(block)
                    .map_err(std::io::Error::from)?,
                CompressionKind::Lz4 => lz4_flex::block::compress(block),
                CompressionKind::Zstd => zstd::bulk::compress(block, self.level.unwrap_or(3))?,
                CompressionKind::Zlib => {
                    let level = flate2::Compression::new(self.level.unwrap_or(6) as u32);
                    let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), level);
                    encoder.write_all(block)?;
                    encoder.finish()?
                }
                _ => {
                    out.extend_from_slice(block);
                    continue;
                }
            };
            let is_plain = packed.len() >= block.len();
            let stored = if is_plain { block } else { &packed };
            let header = stored.len() << 1 | usize::from(is_plain);
            out.extend_from_slice(&header.to_le_bytes()[..BLOCK_HEADER_BYTES]);
            out.extend_from_slice(stored);
        }
        Ok((out.len() - start) as u64)
    }
}

struct OrcWriter {
    layout: Layout,
    packer: Packer,
}

pub fn writer(plan: &WritePlan) -> Result<Arc<dyn Writer>> {
    let kind = match plan.table.codec {
        Some(Codec::None) => CompressionKind::None,
        Some(Codec::Deflate) => CompressionKind::Zlib,
        Some(Codec::Zstd) => CompressionKind::Zstd,
        Some(Codec::Lz4) => CompressionKind::Lz4,
        _ => CompressionKind::Snappy,
    };
    let level = plan.compression_level();
    Ok(Arc::new(OrcWriter {
        layout: Layout::new(plan, |_| None)?,
        packer: Packer { kind, level },
    }))
}

/// Its streams and then its footer.
struct Stripe {
    bytes: Vec<u8>,
    footer_length: u64,
    /// For each column, from the root on.
    totals: Vec<Totals>,
}

impl Writer for OrcWriter {
    fn batch_bytes(&self) -> usize {
        GROUP_BYTES
    }

    fn encode(&self, rows: &Rows) -> Result<Vec<Piece>> {
        let direct = ColumnEncoding {
            kind: Some(EncodingKind::Direct.into()),
            ..ColumnEncoding::default()
        };
        let mut pieces = Vec::new();
        for group in self.layout.groups(rows)? {
            let (mut bytes, mut totals) = (Vec::new(), vec![Totals::of_rows(group.len() as u64)]);
            let mut footer = StripeFooter {
                writer_timezone: Some("GMT".to_owned()),
                ..StripeFooter::default()
            };
            for (index, field) in self.layout.fields.iter().enumerate() {
                let column = self.layout.gather(rows, group.clone(), index)?;
                encode(&column, &field.ty, None, &mut |streams, total| {
                    for (kind, plain) in streams {
                        footer.streams.push(StreamInformation {
                            kind: Some(kind.into()),
                            column: Some(totals.len() as u32),
                            length: Some(self.packer.pack(&plain, &mut bytes)?),
                        });
                    }
                    totals.push(total);
                    Ok(())
                })?;
            }
            footer.columns = vec![direct.clone(); totals.len()];
            let footer_length = self.packer.pack(&footer.encode_to_vec(), &mut bytes)?;
            pieces.push(Piece::new(
                group.len(),
                bytes.len(),
                Stripe {
                    bytes,
                    footer_length,
                    totals,
                },
            ));
        }
        Ok(pieces)
    }

    fn begin(&self, out: &mut Vec<u8>) -> Result<Box<dyn ObjectWriter>> {
        out.extend_from_slice(MAGIC.as_bytes());
        let root = FileType::Struct(self.layout.fields.clone());
        Ok(Box::new(OrcObject {
            totals: vec![Totals::default(); columns(&root).len()],
            root,
            packer: self.packer,
            size: MAGIC.len() as u64,
            stripes: Vec::new(),
            metadata: Vec::new(),
        }))
    }
}

struct OrcObject {
    root: FileType,
    packer: Packer,
    size: u64,
    stripes: Vec<StripeInformation>,
    /// The stripes' statistics, encoded.
    metadata: Vec<u8>,
    totals: Vec<Totals>,
}

impl OrcObject {
    fn statistics(&self, totals: &[Totals]) -> StripeStatistics {
        let columns = totals
            .iter()
            .zip(columns(&self.root))
            .map(|(total, ty)| total.statistics(ty).encode_to_vec());
        StripeStatistics {
            columns: columns.collect(),
        }
    }
}

fn children(ty: &FileType) -> Vec<&FileType> {
    match ty {
        FileType::List(item) => vec![item],
        FileType::Struct(fields) => fields.iter().map(|field| &field.ty).collect(),
        _ => Vec::new(),
    }
}

/// The type and all within it, in the order of their numbers.
fn columns(ty: &FileType) -> Vec<&FileType> {
    let within = children(ty).into_iter().flat_map(columns);
    [ty].into_iter().chain(within).collect()
}

fn orc_type((number, ty): (usize, &FileType)) -> Type {
    let (mut described, mut next) = (Type::default(), number + 1);
    for child in children(ty) {
        described.subtypes.push(next as u32);
        next += columns(child).len();
    }
    let kind = match *ty {
        FileType::List(_) => TypeKind::List,
        FileType::Struct(ref fields) => {
            described.field_names = fields.iter().map(|field| field.name.clone()).collect();
            TypeKind::Struct
        }
        FileType::Bool => TypeKind::Boolean,
        FileType::Int { bits: 16, .. } => TypeKind::Short,
        FileType::Int { bits: 32, .. } => TypeKind::Int,
        FileType::Int { .. } => TypeKind::Long,
        FileType::Float4 => TypeKind::Float,
        FileType::Float8 => TypeKind::Double,
        FileType::Decimal { precision, scale } => {
            (described.precision, described.scale) = (Some(precision.into()), Some(scale.into()));
            TypeKind::Decimal
        }
        FileType::Date => TypeKind::Date,
        FileType::Timestamp(_, Clock::Instant) => TypeKind::TimestampInstant,
        FileType::Timestamp(..) => TypeKind::Timestamp,
        FileType::Binary => TypeKind::Binary,
        _ => TypeKind::String,
    };
    described.set_kind(kind);
    described
}

impl ObjectWriter for OrcObject {
    fn append(&mut self, piece: Piece, out: &mut Vec<u8>) -> Result<()> {
        let (rows, stripe) = (piece.rows, piece.into_content::<Stripe>());
        let size = stripe.bytes.len() as u64;
        self.stripes.push(StripeInformation {
            offset: Some(self.size),
            index_length: Some(0),
            data_length: Some(size - stripe.footer_length),
            footer_length: Some(stripe.footer_length),
            number_of_rows: Some(rows),
        });
        self.size += size;
        let stripes = vec![self.statistics(&stripe.totals)];
        self.metadata.extend(Metadata { stripes }.encode_to_vec());
        (self.totals.iter_mut().zip(stripe.totals)).for_each(|(total, more)| total.add(more));
        out.extend_from_slice(&stripe.bytes);
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.metadata.len()
    }

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> Result<()> {
        let footer = Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(self.size),
            types: columns(&self.root)
                .into_iter()
                .enumerate()
                .map(orc_type)
                .collect(),
            number_of_rows: Some(
                self.stripes
                    .iter()
                    .map(StripeInformation::number_of_rows)
                    .sum(),
            ),
            statistics: self.statistics(&self.totals).columns,
            row_index_stride: Some(0),
            writer: WRITER,
            calendar: CalendarKind::ProlepticGregorian.into(),
            stripes: self.stripes,
            ..Footer::default()
        };
        let script = PostScript {
            metadata_length: Some(self.packer.pack(&self.metadata, out)?),
            footer_length: Some(self.packer.pack(&footer.encode_to_vec(), out)?),
            compression: Some(self.packer.kind.into()),
            block_size: Some(BLOCK_BYTES as u64),
            version: FORMAT_VERSION.to_vec(),
            writer_version: Some(WRITER_VERSION),
            magic: Some(MAGIC.to_owned()),
        };
        let script = script.encode_to_vec();
        out.extend_from_slice(&script);
        out.push(script.len() as u8);
        Ok(())
    }
}
