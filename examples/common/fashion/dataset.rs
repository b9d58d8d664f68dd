//! Finds and checks the four Fashion-MNIST files, and turns their images into batches of tensors.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use burn::prelude::{Backend, Int, Tensor, TensorData};

use super::idx;

/// The height and the width of an image.
pub const SIDE: usize = 28;
/// How many kinds of clothing there are.
pub const CLASSES: usize = 10;

const PIXELS: usize = SIDE * SIDE;
// Over the full training set, with pixels scaled to [0, 1].
const PIXEL_MEAN: f32 = 0.286;
const PIXEL_DEVIATION: f32 = 0.353;

/// Labelled images.
pub struct Dataset {
    /// Those to learn from.
    pub train: Split,
    /// Those to be judged on.
    pub test: Split,
}

/// At least one image, each with a label below [`CLASSES`].
pub struct Split {
    pixels: Vec<u8>,
    labels: Vec<u8>,
}

/// The tensors of one step.
#[derive(Clone, Debug)]
pub struct Batch<B: Backend> {
    /// `[batch, 1, SIDE, SIDE]`, standardised.
    pub images: Tensor<B, 4>,
    /// `[batch]`.
    pub labels: Tensor<B, 1, Int>,
}

/// Where the committed subset lies, whatever the working directory.
pub fn subset_dir() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fashion/data"))
}

impl Dataset {
    /// Reads the four IDX files in `dir`, gzipped or not.
    pub fn load(dir: &Path) -> Result<Self> {
        ensure!(dir.is_dir(), "{} is not a directory; give --data the one that holds the IDX files", dir.display());
        Ok(Self { train: Split::load(dir, "train")?, test: Split::load(dir, "t10k")? })
    }
}

impl Split {
    fn load(dir: &Path, split: &str) -> Result<Self> {
        let images_path = find(dir, &format!("{split}-images"), "idx3-ubyte")?;
        let labels_path = find(dir, &format!("{split}-labels"), "idx1-ubyte")?;
        let idx::Array { shape: [count, height, width], bytes: pixels } = idx::read(&images_path)?;
        let idx::Array { shape: [label_count], bytes: labels } = idx::read(&labels_path)?;

        let (images_file, labels_file) = (images_path.display(), labels_path.display());
        ensure!(count > 0, "{images_file} holds no images");
        ensure!(
            [height, width] == [SIDE, SIDE],
            "{images_file} holds images of {height}x{width} pixels, and the model takes {SIDE}x{SIDE}"
        );
        ensure!(
            count == label_count,
            "{images_file} holds {count} images, but {labels_file} holds {label_count} labels; \
             take both from the same data set"
        );
        if let Some(label) = labels.iter().find(|&&label| usize::from(label) >= CLASSES) {
            bail!("{labels_file} holds the label {label}, and the model knows only 0 to {}", CLASSES - 1);
        }
        Ok(Self { pixels, labels })
    }

    /// How many images there are.
    #[expect(clippy::len_without_is_empty, reason = "a split is never empty")]
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// The first `count` images, but at least one and at most all.
    pub fn first(&self, count: usize) -> Self {
        let count = count.clamp(1, self.len());
        Self { pixels: self.pixels[..count * PIXELS].to_vec(), labels: self.labels[..count].to_vec() }
    }

    /// The images at `indices`, with their labels.
    pub fn batch<B: Backend>(&self, indices: &[usize], device: &B::Device) -> Batch<B> {
        let pixels = indices.iter().flat_map(|&index| &self.pixels[index * PIXELS..][..PIXELS]);
        let pixels = pixels.map(|&pixel| (f32::from(pixel) / 255.0 - PIXEL_MEAN) / PIXEL_DEVIATION).collect();
        let labels = indices.iter().map(|&index| i32::from(self.labels[index])).collect();
        Batch {
            images: Tensor::from_data(TensorData::new(pixels, [indices.len(), 1, SIDE, SIDE]), device),
            labels: Tensor::from_data(TensorData::new(labels, [indices.len()]), device),
        }
    }
}

/// Mirrors differ in whether a hyphen or a dot comes before the format.
fn find(dir: &Path, stem: &str, format: &str) -> Result<PathBuf> {
    let (usual, dotted) = (format!("{stem}-{format}"), format!("{stem}.{format}"));
    let mut candidates =
        [&usual, &dotted].into_iter().flat_map(|name| [dir.join(name), dir.join(format!("{name}.gz"))]);
    candidates.find(|path| path.is_file()).with_context(|| {
        format!("{} is missing (it may also be named {dotted}, and end in .gz)", dir.join(&usual).display())
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;
    use crate::fashion::idx::tests::{encoded, gzipped};

    const IMAGES: &str = "t10k-images-idx3-ubyte";
    const LABELS: &str = "t10k-labels-idx1-ubyte";

    fn images(count: u32) -> Vec<u8> {
        encoded(&[count, 28, 28], &vec![0; count as usize * PIXELS])
    }

    /// Three training and two test images, under every spelling of the names.
    fn valid_files() -> TempDir {
        let dir = TempDir::new().unwrap();
        for (name, contents) in [
            ("train-images.idx3-ubyte", images(3)),
            ("train-labels.idx1-ubyte.gz", gzipped(&encoded(&[3], &[0, 9, 4]))),
            (IMAGES, images(2)),
            (LABELS, encoded(&[2], &[7, 1])),
        ] {
            fs::write(dir.path().join(name), contents).unwrap();
        }
        dir
    }

    #[track_caller]
    fn assert_refused(dir: &Path, phrases: &[&str]) {
        let message = format!("{:#}", Dataset::load(dir).err().expect("the files are invalid"));
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
    }

    #[test]
    fn names_may_have_a_dot_or_a_hyphen_and_end_in_gz() {
        let Dataset { train, test } = Dataset::load(valid_files().path()).unwrap();
        assert_eq!((train.labels, test.labels), (vec![0, 9, 4], vec![7, 1]));
    }

    #[test]
    fn the_committed_subset_loads() {
        let Dataset { train, test } = Dataset::load(subset_dir()).unwrap();
        assert_eq!((train.len(), test.len()), (8000, 2000));
    }

    #[test]
    fn a_missing_file_or_directory_is_named() {
        let dir = valid_files();
        fs::remove_file(dir.path().join(LABELS)).unwrap();
        assert_refused(dir.path(), &[LABELS, "missing"]);
        assert_refused(&dir.path().join("elsewhere"), &["elsewhere", "not a directory"]);
    }

    #[test]
    fn an_invalid_file_is_named_with_its_fault() {
        for (name, contents, fault) in [
            (IMAGES, images(2)[..100].to_vec(), "truncated"),
            (IMAGES, encoded(&[2], &[7, 1]), "magic number"),
            (IMAGES, images(0), "no images"),
            (IMAGES, encoded(&[2, 1, 1], &[0, 0]), "1x1 pixels"),
            (LABELS, encoded(&[1], &[7]), "1 labels"),
            (LABELS, encoded(&[2], &[7, 10]), "label 10"),
        ] {
            let dir = valid_files();
            fs::write(dir.path().join(name), contents).unwrap();
            assert_refused(dir.path(), &[name, fault]);
        }
    }
}
