//! What Burn's `DistributedDataParallel` asks of a backend with autodiff, with Burn's own server.

use std::thread;

use burn::backend::distributed::{DistributedConfig, DistributedOps, DistributedParamId, ReduceOperation};
use burn::backend::ops::FloatTensorOps;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, AutodiffBackend, read_sync};

use crate::cards::{Card, Cards};

type A = Autodiff<Cards>;

fn read(gradient: Option<FloatTensor<Cards>>) -> Vec<f32> {
    read_sync(Cards::float_into_data(gradient.expect("a gradient"))).unwrap().iter().collect()
}

#[test]
fn distributed_leaves_get_the_mean_gradient_step_after_step_and_others_their_own() {
    let (cards, ids) = ([Card(0), Card(1), Card(2)], [(); 2].map(|()| DistributedParamId::new()));
    A::start_communication_server(&cards, DistributedConfig { all_reduce_op: ReduceOperation::Mean });
    let train = |card: Card| {
        let leaf = |values: [f32; 2]| A::float_set_require_grad(A::float_from_data(values.into(), &card), true);
        let own = f32::from(card.0);
        for step in 1..=50 {
            let (x, step) = (leaf([own, 3.0 * own * step as f32]), step as f32);
            let [w, b] = ids.map(|id| A::set_distributed_params(leaf([2.0, 5.0]), id));
            assert!(A::is_distributed(&A::float_detach(w.clone())) && !A::is_distributed(&x));
            // w² x + b x
            let product = A::float_mul(A::float_add(A::float_mul(w.clone(), w.clone()), b.clone()), x.clone());
            let grads = A::backward(A::float_sum(product));
            assert_eq!(read(w.grad(&grads)), [4.0, 30.0 * step]);
            assert_eq!(read(b.grad(&grads)), [1.0, 3.0 * step]);
            assert_eq!(read(x.grad(&grads)), [6.0, 30.0]);
        }
    };
    thread::scope(|scope| cards.into_iter().for_each(|card| drop(scope.spawn(move || train(card)))));
    A::close_communication_server(&cards[0]);
}
