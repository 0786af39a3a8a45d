//! Compressed inputs, known by their suffix. Each decoder here reads every member of its file.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use super::bzip2_blocks::Blocks;

#[derive(Clone, Copy)]
pub enum Archive {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Archive {
    pub fn of(name: &[u8]) -> Option<Self> {
        let suffixes = [(".gz", Self::Gzip), (".bz2", Self::Bzip2), (".xz", Self::Xz), (".zst", Self::Zstd)];
        let has = |suffix: &str| {
            name[name.len().saturating_sub(suffix.len())..].eq_ignore_ascii_case(suffix.as_bytes())
        };
        suffixes.into_iter().find(|(suffix, _)| has(suffix)).map(|(_, archive)| archive)
    }

    /// `threads` may be started for it, where the format allows.
    pub fn decode(
        self,
        stored: Box<dyn Read + Send>,
        threads: Option<&Arc<usize>>,
    ) -> io::Result<Box<dyn Read + Send>> {
        if let (Self::Bzip2, Some(threads)) = (self, threads.filter(|threads| ***threads > 1)) {
            return Ok(Box::new(Blocks::new(stored, Arc::clone(threads))));
        }
        let stored = BufReader::with_capacity(64 << 10, stored);
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(stored)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(stored)),
            Self::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(stored)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(stored)?;
                // Files made with `zstd --long` need more than the default window.
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
        })
    }
}
