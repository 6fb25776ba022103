//! From bytes to clean text: encodings, colour codes, and the noise that Salt prints first.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, Result, error};

/// Opens a file, or standard input for `-`.
pub fn open(path: &Path) -> Result<File> {
    let stdin = || io::stdin().as_fd().try_clone_to_owned().map(File::from);
    let opened = if path == Path::new("-") { stdin() } else { File::open(path) };
    opened.map_err(|error| unreadable(error).at(path.display()))
}

pub fn read_file(path: &Path, limit: u64) -> Result<String> {
    let file = open(path)?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    read(file, size, limit).map_err(|error| error.at(path.display()))
}

/// Drops a byte order mark, and turns UTF-16 that has one into UTF-8.
pub fn decoder(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// Reads all of `input`, which is known to have at least `size` bytes. Line numbers are kept.
pub fn read(input: impl Read, size: u64, limit: u64) -> Result<String> {
    let too_large = || {
        error!(Invalid, "it is larger than {} MiB", limit >> 20)
            .with_hint("leave out what idalloc does not need")
    };
    if size > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or(0) + 1);
    decoder(input).take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > limit {
        return Err(too_large());
    }
    let not_text = |bytes: &[u8]| {
        let line = bytes.split(|&byte| byte == b'\n').count();
        error!(Invalid, "line {line}: this is not UTF-8 text")
            .with_hint("save it as UTF-8, or as UTF-16 with a BOM")
    };
    let mut text = String::from_utf8(bytes)
        .map_err(|error| not_text(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?;
    if let Some(nul) = text.find('\0') {
        return Err(not_text(&text.as_bytes()[..nul]));
    }
    if text.contains('\x1b') {
        text = anstream::adapter::strip_str(&text).to_string();
    }
    if !text.contains('\n') {
        text = text.replace('\r', "\n");
    }
    blank_out_warnings(&mut text);
    Ok(text)
}

/// Only the warnings of Salt and Python. An error, or gcloud's warning of a missing zone, stays
/// in the text, where it gets the whole input refused.
fn blank_out_warnings(text: &mut String) {
    let mut after_python_warning = false;
    let (lines, bytes) = text
        .split_inclusive('\n')
        .take_while(|line| {
            let continues = after_python_warning && line.starts_with("  ");
            after_python_warning = line.contains(".py:") && line.contains("Warning: ");
            let logged =
                ["[WARNING ", "[INFO ", "[DEBUG "].iter().any(|level| line.starts_with(level));
            line.trim().is_empty()
                || logged
                || continues
                || (after_python_warning && !line.starts_with(['{', '[']))
        })
        .fold((0, 0), |(lines, bytes), line| (lines + 1, bytes + line.len()));
    text.replace_range(..bytes, &"\n".repeat(lines));
}

/// The trimmed lines that are neither blank nor comments, with their numbers.
pub fn significant_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Files that were joined with `cat` keep a byte order mark in the middle.
    let trimmed = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
    (1..).zip(trimmed).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

fn unreadable(error: io::Error) -> Error {
    error!(Invalid, "cannot read it: {error}")
        .with_hint("check the path and its permissions")
        .caused_by(error)
}
