//! The header, which says what the values are and how they are compressed.

use std::io::Read;

use memchr::memmem;

use super::wire::{self, damaged, read_array};
use crate::definition::Codec;
use crate::{Error, Result};

pub const MAGIC: &[u8; 3] = b"SEQ";
/// Stands where a record's length would, before a sync marker.
pub const SYNC_ESCAPE: [u8; 4] = [0xff; 4];

const VERSION: u8 = 6;
const MAX_CLASS_NAME_BYTES: usize = 1024;
const TEXT: &str = "org.apache.hadoop.io.Text";
const BYTES: &str = "org.apache.hadoop.io.BytesWritable";
const CODEC_PACKAGE: &str = "org.apache.hadoop.io.compress.";
const CODECS: [(&str, Codec); 7] = [
    ("DefaultCodec", Codec::Deflate),
    ("DeflateCodec", Codec::Deflate),
    ("GzipCodec", Codec::Gzip),
    ("BZip2Codec", Codec::Bzip2),
    ("ZStandardCodec", Codec::Zstd),
    ("Lz4Codec", Codec::HadoopLz4),
    ("SnappyCodec", Codec::HadoopSnappy),
];

/// An older version's number could be one of Hive's delimiters, so there a class name must follow.
pub fn is_start(head: &[u8]) -> bool {
    match head.strip_prefix(MAGIC) {
        Some([VERSION, ..]) => true,
        Some([1..VERSION, rest @ ..]) => memmem::find(rest, b"org.apache.hadoop.io.").is_some(),
        _ => false,
    }
}

#[derive(Clone, Copy)]
pub struct Header {
    /// Otherwise they are `BytesWritable`.
    pub values_are_text: bool,
    pub codec: Codec,
    pub has_blocks: bool,
    pub sync: [u8; 16],
}

impl Header {
    pub fn read(input: &mut impl Read) -> Result<Self> {
        let mut magic = Vec::new();
        input.take(MAGIC.len() as u64).read_to_end(&mut magic)?;
        if magic != MAGIC {
            return Err(
                Error::bad_file("the object is not a SequenceFile").with_hint(
                    "Check the option format, and that the location matches no other objects.",
                ),
            );
        }
        let [version] = read_array(input)?;
        if version != VERSION {
            return Err(Error::unsupported(format!(
                "SequenceFile version {version} is not supported"
            )));
        }
        class_name(input)?;
        let values = class_name(input)?;
        if values != TEXT && values != BYTES {
            return Err(Error::unsupported(format!(
                "SequenceFile values of class {values:?} are not supported"
            ))
            .with_detail("The values must be Text or BytesWritable."));
        }
        let (codec, has_blocks) = match read_array(input)? {
            [0, 0] => (Codec::None, false),
            [1, blocks @ (0 | 1)] => (codec_of(&class_name(input)?)?, blocks == 1),
            _ => return Err(damaged("its header is invalid")),
        };
        for _name_or_value in 0..2 * wire::read_int(input)? {
            let length = wire::read_vint(input)?;
            wire::skip(input, length)?;
        }
        Ok(Self {
            values_are_text: values == TEXT,
            codec,
            has_blocks,
            sync: read_array(input)?,
        })
    }

    /// The keys are `BytesWritable`, as Hive's are.
    pub fn to_bytes(self) -> Result<Vec<u8>> {
        let mut out = [&MAGIC[..], &[VERSION]].concat();
        wire::write_counted(BYTES.as_bytes(), &mut out);
        wire::write_counted(
            if self.values_are_text { TEXT } else { BYTES }.as_bytes(),
            &mut out,
        );
        out.extend([self.codec != Codec::None, self.has_blocks].map(u8::from));
        if self.codec != Codec::None {
            let (class, _) = CODECS
                .iter()
                .find(|(_, codec)| *codec == self.codec)
                .ok_or_else(|| {
                    let name = crate::codec::name(self.codec);
                    Error::unsupported(format!("a SequenceFile cannot be compressed with {name}"))
                })?;
            wire::write_counted(format!("{CODEC_PACKAGE}{class}").as_bytes(), &mut out);
        }
        wire::write_int(0, &mut out);
        out.extend(self.sync);
        Ok(out)
    }
}

fn class_name(input: &mut impl Read) -> Result<String> {
    let length = wire::read_vint(input)?;
    if length > MAX_CLASS_NAME_BYTES {
        return Err(damaged("its header is invalid"));
    }
    let mut name = Vec::new();
    wire::read_counted(input, length, &mut name)?;
    Ok(String::from_utf8_lossy(&name).into_owned())
}

fn codec_of(class: &str) -> Result<Codec> {
    let known = CODECS
        .iter()
        .find(|(name, _)| class.strip_prefix(CODEC_PACKAGE) == Some(name));
    let unknown = || Error::unsupported(format!("SequenceFile codec {class:?} is not supported"));
    known.map(|&(_, codec)| codec).ok_or_else(unknown)
}
