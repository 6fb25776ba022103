//! Python's `re.match`, by translating its syntax into that of `fancy-regex`.

use crate::error::{Result, error, excerpt};

const BACKTRACK_LIMIT: usize = 200_000;
const SIZE_LIMIT: usize = 1 << 20;

/// A regular expression that is anchored at the start only, with a bounded cost.
#[derive(Debug)]
pub struct Regex {
    pattern: String,
    compiled: fancy_regex::Regex,
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self> {
        let compile = |translated: String| {
            let mut builder = fancy_regex::RegexBuilder::new(&translated);
            builder.backtrack_limit(BACKTRACK_LIMIT).delegate_size_limit(SIZE_LIMIT);
            builder.build().map_err(|_| "it is malformed or too large")
        };
        let compiled = translate(pattern).and_then(compile).map_err(|fault| {
            error!(Invalid, "{} is not a regular expression for Salt: {fault}", excerpt(pattern))
                .with_hint("use Python's syntax; for grains and pillar, Salt lower-cases it first")
        })?;
        Ok(Self { pattern: pattern.to_owned(), compiled })
    }

    pub fn matches(&self, text: &str) -> Result<bool> {
        self.compiled.is_match(text).map_err(|_| {
            error!(Invalid, "the regular expression {} backtracks too much", excerpt(&self.pattern))
                .with_hint("remove its nested repetition")
        })
    }
}

type Translated<T = String> = Result<T, &'static str>;

fn translate(pattern: &str) -> Translated {
    let (flags, mut rest) = global_flags(pattern)?;
    let mut out = String::new();
    let (mut depth, mut repeatable) = (0_usize, false);
    while let Some(c) = take(&mut rest) {
        if let Some(quantifier) = quantifier(c, &mut rest) {
            if !std::mem::take(&mut repeatable) {
                return Err("there is nothing to repeat");
            }
            out += &quantifier;
            continue;
        }
        let piece = match c {
            '\\' => escape(&mut rest, false)?,
            '[' => class(&mut rest)?,
            '(' => {
                depth += 1;
                group_start(&mut rest)?
            }
            ')' => {
                depth = depth.checked_sub(1).ok_or("a parenthesis is unbalanced")?;
                ")".to_owned()
            }
            '$' if !flags.contains('m') => r"(?=\n?\z)".to_owned(),
            '{' | '}' | ']' => literal(c),
            _ => c.to_string(),
        };
        repeatable = !"(|^$".contains(c) && ![r"\A", r"\z", r"\b", r"\B"].contains(&piece.as_str());
        out += &piece;
    }
    Ok(format!(r"\A(?{flags}:{out})"))
}

fn take(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    let c = chars.next();
    *rest = chars.as_str();
    c
}

fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn literal(c: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(c))
}

fn global_flags(mut pattern: &str) -> Translated<(String, &str)> {
    let mut all = String::new();
    while let Some((flags, rest)) =
        pattern.strip_prefix("(?").and_then(|after| after.split_once(')'))
        && !flags.is_empty()
        && flags.chars().all(|c| "aimsux".contains(c))
    {
        if flags.contains(['a', 'x']) {
            return Err("idalloc does not support the flags `a` and `x`");
        }
        all.extend(flags.chars().filter(|&c| c != 'u'));
        pattern = rest;
    }
    Ok((all, pattern))
}

/// Reads `*`, `+`, `?` or `{m,n}`, with its lazy or possessive mark. Any other `{` is a literal.
fn quantifier(c: char, rest: &mut &str) -> Option<String> {
    let mut out = match c {
        '*' | '+' | '?' => c.to_string(),
        '{' => {
            let (bounds, after) = rest.split_once('}').filter(|(bounds, _)| !bounds.is_empty())?;
            let (least, most) = bounds.split_once(',').unwrap_or((bounds, bounds));
            if !least.chars().chain(most.chars()).all(|c| c.is_ascii_digit()) {
                return None;
            }
            *rest = after;
            format!("{{{},{most}}}", if least.is_empty() { "0" } else { least })
        }
        _ => return None,
    };
    out.extend(["?", "+"].into_iter().find(|mark| eat(rest, mark)));
    Some(out)
}

fn group_start(rest: &mut &str) -> Translated {
    if !eat(rest, "?") {
        return Ok("(".to_owned());
    }
    let length = if let Some(known) =
        ["<=", "<!", "=", "!", ">", "P="].iter().find(|k| rest.starts_with(**k))
    {
        known.len()
    } else if rest.starts_with("P<") {
        1 + rest.find('>').ok_or("a group's name does not end")?
    } else {
        let flags = rest.find(|c| !"ims-".contains(c)).filter(|&end| rest[end..].starts_with(':'));
        1 + flags.ok_or("it has an unsupported `(?` extension, or flags after the start")?
    };
    let (start, after) = rest.split_at(length);
    *rest = after;
    Ok(format!("(?{start}"))
}

fn escape(rest: &mut &str, in_class: bool) -> Translated {
    let whole = *rest;
    let c = take(rest).ok_or("it ends in a backslash")?;
    let octal = whole.bytes().take(3).take_while(|b| (b'0'..=b'7').contains(b)).count();
    let mut code = |start: usize, length: usize, radix| {
        let digits = whole.get(start..start + length).ok_or("an escape is incomplete")?;
        *rest = &whole[start + length..];
        let code = u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        code.map(literal).ok_or("an escape is malformed")
    };
    match c {
        'x' => code(1, 2, 16),
        'u' => code(1, 4, 16),
        'U' => code(1, 8, 16),
        '0'..='7' if c == '0' || in_class || octal == 3 => code(0, octal, 8),
        'd' | 'D' | 's' | 'S' | 'w' | 'W' | 'a' | 'f' | 'n' | 'r' | 't' => Ok(format!(r"\{c}")),
        'v' => Ok(literal('\x0b')),
        'b' if in_class => Ok(literal('\x08')),
        'A' | 'b' | 'B' | '1'..='9' if !in_class => Ok(format!(r"\{c}")),
        'Z' if !in_class => Ok(r"\z".to_owned()),
        _ if c.is_ascii_alphanumeric() => Err("it has an escape that Python does not know"),
        _ => Ok(literal(c)),
    }
}

/// Python has no nested sets, so every member is written as a plain code point.
fn class(rest: &mut &str) -> Translated {
    let member = |rest: &mut &str| match take(rest).ok_or("a `[` is not closed")? {
        '\\' => escape(rest, true),
        c => Ok(literal(c)),
    };
    let mut out = if eat(rest, "^") { "[^" } else { "[" }.to_owned();
    loop {
        out += &member(rest)?;
        if !rest.starts_with("-]") && eat(rest, "-") {
            out += "-";
            out += &member(rest)?;
        }
        if eat(rest, "]") {
            return Ok(out + "]");
        }
    }
}
