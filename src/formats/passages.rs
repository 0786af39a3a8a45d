//! Records of several lines: cut at a separator, or before each line that matches a pattern.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{lines, utf8};
use crate::error::{Message, message};

/// Twice this is read beyond each end of a range.
const LONGEST_SEPARATOR: usize = 1000;
/// Any line ending, and never half of a CRLF.
const ENDING: &str = r"(?Rm:$)(?:\r\n|\n|\r)(?Rm:^)";

/// It has one of the two.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Passages {
    /// Its line endings are all LF.
    sep: Option<String>,
    start: Option<String>,
    #[serde(skip)]
    compiled: OnceLock<Cutter>,
}

/// Each clone has its own room to search in.
#[derive(Clone, Debug)]
pub enum Cutter {
    /// With the most bytes that it can match.
    Separator(regex::bytes::Regex, usize),
    Start(fancy_regex::Regex),
}

impl Passages {
    pub fn compile(&self) -> Result<Cutter, Message> {
        let Some(start) = &self.start else {
            let sep = self.sep.as_deref().filter(|sep| (1..=LONGEST_SEPARATOR).contains(&sep.len()));
            let sep = sep.ok_or(message!("`sep` must have from 1 to {} bytes", LONGEST_SEPARATOR))?;
            let pattern = sep.split('\n').map(regex::escape).collect::<Vec<_>>().join(ENDING);
            let regex = regex::bytes::Regex::new(&pattern)
                .map_err(|error| message!("`sep` is too long: {}", error))?;
            return Ok(Cutter::Separator(regex, 2 * sep.len()));
        };
        let build =
            |pattern: &str| fancy_regex::RegexBuilder::new(pattern).backtrack_limit(usize::MAX).build();
        // By itself first, so that no bracket in it can close the group around it.
        let regex = build(start).and_then(|_| build(&format!("^(?:{start})")));
        regex.map(Cutter::Start).map_err(|error| message!("`start` is not a regular expression: {}", error))
    }

    pub fn cutter(&self) -> Cutter {
        self.compiled.get_or_init(|| self.compile().expect("it was checked when the plan was made")).clone()
    }
}

impl Cutter {
    /// How many bytes before a place decide whether it is a cut.
    pub fn lookback(&self) -> usize {
        if let Self::Separator(_, reach) = self { 2 * reach + 2 } else { 1 }
    }

    /// The first cut at or after `from` that a reader who starts anywhere would agree on.
    pub fn next(&self, bytes: &[u8], from: usize) -> Option<usize> {
        match self {
            Self::Separator(regex, reach) => {
                // Of matches that overlap, only reading from further back could tell which count.
                let (mut at, mut covered) = (from.saturating_sub(2 * reach + 1), 0);
                loop {
                    let found = regex
                        .find_at(bytes, at.min(bytes.len()))
                        .filter(|found| found.end() < bytes.len())?;
                    if found.start() >= covered && found.end() >= from {
                        return Some(found.end());
                    }
                    (at, covered) = (found.start() + 1, covered.max(found.end()));
                }
            }
            Self::Start(regex) => {
                let mut start = lines::line_end(bytes, (from - 1).min(bytes.len())).1;
                loop {
                    let (end, next) =
                        Some(lines::line_end(bytes, start)).filter(|(end, _)| *end < bytes.len())?;
                    if starts_record(regex, &bytes[start..end]) == Some(true) {
                        return Some(start);
                    }
                    start = next;
                }
            }
        }
    }

    /// The last cut in bytes that start at one and are not the end of their file.
    pub fn last(&self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Separator(regex, _) => {
                regex.find_iter(bytes).map(|found| found.end()).filter(|&end| end < bytes.len()).last()
            }
            Self::Start(regex) => {
                let mut end = memchr::memrchr2(b'\n', b'\r', bytes)?;
                loop {
                    let before = memchr::memrchr2(b'\n', b'\r', &bytes[..end])?;
                    if !bytes[before..=end].eq(b"\r\n")
                        && starts_record(regex, &bytes[before + 1..end]) == Some(true)
                    {
                        return Some(before + 1);
                    }
                    end = before;
                }
            }
        }
    }

    /// Calls `visit` with each record's start and end. `too_hard` is the error for a line that defeats the pattern.
    pub fn for_each(
        &self,
        bytes: &[u8],
        too_hard: impl Fn(usize) -> crate::Error,
        mut visit: impl FnMut(usize, usize) -> crate::Result<()>,
    ) -> crate::Result<()> {
        let is_ending = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let mut visit_filled = |mut start: usize, end: usize, keeps_endings: bool| {
            // Files that were joined each have a mark.
            start += if bytes[start..end].starts_with(utf8::MARK) { utf8::MARK.len() } else { 0 };
            let text = &bytes[start..end];
            match text
                .iter()
                .position(|byte| !is_ending(byte))
                .zip(text.iter().rposition(|byte| !is_ending(byte)))
            {
                Some(_) if keeps_endings => visit(start, end),
                Some((first, last)) => visit(start + first, start + last + 1),
                None => Ok(()),
            }
        };
        let (mut first, mut last_end) = (0, 0);
        match self {
            Self::Separator(regex, _) => {
                for found in regex.find_iter(bytes) {
                    visit_filled(std::mem::replace(&mut first, found.end()), found.start(), false)?;
                }
                visit_filled(first, bytes.len(), false)
            }
            Self::Start(regex) => {
                lines::for_each(bytes, |start, end| {
                    if start > 0 && starts_record(regex, &bytes[start..end]).ok_or_else(|| too_hard(start))? {
                        visit_filled(std::mem::replace(&mut first, start), last_end, true)?;
                    }
                    last_end = end;
                    Ok(())
                })?;
                visit_filled(first, last_end, true)
            }
        }
    }
}

#[inline]
fn starts_record(regex: &fancy_regex::Regex, line: &[u8]) -> Option<bool> {
    let line = line.strip_prefix(utf8::MARK).unwrap_or(line);
    match simdutf8::basic::from_utf8(line) {
        Ok(line) => regex.is_match(line).ok(),
        Err(_) => regex.is_match(&*String::from_utf8_lossy(line)).ok(),
    }
}

/// Appends text with LF for each of its line endings.
pub fn write_with_line_feeds(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\r', text) {
        out.extend_from_slice(&text[..at]);
        out.push(b'\n');
        text = &text[at + lines::ending_length(&text[at..])..];
    }
    out.extend_from_slice(text);
}
