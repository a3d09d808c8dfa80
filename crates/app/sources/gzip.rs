//! Unpacks gzip, whatever a file is called, and refuses a bomb.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

use flate2::bufread::MultiGzDecoder;

/// A web server may compress a `.gz` file again.
const MAX_LAYERS: usize = 2;
/// Mail packs about tenfold. Beyond the allowance, this ratio is the limit.
const MAX_RATIO: u64 = 200;
const ALLOWANCE: u64 = 128 << 20;

pub struct Unpacked<'a> {
    reader: Box<dyn BufRead + 'a>,
    layers: usize,
    packed: Rc<Cell<u64>>,
    unpacked: u64,
}

impl<'a> Unpacked<'a> {
    /// `progress` hears of each read from `source`, in bytes.
    pub fn new(source: impl Read + 'a, progress: impl Fn(u64) + 'a) -> io::Result<Self> {
        let packed = Rc::new(Cell::new(0));
        let total = Rc::clone(&packed);
        let count = move |bytes| {
            total.set(total.get() + bytes);
            progress(bytes);
        };
        let mut reader: Box<dyn BufRead> =
            Box::new(BufReader::with_capacity(32 << 10, Counted(source, count)));
        let mut layers = 0;
        while layers < MAX_LAYERS && reader.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            reader = Box::new(BufReader::new(MultiGzDecoder::new(reader)));
            layers += 1;
        }
        Ok(Self {
            reader,
            layers,
            packed,
            unpacked: 0,
        })
    }

    pub fn was_packed(&self) -> bool {
        self.layers > 0
    }
}

impl Read for Unpacked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self
            .reader
            .read(buffer)
            .map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => io::Error::other("the gzip data is cut short"),
                _ => error,
            })?;
        self.unpacked += read as u64;
        if self.unpacked > ALLOWANCE.max(self.packed.get() * MAX_RATIO) {
            return Err(io::Error::other(format!(
                "it unpacks to more than the limit of {MAX_RATIO} times its size"
            )));
        }
        Ok(read)
    }
}

struct Counted<R, F>(R, F);

impl<R: Read, F: Fn(u64)> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&read| self.1(read as u64))
    }
}
