//! Files of typed records. A frame is a marker, its length, a checksum, then whole records. The marker is
//! random, so a reader that starts anywhere finds the next frame as it would find the next line.

use super::varint::{take, take_array};

pub type Marker = [u8; 16];

const HEADER: usize = 16 + 8 + 4;
const LARGEST: usize = 32 << 10;

/// Cuts records into frames as they are appended to a buffer.
pub struct Framer {
    marker: Marker,
    /// Where the open frame's header is in the buffer.
    open: Option<usize>,
    written: usize,
}

impl Framer {
    pub fn new(marker: Marker) -> Self {
        Self { marker, open: None, written: 0 }
    }

    #[inline]
    pub fn before_record(&mut self, out: &mut Vec<u8>) {
        // Frames start small, so that even a few records can be shared among workers.
        if self.open.is_some_and(|start| out.len() - start > LARGEST.min(self.written / 8)) {
            self.close(out);
        }
        if self.open.is_none() {
            self.open = Some(out.len());
            out.extend_from_slice(&self.marker);
            out.extend_from_slice(&[0; HEADER - 16]);
        }
    }

    pub fn close(&mut self, out: &mut [u8]) {
        let Some(start) = self.open.take() else { return };
        let (header, records) = out[start..].split_at_mut(HEADER);
        header[16..24].copy_from_slice(&(records.len() as u64).to_le_bytes());
        header[24..].copy_from_slice(&crc32fast::hash(records).to_le_bytes());
        self.written += records.len();
    }
}

/// Frames some of the records of an input that lives in the host's memory.
pub struct Pull {
    framer: Framer,
    size: usize,
    /// For a mapper that takes batches: how many records make a frame, unless they reach these bytes first. Workers
    /// share an input by whole frames, so its batches are then full.
    batch: Option<(usize, usize)>,
    records: usize,
    out: Vec<u8>,
}

impl Pull {
    pub fn new(marker: Marker, size: usize, batch: Option<(usize, usize)>) -> Self {
        Self { framer: Framer::new(marker), size, batch, records: 0, out: Vec::new() }
    }

    pub fn is_full(&self) -> bool {
        self.out.len() >= self.size && (self.batch.is_none() || self.ends_batch())
    }

    fn ends_batch(&self) -> bool {
        let bytes = self.out.len() - self.framer.open.unwrap_or(0);
        self.batch.is_some_and(|(records, most)| self.records == records || bytes >= most)
    }

    /// The buffer to append one record to.
    #[inline]
    pub fn record(&mut self) -> &mut Vec<u8> {
        if self.ends_batch() {
            self.framer.close(&mut self.out);
            self.records = 0;
        }
        if self.batch.is_none() || self.records == 0 {
            self.framer.before_record(&mut self.out);
        }
        self.records += 1;
        &mut self.out
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.framer.close(&mut self.out);
        self.out
    }
}

/// Whether `bytes` is a series of whole frames that match their checksums.
pub fn are_intact(mut bytes: &[u8], marker: &Marker) -> bool {
    while !bytes.is_empty() {
        let Some((header, rest)) = bytes.split_at_checked(HEADER) else { return false };
        let (length, checksum) = read_header(header);
        match rest.split_at_checked(length) {
            Some((records, rest)) if header.starts_with(marker) && crc32fast::hash(records) == checksum => {
                bytes = rest
            }
            _ => return false,
        }
    }
    true
}

/// Takes a whole frame from the front of frames that are intact.
pub fn take_frame<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    bytes.split_off(..HEADER + read_header(bytes.get(..HEADER)?).0)
}

fn read_header(header: &[u8]) -> (usize, u32) {
    let fields = &mut &header[16..];
    (u64::from_le_bytes(take_array(fields)) as usize, u32::from_le_bytes(take_array(fields)))
}

/// The records of each frame, for frames that are intact.
pub fn contents(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || {
        let (length, _) = read_header(bytes.split_off(..HEADER)?);
        Some(take(&mut bytes, length))
    })
}
