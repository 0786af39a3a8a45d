//! Tells whether a local file still holds the bytes that it was listed with. A log may grow while it is read;
//! any other change would give a short or mixed result.

use std::fs::{File, Metadata};
use std::io;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::formats::{lines, utf8};
use crate::runtime::platform;

/// A longer file is known by this many blocks, which are spread from its start to its end.
const BLOCKS: u64 = 5;
const BLOCK_BYTES: u64 = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stamp {
    id: u64,
    modified: SystemTime,
    size: u64,
    /// When anything about it last changed, which no program can set, where the system says.
    pub changed: Option<Duration>,
    /// A checksum of the blocks, which tells a file that grew from one that was written afresh.
    #[serde(with = "once")]
    sample: OnceLock<u32>,
}

#[derive(PartialEq)]
pub enum Change {
    None,
    Grown,
    Other,
}

impl Stamp {
    /// Files of the kernel's own making list as empty and change their age at will, so an empty file has none.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let modified = metadata.modified().ok()?.max(SystemTime::UNIX_EPOCH);
        (metadata.is_file() && metadata.len() > 0).then(|| Self {
            id: platform::file_id(metadata),
            modified,
            size: metadata.len(),
            changed: platform::change_time(metadata),
            sample: OnceLock::new(),
        })
    }

    /// What differs once the file has been edited or replaced.
    pub fn identity(&self) -> impl Serialize + use<> {
        (self.id, self.modified, self.size, self.changed)
    }

    /// Must come before a file is read in more than one go. It is too late once the file has changed.
    pub fn take_sample(&self, file: &File) -> io::Result<()> {
        if self.sample.get().is_none() && self.change(file)? == Change::None {
            let sample = self.sample_of(file)?;
            self.sample.get_or_init(|| sample);
        }
        Ok(())
    }

    fn sample_of(&self, file: &File) -> io::Result<u32> {
        let (blocks, length) =
            if self.size > BLOCKS * BLOCK_BYTES { (BLOCKS, BLOCK_BYTES) } else { (1, self.size) };
        let (mut hasher, mut block) = (crc32fast::Hasher::new(), vec![0; length as usize]);
        for number in 0..blocks {
            let read = platform::read_at(file, (self.size - length) * number / (BLOCKS - 1), &mut block)?;
            hasher.update(&block[..read]);
        }
        Ok(hasher.finalize())
    }

    pub fn change(&self, file: &File) -> io::Result<Change> {
        Ok(match Self::of(&file.metadata()?).filter(|now| now.id == self.id) {
            Some(now) if (now.size, now.modified) == (self.size, self.modified) => Change::None,
            Some(now) if now.size > self.size => match self.sample.get() {
                Some(&sample) if sample != self.sample_of(file)? => Change::Other,
                _ => Change::Grown,
            },
            _ => Change::Other,
        })
    }

    /// Where the last line of a file that has grown now ends, or `None` if it is still being written.
    pub fn line_end(&self, file: &File) -> io::Result<Option<u64>> {
        // With no sample it may be a new file, none of which has been read yet, so all of it counts.
        let size = if self.sample.get().is_some() { self.size } else { file.metadata()?.len() };
        let (mut offset, mut block) = (size.saturating_sub(1), vec![0; BLOCK_BYTES as usize]);
        // In UTF-16 and UTF-32 a byte is no line end, so such a file is read to its own end.
        let read = platform::read_at(file, 0, &mut block)?;
        if utf8::marked_codec(&block[..read]).is_some() {
            return Ok(Some(file.metadata()?.len()));
        }
        loop {
            let read = platform::read_at(file, offset, &mut block)?;
            match lines::first_length(&block[..read]) {
                length if length < read => return Ok(Some(offset + length as u64 + 1)),
                0 => return Ok(None),
                length => offset += length as u64,
            }
        }
    }
}

mod once {
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(cell: &OnceLock<u32>, serializer: S) -> Result<S::Ok, S::Error> {
        cell.get().serialize(serializer)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<OnceLock<u32>, D::Error> {
        Ok(Option::<u32>::deserialize(deserializer)?.map(OnceLock::from).unwrap_or_default())
    }
}
