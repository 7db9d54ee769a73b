//! `LIKE`, in encodings where no character's bytes can be found inside others'.

use memchr::memmem::Finder;

#[derive(Debug)]
pub struct Pattern {
    /// What stands before, between and after the `%` signs.
    pieces: Vec<Finder<'static>>,
}

impl Pattern {
    /// `None` if it has a `_`, which would need the characters counted, or is not valid.
    pub fn new(pattern: &[u8]) -> Option<Self> {
        let (mut pieces, mut piece) = (Vec::new(), Vec::new());
        let mut bytes = pattern.iter().copied();
        while let Some(byte) = bytes.next() {
            match byte {
                b'_' => return None,
                b'%' => pieces.push(std::mem::take(&mut piece)),
                b'\\' => piece.push(bytes.next()?),
                _ => piece.push(byte),
            }
        }
        pieces.push(piece);
        let pieces = pieces.iter().map(|piece| Finder::new(piece).into_owned());
        Some(Self {
            pieces: pieces.collect(),
        })
    }

    pub(super) fn matches(&self, text: &[u8]) -> bool {
        let [first, middle @ .., last] = &self.pieces[..] else {
            return text == self.pieces[0].needle();
        };
        let rest = text.strip_prefix(first.needle());
        let rest = rest.and_then(|rest| rest.strip_suffix(last.needle()));
        let rest = middle.iter().fold(rest, |rest, piece| {
            Some(&rest?[piece.find(rest?)? + piece.needle().len()..])
        });
        rest.is_some()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        (self.pieces.iter().map(Finder::needle)).eq(other.pieces.iter().map(Finder::needle))
    }
}
