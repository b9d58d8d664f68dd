//! Sharded checkpoints. Rank 0 alone touches the file, and the states pass through it one piece at a time.
//!
//! After the line [`HEADER`] come blocks, each behind its length as eight bytes, little-endian: the cuts as JSON, the
//! caller's record, and the state of each piece in the order of the cuts. A piece without a state has an empty block.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use super::Shards;
use super::table::{Cut, Table};
use crate::Error;
use crate::checkpoint::create;

const HEADER: &str = "backburn-shards 1\n";

impl<State> Shards<'_, State> {
    /// Replaces the file at `path` by the `record` of rank 0 and all states, once they are all on the disk.
    pub fn save(
        &self,
        path: &Path,
        record: impl FnOnce() -> io::Result<Vec<u8>>,
        encode: impl Fn(&State) -> io::Result<Vec<u8>>,
    ) -> Result<(), Error> {
        let Self { world, table, .. } = self;
        world.agree_to(format!("saves a sharded checkpoint{table}"))?;
        let _abort = world.abort_on_panic();
        let mut file = world.on_first_rank(path, "cannot be saved", |path| {
            let cuts = Vec::from_iter(table.entries.iter().map(|(name, entry)| (name, &entry.shape, entry.rows)));
            let mut file = create(path)?;
            file.write_all(HEADER.as_bytes())?;
            write_block(&mut file, &serde_json::to_vec(&cuts)?)?;
            write_block(&mut file, &record()?)?;
            Ok(Some(file))
        })?;

        // After a failure the pieces still go round, since the other ranks wait for each.
        let mut outcome = Ok(());
        for (piece, state) in table.entries.values().flat_map(|entry| &entry.pieces) {
            let bytes = or_empty(&mut outcome, || state.as_ref().map_or(Ok(Vec::new()), &encode));
            let bytes = world.hand_over([piece.owner, 0], bytes);
            outcome = outcome.and_then(|()| file.as_mut().map_or(Ok(()), |file| write_block(file, &bytes)));
        }
        world.on_all_ranks(path, "cannot be saved", outcome)?;
        world.on_first_rank(path, "cannot be saved", |_| file.map_or(Ok(()), |file| file.commit()))
    }

    /// Takes this rank's states from the file of rank 0, if there is one, and has every rank `decode_record` the rest.
    /// `decode` is given the name of the parameter. After an error the states are as they were.
    pub fn load<R>(
        &mut self,
        path: &Path,
        decode: impl Fn(&str, Vec<u8>) -> Result<State, String>,
        decode_record: impl FnOnce(Vec<u8>) -> Result<R, String>,
    ) -> Result<Option<R>, Error> {
        let world = self.world;
        world.agree_to("loads a sharded checkpoint".into())?;
        let _abort = world.abort_on_panic();
        let opened = world.on_first_rank(path, "cannot be read", |path| match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => open(file?).map(Some),
        })?;
        if world.first_where(opened.is_some()).is_none() {
            return Ok(None);
        }
        let (mut file, [cuts, record]) = opened.map_or_else(Default::default, |(file, blocks)| (Some(file), blocks));
        let cuts = serde_json::from_slice(&world.bytes_of(0, cuts)).expect("rank 0 has checked them");
        let (mut table, mut outcome) = (Table::of(world, cuts), Ok(()));
        for (name, entry) in &mut table.entries {
            for (piece, state) in &mut entry.pieces {
                let bytes = or_empty(&mut outcome, || file.as_mut().map_or(Ok(Vec::new()), read_block));
                let bytes = world.hand_over([0, piece.owner], bytes);
                *state = or_empty(&mut outcome, || {
                    let misfit = |error| damaged(&format!("the state of `{name}` is not of this optimizer: {error}"));
                    (!bytes.is_empty()).then(|| decode(name, bytes).map_err(misfit)).transpose()
                });
            }
        }
        let ends = |file: &mut BufReader<File>| {
            file.fill_buf()?.is_empty().then_some(()).ok_or_else(|| damaged("it holds more"))
        };
        world.on_all_ranks(path, "cannot be read", outcome.and_then(|()| file.as_mut().map_or(Ok(()), ends)))?;
        let record = decode_record(world.bytes_of(0, record)).map_err(|error| Error::foreign(path, &error))?;
        // What was accumulated belongs to the weights before.
        (self.table, (self.step, self.accumulated)) = (table, Default::default());
        Ok(Some(record))
    }
}

/// The file at its first state, with its cuts and its record.
fn open(file: File) -> io::Result<(BufReader<File>, [Vec<u8>; 2])> {
    let (size, mut file, mut header) = (file.metadata()?.len(), BufReader::new(file), Vec::new());
    file.by_ref().take(HEADER.len() as u64).read_to_end(&mut header)?;
    if header != HEADER.as_bytes() {
        return Err(io::Error::other(format!(
            "it does not begin with `{}`. If `Job::save` wrote it, read it with `Job::load`, and give that optimizer to \
             `Sharded::new`",
            HEADER.trim_end()
        )));
    }
    let blocks = [read_block(&mut file)?, read_block(&mut file)?];
    let cuts: Vec<Cut> = serde_json::from_slice(&blocks[0])?;
    let pieces = cuts.iter().try_fold(0_usize, |all, (_, shape, rows)| {
        shape.iter().chain([rows]).try_fold(1_usize, |count, &len| count.checked_mul(len.max(1)))?;
        all.checked_add(shape.first().filter(|_| *rows > 0)?.div_ceil(*rows))
    });
    pieces
        .filter(|&pieces| pieces as u64 <= size / 8)
        .map(|_| (file, blocks))
        .ok_or_else(|| damaged("its cuts do not fit it"))
}

fn write_block(file: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    file.write_all(&(bytes.len() as u64).to_le_bytes())?;
    file.write_all(bytes)
}

fn read_block(file: &mut BufReader<File>) -> io::Result<Vec<u8>> {
    let (mut len, mut bytes, cut_short) = ([0; 8], Vec::new(), || damaged("it is cut short"));
    file.read_exact(&mut len).map_err(|_| cut_short())?;
    let len = u64::from_le_bytes(len);
    bytes.reserve_exact(len.min(file.get_ref().metadata()?.len()) as usize);
    if file.take(len).read_to_end(&mut bytes)? as u64 == len { Ok(bytes) } else { Err(cut_short()) }
}

fn damaged(why: &str) -> io::Error {
    io::Error::other(format!("{why}. Move it away to start afresh"))
}

/// What `work` gives, unless it or anything before it has failed. `outcome` keeps the first failure.
fn or_empty<T: Default>(outcome: &mut io::Result<()>, work: impl FnOnce() -> io::Result<T>) -> T {
    if outcome.is_err() {
        return T::default();
    }
    work().unwrap_or_else(|error| {
        *outcome = Err(error);
        T::default()
    })
}
