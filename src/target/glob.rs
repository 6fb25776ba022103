//! Python's `fnmatch`. The glob crates match paths, and differ on `/`, `\`, `^` and braces.

use std::ops::RangeInclusive;

#[derive(Debug)]
pub struct Glob(Vec<Token>);

#[derive(Debug)]
enum Token {
    Star,
    Any,
    Char(char),
    Set { negated: bool, ranges: Vec<RangeInclusive<char>> },
}

impl Glob {
    /// Every text is a glob: an unclosed `[` stands for itself.
    pub fn new(pattern: &str) -> Self {
        let chars: Vec<char> = pattern.chars().collect();
        let (mut tokens, mut rest) = (Vec::new(), chars.as_slice());
        while let [first, after @ ..] = rest {
            let token;
            (token, rest) = match first {
                '*' => (Token::Star, after),
                '?' => (Token::Any, after),
                '[' => parse_set(after).unwrap_or((Token::Char('['), after)),
                other => (Token::Char(*other), after),
            };
            tokens.push(token);
        }
        Self(tokens)
    }

    /// The runs of plain characters. A text that matches has each of them.
    pub(super) fn literal_parts(&self) -> Vec<String> {
        let plain = |token: &Token| if let Token::Char(c) = token { Some(*c) } else { None };
        let runs = self.0.split(|token| plain(token).is_none());
        runs.map(|run| run.iter().filter_map(plain).collect()).collect()
    }

    pub fn matches(&self, text: &str) -> bool {
        let (mut tokens, mut chars) = (self.0.iter(), text.chars());
        // Only the latest star ever needs to take more, which bounds the work.
        let mut after_star = None;
        loop {
            match tokens.next() {
                Some(Token::Star) => after_star = Some((tokens.clone(), chars.clone())),
                None if chars.as_str().is_empty() => return true,
                Some(token) if chars.next().is_some_and(|c| token.accepts(c)) => {}
                _ => {
                    let Some((star_tokens, star_chars)) = &mut after_star else { return false };
                    if star_chars.next().is_none() {
                        return false;
                    }
                    (tokens, chars) = (star_tokens.clone(), star_chars.clone());
                }
            }
        }
    }
}

impl Token {
    fn accepts(&self, c: char) -> bool {
        match self {
            Self::Star | Self::Any => true,
            Self::Char(own) => *own == c,
            Self::Set { negated, ranges } => {
                ranges.iter().any(|range| range.contains(&c)) != *negated
            }
        }
    }
}

/// Reads what follows a `[`. A `]` in first place is a member.
fn parse_set(chars: &[char]) -> Option<(Token, &[char])> {
    let negated = chars.first() == Some(&'!');
    let chars = &chars[usize::from(negated)..];
    let end = 1 + chars.iter().skip(1).position(|&c| c == ']')?;
    let (mut ranges, mut members) = (Vec::new(), &chars[..end]);
    loop {
        let range;
        (range, members) = match members {
            [first, '-', last, rest @ ..] => (*first..=*last, rest),
            [single, rest @ ..] => (*single..=*single, rest),
            [] => return Some((Token::Set { negated, ranges }, &chars[end + 1..])),
        };
        ranges.push(range);
    }
}
