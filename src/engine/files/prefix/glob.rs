//! Key patterns with `*`, `?` and `**`, matched by character and in linear passes.

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    Literal(char),
    /// `?`: one character of a name.
    One,
    /// `*`: any part of a name.
    Star,
    /// `**`: anything.
    Anything,
    /// `**/` at the start of a name: any number of folders, or none.
    Folders,
}

#[derive(Clone, Debug)]
pub(super) struct Glob(Vec<Token>);

impl Glob {
    pub fn new(pattern: &str) -> Self {
        let mut tokens = Vec::new();
        let mut rest = pattern.chars().peekable();
        while let Some(character) = rest.next() {
            let starts_name = matches!(
                tokens.last(),
                None | Some(Token::Literal('/') | Token::Folders)
            );
            tokens.push(match character {
                '\\' => {
                    Token::Literal(rest.next_if(|next| "*?\\|".contains(*next)).unwrap_or('\\'))
                }
                '?' => Token::One,
                '*' if rest.next_if_eq(&'*').is_none() => Token::Star,
                '*' if starts_name && rest.next_if_eq(&'/').is_some() => Token::Folders,
                '*' => Token::Anything,
                literal => Token::Literal(literal),
            });
        }
        Self(tokens)
    }

    /// How many passes over a text [`Self::matches`] may take.
    pub fn passes(&self) -> usize {
        self.0.len()
    }

    /// Whether the whole of `text` matches.
    pub fn matches(&self, text: &str) -> bool {
        let text: Vec<char> = text.chars().collect();
        // reached[n]: the tokens so far can match the first n characters.
        let mut reached = vec![false; text.len() + 1];
        reached[0] = true;
        for token in &self.0 {
            let mut old = reached[0];
            let mut any_earlier = old;
            reached[0] &= !matches!(token, Token::Literal(_) | Token::One);
            for (index, &character) in text.iter().enumerate() {
                let before = std::mem::replace(&mut old, reached[index + 1]);
                reached[index + 1] = match *token {
                    Token::Literal(literal) => before && character == literal,
                    Token::One => before && character != '/',
                    Token::Star => old || (reached[index] && character != '/'),
                    Token::Anything => old || any_earlier,
                    Token::Folders => old || (any_earlier && character == '/'),
                };
                any_earlier |= old;
            }
            if !any_earlier {
                return false;
            }
        }
        reached[text.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_keys() {
        for (pattern, matching, others) in [
            (
                "*.csv",
                &["a.csv", ".csv"][..],
                &["a/b.csv", "a.csv.gz"][..],
            ),
            ("?.csv", &["é.csv"], &[".csv", "/.csv", "ab.csv"]),
            ("a/**/x", &["a/x", "a/b/x", "a/b/c/x"], &["a/bx", "ax"]),
            ("**/x", &["x", "a/x"], &["ax"]),
            ("a**x", &["ax", "ab/cx"], &["a/xy"]),
            ("a/**", &["a/b", "a/b/c"], &["ab"]),
            (
                r"[1]{a,b}\*\?\\*",
                &[r"[1]{a,b}*?\z"],
                &[r"1a*?\z", r"[1]{a,b}xy\z"],
            ),
        ] {
            let glob = Glob::new(pattern);
            assert!(matching.iter().all(|key| glob.matches(key)), "{pattern}");
            assert!(!others.iter().any(|key| glob.matches(key)), "{pattern}");
        }
    }

    #[test]
    fn many_stars_do_not_backtrack() {
        assert!(!Glob::new(&format!("{}b", "*a".repeat(100))).matches(&"a".repeat(1000)));
    }
}
