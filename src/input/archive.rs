//! Compressed inputs, known by their suffix. Each decoder here reads every member of its file.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use liblzma::stream as lzma;

use super::bzip2_blocks::Blocks;

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Archive {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Archive {
    pub fn of(name: &[u8]) -> Option<Self> {
        let suffixes = [
            (".gz", Self::Gzip),
            (".tgz", Self::Gzip),
            (".bz2", Self::Bzip2),
            (".xz", Self::Xz),
            (".zst", Self::Zstd),
        ];
        let has = |suffix: &str| {
            name[name.len().saturating_sub(suffix.len())..].eq_ignore_ascii_case(suffix.as_bytes())
        };
        suffixes.into_iter().find(|(suffix, _)| has(suffix)).map(|(_, archive)| archive)
    }

    /// `threads` may be started for it, where the format allows. A decoder remembers as much of its output as
    /// the file asks it to, and fails with `OutOfMemory` once that is more than `window`.
    pub fn decode(
        self,
        stored: Box<dyn Read + Send>,
        threads: Option<&Arc<usize>>,
        window: u64,
    ) -> io::Result<Box<dyn Read + Send>> {
        if let (Self::Bzip2, Some(threads)) = (self, threads.filter(|threads| ***threads > 1)) {
            return Ok(Box::new(Blocks::new(stored, Arc::clone(threads))));
        }
        let stored = BufReader::with_capacity(64 << 10, stored);
        Ok(match self {
            Self::Xz => {
                let decoder = lzma::Stream::new_stream_decoder(window, lzma::CONCATENATED)?;
                Box::new(Xz { stored, decoder, window, has_ended: false })
            }
            _ => {
                Box::new(Members { member: Some(Member::open(self, stored, window)?), archive: self, window })
            }
        })
    }
}

type Stored = BufReader<Box<dyn Read + Send>>;

fn window_exceeded(window: u64) -> io::Error {
    io::Error::new(
        io::ErrorKind::OutOfMemory,
        format!("the archive needs a window of over {} MB", window >> 20),
    )
}

enum Member {
    Gzip(Box<flate2::bufread::GzDecoder<Stored>>),
    Bzip2(bzip2::bufread::BzDecoder<Stored>),
    /// With how much more it may give.
    Zstd(zstd::Decoder<'static, Stored>, u64),
}

impl Member {
    fn open(archive: Archive, mut stored: Stored, window: u64) -> io::Result<Self> {
        Ok(match archive {
            Archive::Gzip => Self::Gzip(Box::new(flate2::bufread::GzDecoder::new(stored))),
            Archive::Bzip2 => Self::Bzip2(bzip2::bufread::BzDecoder::new(stored)),
            _ => {
                // A frame gives its window's exponent, unless it is a single segment and so its own window.
                let is_small = matches!(*stored.fill_buf()?, [_, _, _, _, flags, size, ..] if flags & 0x20 == 0 && 1 << (10 + (size >> 3)) <= window);
                let mut decoder = zstd::Decoder::with_buffer(stored)?.single_frame();
                decoder.window_log_max(31)?;
                Self::Zstd(decoder, if is_small { u64::MAX } else { window })
            }
        })
    }
}

/// Passes over zeros between and after the members, with which tapes and block devices pad a file.
struct Members {
    member: Option<Member>,
    archive: Archive,
    window: u64,
}

impl Read for Members {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = match &mut self.member {
                None => return Ok(0),
                Some(Member::Gzip(decoder)) => decoder.read(into)?,
                Some(Member::Bzip2(decoder)) => decoder.read(into)?,
                Some(Member::Zstd(decoder, room)) => {
                    let count = decoder.read(into)?;
                    *room = room.checked_sub(count as u64).ok_or_else(|| window_exceeded(self.window))?;
                    count
                }
            };
            let mut stored = match self.member.take_if(|_| count == 0 && !into.is_empty()) {
                None => return Ok(count),
                Some(Member::Gzip(decoder)) => decoder.into_inner(),
                Some(Member::Bzip2(decoder)) => decoder.into_inner(),
                Some(Member::Zstd(decoder, _)) => decoder.finish(),
            };
            while let zeros @ 1.. = stored.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                stored.consume(zeros);
            }
            if !stored.fill_buf()?.is_empty() {
                self.member = Some(Member::open(self.archive, stored, self.window)?);
            }
        }
    }
}

struct Xz {
    stored: Stored,
    decoder: lzma::Stream,
    window: u64,
    has_ended: bool,
}

impl Read for Xz {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let (before, decoder) = (self.decoder.total_out(), &mut self.decoder);
        while decoder.total_out() == before && !self.has_ended && !into.is_empty() {
            let (input, taken) = (self.stored.fill_buf()?, decoder.total_in());
            let action = if input.is_empty() { lzma::Action::Finish } else { lzma::Action::Run };
            match decoder.process(input, into, action) {
                // A window takes memory only as it fills, so a small file may well ask for a large one.
                Err(lzma::Error::MemLimit) => decoder.set_memlimit(u64::MAX)?,
                Ok(lzma::Status::MemNeeded) => return Err(io::ErrorKind::UnexpectedEof.into()),
                status => self.has_ended = status? == lzma::Status::StreamEnd,
            }
            self.stored.consume((decoder.total_in() - taken) as usize);
        }
        if decoder.memlimit() > self.window && decoder.total_out() > self.window {
            return Err(window_exceeded(self.window));
        }
        Ok((decoder.total_out() - before) as usize)
    }
}
