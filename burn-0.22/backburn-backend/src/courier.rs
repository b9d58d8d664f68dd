//! A way into Burn's `Gradients`, which wraps ours and shows them to nothing but the methods of a tensor.
//!
//! A courier is a leaf that only carries gradients. `backward` on it gives them, `grad_remove` exchanges them for
//! those that it is shown, and `grad` copies some of those.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::mem;

use backburn_core::engine::backward::GradientMaps;
use spin::mutex::SpinMutex;

type Copier = Box<dyn Fn(&GradientMaps) -> GradientMaps + Send + Sync>;

/// What a courier carries.
#[derive(Default)]
pub struct Satchel {
    held: SpinMutex<GradientMaps>,
    copier: Option<Copier>,
}

impl Satchel {
    /// One with these gradients.
    pub fn holding(gradients: GradientMaps) -> Arc<Self> {
        Arc::new(Self { held: gradients.into(), copier: None })
    }

    /// An empty one, which is filled with what `copier` makes of the gradients that `grad` shows it.
    pub fn copying(copier: impl Fn(&GradientMaps) -> GradientMaps + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { copier: Some(Box::new(copier)), ..Self::default() })
    }

    /// Empties it.
    pub fn take(&self) -> GradientMaps {
        mem::take(&mut *self.held.lock())
    }

    pub(crate) fn exchange(&self, shown: &mut GradientMaps) {
        mem::swap(&mut *self.held.lock(), shown);
    }

    pub(crate) fn copy_from(&self, shown: &GradientMaps) {
        self.copier.iter().for_each(|copier| self.exchange(&mut copier(shown)));
    }
}
