//! Fashion-MNIST, from its gzipped IDX files to batches.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use burn::data::dataloader::batcher::Batcher;
use burn::data::dataloader::{DataLoader, DataLoaderBuilder};
use burn::data::dataset::InMemDataset;
use burn::prelude::{Device, Int, Tensor, TensorData};
use flate2::read::GzDecoder;

pub const SIDE: usize = 28;
pub const CLASSES: usize = 10;

#[derive(Clone, Debug)]
struct Item {
    pixels: Vec<u8>,
    label: u8,
}

pub type Loader = Arc<dyn DataLoader<Batch>>;

/// The shuffled training images and the test images, in batches.
pub fn loaders(batch: usize, seed: u64) -> Result<[Loader; 2], String> {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fashion/data");
    let loader = || DataLoaderBuilder::new(Stacker).batch_size(batch);
    Ok([loader().shuffle(seed).build(read(&files, "train")?), loader().build(read(&files, "t10k")?)])
}

/// The items of the split `train` or `t10k`.
fn read(dir: &Path, split: &str) -> Result<InMemDataset<Item>, String> {
    let pixels = payload(&dir.join(format!("{split}-images-idx3-ubyte.gz")), 3)?;
    let labels = payload(&dir.join(format!("{split}-labels-idx1-ubyte.gz")), 1)?;
    if pixels.len() != labels.len() * SIDE * SIDE {
        return Err(format!("{}: the {split} files do not hold one image for each label", dir.display()));
    }
    let item = |(pixels, label): (&[u8], u8)| Item { pixels: pixels.to_vec(), label };
    Ok(InMemDataset::new(pixels.chunks(SIDE * SIDE).zip(labels).map(item).collect()))
}

/// What follows the header of an IDX file of bytes with so many axes.
fn payload(path: &Path, axes: u8) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| GzDecoder::new(file).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let payload = bytes.strip_prefix(&[0, 0, 8, axes]).and_then(|rest| rest.get(4 * usize::from(axes)..));
    payload.map(<[u8]>::to_vec).ok_or_else(|| format!("{} is no IDX file with {axes} axes", path.display()))
}

#[derive(Clone, Debug)]
pub struct Batch {
    pub images: Tensor<4>,
    pub labels: Tensor<1, Int>,
}

struct Stacker;

impl Batcher<Item, Batch> for Stacker {
    fn batch(&self, items: Vec<Item>, device: &Device) -> Batch {
        let pixels = items.iter().flat_map(|item| &item.pixels).map(|&pixel| f32::from(pixel) / 127.5 - 1.0);
        let labels = items.iter().map(|item| i32::from(item.label));
        Batch {
            images: Tensor::from_data(TensorData::new(pixels.collect(), [items.len(), 1, SIDE, SIDE]), device),
            labels: Tensor::from_data(TensorData::new(labels.collect(), [items.len()]), device),
        }
    }
}
