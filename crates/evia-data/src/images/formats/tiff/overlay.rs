//! Shows the decoder other values for some tags than the file has.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use tiff::tags::{IfdPointer, Tag, Type};

/// A TIFF file with a few bytes replaced.
pub struct Overlay {
    file: BufReader<File>,
    position: u64,
    bytes: Vec<(u64, u8)>,
}

impl Overlay {
    pub fn new(mut file: BufReader<File>) -> io::Result<Self> {
        file.rewind()?;
        Ok(Self { file, position: 0, bytes: Vec::new() })
    }

    /// Gives these tags of a directory one value each, and drops any earlier changes.
    pub fn set(&mut self, directory: IfdPointer, changes: &[(Tag, u32)]) -> io::Result<()> {
        self.bytes.clear();
        let mut header = [0; 4];
        self.rewind()?;
        self.read_exact(&mut header)?;
        let is_little_endian = header[0] == b'I';
        // BigTIFF has longer counts and offsets.
        let (count_len, word_len) = if header[2..].contains(&43) { (8, 8) } else { (2, 4) };
        let shift = move |place: usize, len: usize| 8 * if is_little_endian { place } else { len - 1 - place };
        let encode = |value: u64, len: usize| (0..len).map(move |place| (value >> shift(place, len)) as u8);
        let decode = |bytes: &[u8]| -> u64 {
            bytes.iter().enumerate().map(|(place, &byte)| u64::from(byte) << shift(place, bytes.len())).sum()
        };

        let mut entry = vec![0; 4 + 2 * word_len];
        self.seek(SeekFrom::Start(directory.0))?;
        self.read_exact(&mut entry[..count_len])?;
        for _ in 0..decode(&entry[..count_len]) {
            let start = self.position;
            self.read_exact(&mut entry)?;
            if let Some(&(_, value)) = changes.iter().find(|(tag, _)| decode(&entry[..2]) == u64::from(tag.to_u16())) {
                let new =
                    encode(Type::LONG.to_u16().into(), 2).chain(encode(1, word_len)).chain(encode(value.into(), 4));
                self.bytes.extend((start + 2..).zip(new));
            }
        }
        Ok(())
    }
}

impl Read for Overlay {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer)?;
        let range = self.position..self.position + len as u64;
        for &(place, byte) in self.bytes.iter().filter(|(place, _)| range.contains(place)) {
            buffer[(place - range.start) as usize] = byte;
        }
        self.position = range.end;
        Ok(len)
    }
}

impl Seek for Overlay {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.file.seek(to)?;
        Ok(self.position)
    }
}
