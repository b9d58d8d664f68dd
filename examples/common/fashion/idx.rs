//! Reads IDX files of unsigned bytes, gzipped or not.
//!
//! The format is a magic number that gives the element type and the rank, one big-endian `u32` for each axis, and then
//! the elements in row-major order.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const UNSIGNED_BYTE: u8 = 0x08;

/// The contents of an IDX file. `bytes` has exactly as many elements as `shape` says.
#[derive(Debug, PartialEq)]
pub struct Array<const RANK: usize> {
    pub shape: [usize; RANK],
    pub bytes: Vec<u8>,
}

/// Reads the file at `path`. Every error names it.
pub fn read<const RANK: usize>(path: &Path) -> Result<Array<RANK>> {
    let read = || decode(BufReader::new(File::open(path)?));
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Goes by the content, since browsers unpack downloads and keep their `.gz` names.
fn decode<const RANK: usize>(mut source: impl BufRead) -> Result<Array<RANK>> {
    if source.fill_buf()?.starts_with(&GZIP_MAGIC) { parse(MultiGzDecoder::new(source)) } else { parse(source) }
}

fn parse<const RANK: usize>(mut source: impl Read) -> Result<Array<RANK>> {
    let expected = u32::from_be_bytes([0, 0, UNSIGNED_BYTE, RANK as u8]);
    let magic = header_word(&mut source)?;
    ensure!(
        magic == expected,
        "its magic number is {magic:#010x}, where a rank-{RANK} IDX file of bytes has {expected:#010x}; \
         check that it is the right file"
    );

    let mut shape = [0; RANK];
    for axis in &mut shape {
        *axis = header_word(&mut source)? as usize;
    }
    let length = shape.iter().fold(1, |length: usize, &axis| length.saturating_mul(axis));
    let bytes = exactly(length, &mut source, "data")?;

    // Reading to the end also makes gzip verify its checksum.
    let surplus = at_most(1, &mut source)?;
    ensure!(surplus.is_empty(), "it holds more than the {shape:?} bytes that its header declares; fetch it again");
    Ok(Array { shape, bytes })
}

fn header_word(source: &mut impl Read) -> Result<u32> {
    let bytes = exactly(size_of::<u32>(), source, "a header field")?;
    Ok(u32::from_be_bytes(bytes.as_slice().try_into()?))
}

fn exactly(length: usize, source: &mut impl Read, part: &str) -> Result<Vec<u8>> {
    let bytes = at_most(length, source)?;
    let found = bytes.len();
    ensure!(found == length, "it is truncated, with {found} of the {length} bytes of {part}; fetch it again");
    Ok(bytes)
}

/// The buffer grows with what is read, so a corrupt header cannot ask for a huge allocation.
fn at_most(length: usize, source: &mut impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.take(length as u64).read_to_end(&mut bytes) {
        Ok(_) => Ok(bytes),
        Err(error) => match error.kind() {
            ErrorKind::UnexpectedEof => bail!("it is truncated, in the middle of its gzip stream; fetch it again"),
            ErrorKind::InvalidInput | ErrorKind::InvalidData => bail!("it is damaged ({error}); fetch it again"),
            _ => Err(error.into()),
        },
    }
}

#[cfg(test)]
pub mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};

    use super::*;

    pub fn encoded(shape: &[u32], bytes: &[u8]) -> Vec<u8> {
        let mut file = vec![0, 0, 8, shape.len() as u8];
        file.extend(shape.iter().flat_map(|axis| axis.to_be_bytes()));
        file.extend(bytes);
        file
    }

    pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn matrix() -> Vec<u8> {
        encoded(&[2, 3], &[1, 2, 3, 4, 5, 6])
    }

    #[track_caller]
    fn assert_refused(file: &[u8], reason: &str) {
        let message = decode::<2>(file).unwrap_err().to_string();
        assert!(message.contains(reason), "{file:?}: {message}");
    }

    #[test]
    fn plain_and_gzipped_files_give_their_shape_and_bytes() {
        for file in [matrix(), gzipped(&matrix())] {
            assert_eq!(decode(file.as_slice()).unwrap(), Array { shape: [2, 3], bytes: vec![1, 2, 3, 4, 5, 6] });
        }
    }

    #[test]
    fn a_file_cut_anywhere_is_reported_as_truncated() {
        for file in [matrix(), gzipped(&matrix())] {
            for length in 0..file.len() {
                assert_refused(&file[..length], "truncated");
            }
        }
    }

    #[test]
    fn another_rank_or_format_is_refused_by_its_magic_number() {
        assert_refused(&encoded(&[3], &[1, 2, 3]), "magic number is 0x00000801");
        assert_refused(b"<!DOCTYPE html>", "magic number");
    }

    #[test]
    fn bytes_beyond_the_declared_shape_are_refused() {
        assert_refused(&encoded(&[1, 2], &[1, 2, 3]), "more than");
    }

    #[test]
    fn a_huge_declared_shape_is_refused_without_allocating_it() {
        let error = decode::<3>(encoded(&[u32::MAX; 3], &[1]).as_slice()).unwrap_err();
        assert!(error.to_string().contains("truncated"), "{error}");
    }

    #[test]
    fn a_wrong_gzip_checksum_is_reported_as_damage() {
        let mut file = gzipped(&matrix());
        let checksum = file.len() - 8;
        file[checksum] ^= 1;
        assert_refused(&file, "damaged");
    }
}
