//! Reads and writes a safetensors file a row at a time.
//!
//! Mapping the file would be simpler, but its pages would count against the process beside the weights made of them.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

/// What `transformers` puts before the names of a GPT-2's tensors, in some files.
const PREFIX: &str = "transformer.";

/// The format's own limit, which keeps a file of another kind from being read whole.
const LONGEST_HEADER: u64 = 100_000_000;

const BUFFER: usize = 1 << 16;

pub struct WeightFile {
    file: File,
    header: Metadata,
    /// Where the tensors begin.
    start: u64,
}

/// One tensor of a file.
pub struct Stored<'a> {
    /// As the file spells it.
    pub name: String,
    pub info: &'a TensorInfo,
    source: &'a WeightFile,
}

impl WeightFile {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut file, mut len) = (File::open(path)?, [0; 8]);
        let header = file.read_exact(&mut len).ok().and_then(|()| {
            serde_json::from_reader(BufReader::new((&file).take(u64::from_le_bytes(len).min(LONGEST_HEADER)))).ok()
        });
        let header: Metadata = header.context("it is not a safetensors file")?;
        let start = u64::from_le_bytes(len).saturating_add(8);
        let is_whole = file.metadata()?.len().checked_sub(start) >= Some(header.data_len() as u64);
        ensure!(is_whole, "it is cut short; fetch it again");
        Ok(Self { file, header, start })
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Stored<'_>> {
        let spellings = [name.to_owned(), format!("{PREFIX}{name}")];
        let found = spellings.into_iter().find_map(|name| Some((self.header.info(&name)?, name)));
        let (info, name) = found.with_context(|| format!("it has no tensor {name}"))?;
        ensure!(info.shape == shape, "{name} is {:?}, and the configuration makes it {shape:?}", info.shape);
        Ok(Stored { name, info, source: self })
    }
}

impl Stored<'_> {
    pub fn len(&self) -> usize {
        self.info.shape.iter().product()
    }

    /// Shows `visit` each vector along the last axis, with its number.
    pub fn for_each_row(&self, mut visit: impl FnMut(usize, &[f32])) -> Result<()> {
        let decode: fn(&[u8], &mut Vec<f32>) = match self.info.dtype {
            Dtype::F32 => |bytes, row| row.extend(bytes.as_chunks().0.iter().map(|&x| f32::from_le_bytes(x))),
            Dtype::BF16 => {
                |bytes, row| row.extend(bytes.as_chunks().0.iter().map(|&x| bf16::from_le_bytes(x).to_f32()))
            }
            Dtype::F16 => |bytes, row| row.extend(bytes.as_chunks().0.iter().map(|&x| f16::from_le_bytes(x).to_f32())),
            other => bail!("{} is of the type {other}; convert it to f32, bf16 or f16", self.name),
        };
        let (width, mut reader) = (self.info.shape.last().copied().unwrap_or(1), self.bytes()?);
        let (mut bytes, mut row) = (vec![0; width * self.info.dtype.bitsize() / 8], Vec::new());
        for number in 0..self.len() / width.max(1) {
            reader.read_exact(&mut bytes)?;
            row.clear();
            decode(&bytes, &mut row);
            visit(number, &row);
        }
        Ok(())
    }

    /// All entries, each converted as it is read.
    pub fn read<T>(&self, convert: impl Fn(f32) -> T) -> Result<Vec<T>> {
        let mut entries = Vec::with_capacity(self.len());
        self.for_each_row(|_, row| entries.extend(row.iter().copied().map(&convert)))?;
        Ok(entries)
    }

    pub fn bytes(&self) -> io::Result<impl Read> {
        let (mut file, (first, end)) = (&self.source.file, self.info.data_offsets);
        file.seek(SeekFrom::Start(self.source.start + first as u64))?;
        Ok(BufReader::with_capacity(BUFFER, file.take((end - first) as u64)))
    }
}

/// Starts a file with tensors of these names, types and shapes. Their bytes must follow in the same order.
pub fn create(path: &Path, tensors: impl Iterator<Item = (String, Dtype, Vec<usize>)>) -> Result<BufWriter<File>> {
    let mut end = 0;
    let placed = tensors.map(|(name, dtype, shape)| {
        let first = end;
        end += shape.iter().product::<usize>() * dtype.bitsize() / 8;
        (name, TensorInfo { dtype, shape, data_offsets: (first, end) })
    });
    let mut header =
        serde_json::to_vec(&Metadata::new(Some([("format".into(), "pt".into())].into()), placed.collect())?)?;
    // Readers that map the file need the tensors aligned.
    header.resize(header.len().next_multiple_of(8), b' ');
    let mut file = BufWriter::with_capacity(BUFFER, File::create(path)?);
    file.write_all(&(header.len() as u64).to_le_bytes())?;
    file.write_all(&header)?;
    Ok(file)
}

pub fn write_floats(file: &mut impl Write, floats: &[f32]) -> io::Result<()> {
    floats.iter().try_for_each(|float| file.write_all(&float.to_le_bytes()))
}
