//! The passes over a model whose times are compared. Each is in all parameters, which also serve as the direction.

use std::hint::black_box;

use backburn::{Forward, Parameters, hvp};
use backburn_harness::arrays::Array;
use backburn_harness::serve::Subject;
use backburn_workloads::parts::Task;
use burn::module::Module;
use burn_flex::Flex;

use crate::Training;

#[derive(Clone, Copy)]
pub enum Pass {
    /// Forward and backward.
    Gradient,
    /// A Hessian-vector product.
    Hvp,
    /// Forward on the inner backend.
    Forward,
    /// Forward with a tangent.
    Dual,
}

impl Pass {
    pub fn named(name: &str) -> Option<Self> {
        let all = [("gradient", Self::Gradient), ("hvp", Self::Hvp), ("forward", Self::Forward), ("dual", Self::Dual)];
        all.into_iter().find(|(own, _)| *own == name).map(|(_, pass)| pass)
    }
}

/// Work that is only timed.
struct Timed<F>(F);

impl<T, F: FnMut() -> T> Subject for Timed<F> {
    fn step(&mut self, _read: bool) -> Vec<Array> {
        black_box(self.0());
        Vec::new()
    }
}

/// The three tasks are one model on each backend. Only those that the pass needs are built.
pub fn subject<Plain, Tracked, Dual>(
    pass: Pass,
    plain: impl Fn() -> Task<Flex, Plain>,
    tracked: impl Fn() -> Task<Training, Tracked>,
    dual: impl Fn() -> Task<Forward<Flex>, Dual>,
) -> Box<dyn Subject>
where
    Plain: Module<Flex> + 'static,
    Tracked: Module<Training> + 'static,
    Dual: Module<Forward<Flex>> + 'static,
{
    match pass {
        Pass::Gradient => {
            let Task { module, loss, .. } = tracked();
            Box::new(Timed(move || loss(&module).backward()))
        }
        Pass::Hvp => {
            let Task { module, loss, .. } = tracked();
            // Given tracked tensors, `hvp` would also record its result for a third derivative.
            let at = Parameters::of(&module).stop_gradient();
            let product = move || hvp(|at: Parameters<Training>| loss(&at.bind(&module)), at.clone(), at.clone());
            Box::new(Timed(move || product().expect("the loss is one differentiable number")))
        }
        Pass::Forward => {
            let Task { module, loss, .. } = plain();
            Box::new(Timed(move || loss(&module)))
        }
        Pass::Dual => {
            let (source, Task { module, loss, .. }) = (plain().module, dual());
            let module = Forward::<Flex>::load(module, &source, Some(&source)).expect("the modules are twins");
            Box::new(Timed(move || loss(&module)))
        }
    }
}
