//! Each rewrite, on the layers that it is meant for and on near misses.

use super::*;
use burn::nn::attention::{MhaInput, MultiHeadAttention, MultiHeadAttentionConfig};
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::gru::{Gru, GruConfig};
use burn::nn::pool::MaxPool2dConfig;
use burn::nn::*;
use burn::tensor::Bool;
use burn::tensor::activation::{sigmoid, silu, softmax};

#[test]
fn an_mlp_is_a_few_calls_that_allocate_little_beside_their_results() {
    let calls = assert_agrees!(mlp, mlp_loss, eight_rows);
    assert_eq!(count(&calls, "product"), 8);
    assert!(calls.len() <= 20, "{calls:?}");
}

const STEPS: usize = 12;

fn sequences<B: Backend>() -> Tensor<B, 3> {
    varied([3, STEPS, 5])
}

fn lstm<B: Backend>() -> Lstm<B> {
    LstmConfig::new(5, 20, true).init(&Default::default())
}

fn lstm_loss<B: Backend>(lstm: &Lstm<B>, x: Tensor<B, 3>) -> Tensor<B, 1> {
    lstm.forward(x, None).0.sin().mean()
}

#[test]
fn an_lstm_takes_one_product_and_one_loop_for_each_step_and_direction() {
    let calls = assert_agrees!(lstm, lstm_loss, sequences);
    // The inputs, the state going forward, the state going back, and the two weights.
    assert_eq!(count(&calls, "product"), 1 + STEPS + (STEPS - 1) + 2);
    assert_eq!(count(&calls, "pack"), 2);
    assert!(count(&calls, "loop") <= 2 * STEPS + 10, "{calls:?}");
}

#[test]
fn the_allocations_of_a_step_do_not_grow_with_its_length() {
    let model = repeatable(lstm::<A>());
    let usage = |steps: usize| {
        let batch = varied::<Flex, 3>([3, steps, 5]);
        let mut step = compile(lstm::<T>(), lstm_loss, &batch).unwrap();
        step.run(&model, &batch).unwrap();
        measure(|| step.run(&model, &batch).unwrap()).1
    };
    let [short, long] = [24, 120].map(usage);
    assert!(long.allocations <= short.allocations && long.live == short.live, "{short:?}, {long:?}");
}

type Wide<B> = (Lstm<B>, Gru<B>, Linear<B>);

fn wide_cells<B: Backend>() -> Wide<B> {
    let device = Default::default();
    (LstmConfig::new(5, 48, true).init(&device), GruConfig::new(48, 80, true).init(&device), linear(80, 80))
}

/// In the last recurrence the rows meet, at every third step.
fn wide_loss<B: Backend>((lstm, gru, mixing): &Wide<B>, x: Tensor<B, 3>) -> Tensor<B, 1> {
    let inputs = gru.forward(lstm.forward(x, None).0, None).chunk(2 * STEPS, 1);
    let mut state = inputs[0].clone();
    for (step, input) in inputs.into_iter().enumerate() {
        state = (mixing.forward(if step % 3 == 0 { state.flip([0]) } else { state }) + input).tanh();
    }
    state.sin().mean()
}

#[test]
fn threads_that_share_the_rows_of_a_recurrence_change_no_bit() {
    let (model, x) = (repeatable(wide_cells::<A>()), varied::<Flex, 3>([26, 2 * STEPS, 5]));
    let on = |threads: usize, budget: usize| {
        let (model, x) = (model.clone(), x.clone());
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(move || {
            let mut step = compile(wide_cells::<T>(), wide_loss, &x).unwrap();
            outcome(&model, with_budget(budget, || step.run(&model, &x)).0.unwrap())
        })
    };
    let alone = on(1, usize::MAX);
    assert_same(&alone, &eager(&model, wide_loss(&model, varied([26, 2 * STEPS, 5]))));
    assert!(on(2, usize::MAX) == alone && on(3, usize::MAX) == alone);
    assert_same(&on(3, 1 << 20), &alone);
}

type Stack<B> = (BiLstm<B>, Gru<B>, Gru<B>);

fn stack<B: Backend>() -> Stack<B> {
    let device = &Default::default();
    let gru = |inputs, bias, reset_after| GruConfig::new(inputs, 17, bias).with_reset_after(reset_after).init(device);
    (BiLstmConfig::new(5, 7, false).with_clip(Some(0.1)).init(device), gru(14, true, true), gru(17, false, false))
}

fn stack_loss<B: Backend>((both_ways, first, second): &Stack<B>, x: Tensor<B, 3>) -> Tensor<B, 1> {
    second.forward(first.forward(both_ways.forward(x, None).0, None), None).square().sum()
}

#[test]
fn stacked_and_bidirectional_cells_agree() {
    assert_agrees!(stack, stack_loss, sequences);
}

fn cells<B: Backend>() -> Vec<Linear<B>> {
    vec![linear(5, 6), linear(6, 6), linear(6, 6), linear(6, 5), linear(5, 5), linear(5, 5)]
}

/// The first layer is fed the last output. Of the last two, each reads what the other has made.
fn feedback_loss<B: Backend>(layers: &[Linear<B>], x: Tensor<B, 3>) -> Tensor<B, 1> {
    let at = |step: usize| x.clone().narrow(1, step, 1).squeeze_dim::<2>(1);
    let (mut state, mut input, mut terms) = (Tensor::zeros([3, 6], &x.device()), at(0), Vec::new());
    for step in 0..STEPS {
        state =
            (layers[0].forward(input) + layers[1].forward(state.clone())).tanh() * sigmoid(layers[2].forward(state));
        input = layers[3].forward(state.clone()) + at(step);
        let [first, second] = [4 + step % 2, 5 - step % 2];
        terms.push(input.clone() * layers[second].forward(layers[first].forward(at(step)).sin()));
    }
    Tensor::cat(terms, 1).mean()
}

#[test]
fn products_that_wait_for_each_other_are_not_hoisted() {
    assert_agrees!(cells, feedback_loss, sequences);
}

type Normed<B> = (Conv2d<B>, BatchNorm<B>, GroupNorm<B>, InstanceNorm<B>, RmsNorm<B>);

fn normed<B: Backend>() -> Normed<B> {
    let device = &Default::default();
    let conv = Conv2dConfig::new([2, 6], [3, 3]).init(device);
    let (batch, group) = (BatchNormConfig::new(6).init(device), GroupNormConfig::new(2, 6).init(device));
    (conv, batch, group, InstanceNormConfig::new(6).init(device), RmsNormConfig::new(17).init(device))
}

fn images<B: Backend>() -> Tensor<B, 4> {
    (varied([5, 2, 38, 36]) * 40.0).sin()
}

fn normed_loss<B: Backend>((conv, batch, group, instance, rms): &Normed<B>, x: Tensor<B, 4>) -> Tensor<B, 1> {
    let x = silu(group.forward(batch.forward(conv.forward(x)).sin()));
    let x = rms.forward(instance.forward(MaxPool2dConfig::new([2, 2]).with_strides([2, 2]).init().forward(x)));
    (x.clone().exp() * x.cos()).mean()
}

#[test]
fn norms_agree_and_take_fewer_calls_than_their_formulas() {
    let calls = assert_agrees!(normed, normed_loss, images);
    let mut plain = compile(normed::<T>(), normed_loss, &images::<Flex>()).unwrap().without(Rewrite::Norms);
    assert!(calls.len() < plain.plan(&normed::<A>(), &images::<Flex>()).unwrap().calls().len());
}

fn square<B: Backend>() -> Param<Tensor<B, 3>> {
    Param::from_tensor(filled([4, 4, 4], 0.0))
}

/// Two are norms in other words. The others take a statistic along another axis, or read it again.
fn near_norms<B: Backend>(weight: &Param<Tensor<B, 3>>, scale: Tensor<B, 3>) -> Tensor<B, 1> {
    let x = weight.val() * scale;
    let centred = |dim| x.clone() - x.clone().mean_dim(dim);
    let root = |x: Tensor<B, 3>, dim| (x.square().mean_dim(dim) + 0.1).sqrt();
    let terms = vec![
        centred(2) * ((centred(2) * centred(2)).sum_dim(2) / 3.0 + 0.1).powf_scalar(-0.5),
        root(x.clone(), 0).recip() * x.clone(),
        centred(1) / root(centred(1), 2),
        x.clone() / root(x.clone(), 1).swap_dims(0, 2),
        x.clone() / root(x.clone(), 1).reshape([4, 4, 1]),
        centred(0) / root(centred(0), 0) + root(centred(0), 0) * x.clone().mean_dim(0),
        (x.clone() - x.clone().sum_dim(2)) / root(x.clone() - x.clone().sum_dim(2), 2),
        x.clone().permute([2, 1, 0]).reshape([16, 4]).mean_dim(1).reshape([4, 4, 1]) * x.clone(),
    ];
    (Tensor::cat(terms, 0) + 0.3).sin().sum()
}

fn scales<B: Backend>() -> Tensor<B, 3> {
    varied([4, 4, 4]) + 2.0
}

#[test]
fn what_only_looks_like_a_norm_keeps_its_own_gradient() {
    assert_agrees!(square, near_norms, scales);
}

const KEYS: usize = 130;

fn heads<B: Backend>() -> MultiHeadAttention<B> {
    MultiHeadAttentionConfig::new(24, 3).with_dropout(0.0).init(&Default::default())
}

type Padded<B> = (Tensor<B, 3>, Tensor<B, 2, Bool>);

/// The last item is all padding, and its queries weigh all keys alike.
fn padded<B: Backend>() -> Padded<B> {
    let lengths = constant::<B, 2>([[KEYS as f32], [9.0], [0.0]]).expand([3, KEYS]);
    (
        varied([3, KEYS, 24]),
        labels::<B>(KEYS, 1).ones_like().float().cumsum(0).unsqueeze::<2>().expand([3, KEYS]).greater(lengths),
    )
}

fn attended<B: Backend>(layer: &MultiHeadAttention<B>, (x, padding): Padded<B>) -> Tensor<B, 1> {
    let future = Tensor::<B, 2, Bool>::tril_mask([KEYS, KEYS], 0, &x.device()).expand([3, KEYS, KEYS]);
    layer.forward(MhaInput::self_attn(x * 4.0).mask_pad(padding).mask_attn(future)).context.sin().mean()
}

#[test]
fn burns_attention_is_one_kernel_with_the_same_finite_mask() {
    let calls = assert_agrees!(heads, attended, padded);
    assert_eq!([count(&calls, "attention"), count(&calls, "softmax")], [2, 0]);
}

fn queries<B: Backend>() -> Vec<Param<Tensor<B, 4>>> {
    [[2, 2, KEYS, 3], [1, 2, KEYS, KEYS]].map(|shape| Param::from_tensor(filled(shape, 0.0))).into()
}

/// Only the first can be one kernel: the second trains its bias, and the third reads its weights again.
fn by_hand<B: Backend>(params: &[Param<Tensor<B, 4>>], keys: Tensor<B, 4>) -> Tensor<B, 1> {
    let scores = |scale: f64| (params[0].val() * scale).matmul(keys.clone().swap_dims(2, 3)) * 0.7;
    let fixed_bias = keys.clone().sum_dim(3).swap_dims(2, 3);
    let future = Tensor::<B, 2, Bool>::tril_mask([KEYS, KEYS], 0, &keys.device()).unsqueeze::<4>();
    let weights = [scores(1.0) + fixed_bias, scores(2.0) + params[1].val(), scores(3.0)]
        .map(|own| softmax(own.mask_fill(future.clone(), -1e4), 3));
    let spread = weights[2].clone().square().sum();
    Tensor::cat(weights.map(|own| own.matmul(params[0].val())).into(), 0).sin().sum() + spread
}

fn keys<B: Backend>() -> Tensor<B, 4> {
    varied([2, 2, KEYS, 3])
}

fn unmasked<B: Backend>(layer: &MultiHeadAttention<B>, (x, _): Padded<B>) -> Tensor<B, 1> {
    layer.forward(MhaInput::self_attn(x)).context.sin().mean()
}

#[test]
fn attention_without_a_mask_is_one_kernel_only_to_save_memory() {
    assert_eq!(count(&assert_agrees!(heads, unmasked, padded), "attention"), 0);
    let (model, batch) = (heads::<A>(), padded::<Flex>());
    let mut step = compile(heads::<T>(), unmasked, &batch).unwrap();
    let half = step.plan(&model, &batch).unwrap().peak_bytes() / 2;
    assert_eq!(count(&Vec::from_iter(step.budget(half).plan(&model, &batch).unwrap().calls()), "softmax"), 0);
}

#[test]
fn attention_by_hand_is_one_kernel_where_that_gives_all_that_is_needed() {
    assert_eq!(count(&assert_agrees!(queries, by_hand, keys), "attention"), 2);
}

fn table<B: Backend>() -> Embedding<B> {
    EmbeddingConfig::new(3000, 16).init(&Default::default())
}

fn tokens<B: Backend>() -> Tensor<B, 2, Int> {
    labels(600, 2999).reshape([4, 150])
}

fn tied_loss<B: Backend>(table: &Embedding<B>, tokens: Tensor<B, 2, Int>) -> Tensor<B, 1> {
    let hidden = table.forward(tokens.clone()).tanh().reshape([600, 16]);
    cross_entropy(hidden.matmul(table.weight.val().transpose()), tokens.flip([1]).reshape([600]))
}

#[test]
fn a_head_that_is_tied_to_its_table_goes_in_blocks_under_a_budget() {
    assert_agrees!(table, tied_loss, tokens);

    const LOGITS: usize = 4 * 600 * 3000;
    let (model, batch) = (table::<A>(), tokens::<Flex>());
    let mut step = compile(table::<T>(), tied_loss, &batch).unwrap().budget(LOGITS / 2);
    assert_eq!(step.plan(&model, &batch).unwrap().recompute_ratio(), 0.0);
    assert!(matches!(step.without(Rewrite::CrossEntropy).run(&model, &batch), Err(Error::OverBudget { .. })));
}

fn wide<B: Backend>() -> Vec<Param<Tensor<B, 3>>> {
    [[37, 45, 53], [1, 45, 1], [37, 1, 3]].map(|shape| Param::from_tensor(filled(shape, 0.0))).into()
}

/// Views in every order, short rows and sums along each axis, on more elements than a tile or a thread takes.
fn layouts<B: Backend>(params: &[Param<Tensor<B, 3>>], mask: Tensor<B, 3, Bool>) -> Tensor<B, 1> {
    let [x, column, short] = [0, 1, 2].map(|place| params[place].val());
    let y = (x.clone() * column + x.clone().flip([2])).mask_fill(mask, 0.5).clamp(-0.2, 0.4);
    let turned = y.clone().permute([2, 0, 1]).exp() * y.clone().mean_dim(1).swap_dims(0, 2).swap_dims(1, 2);
    let narrow = (y.clone().narrow(2, 7, 3) * short).sum_dim(0).repeat_dim(1, 2);
    let chosen = y.clone().mask_where(y.clone().greater(x.clone()).bool_or(x.clone().lower_elem(-0.1)), x.square());
    turned.sum_dim(1).sin().mean() + narrow.tanh().sum() + Tensor::cat(vec![chosen, y], 2).sum_dim(2).cos().mean()
}

fn stripes<B: Backend>() -> Tensor<B, 3, Bool> {
    varied::<B, 3>([37, 53, 45]).greater_elem(0.5).swap_dims(1, 2)
}

#[test]
fn fused_loops_read_and_write_any_layout() {
    assert_agrees!(wide, layouts, stripes);
}

#[test]
fn the_page_of_a_plan_shows_its_fused_steps_and_its_arena() {
    let mut step = compile(lstm::<T>(), lstm_loss, &sequences::<Flex>()).unwrap();
    let page = step.plan(&lstm::<A>(), &sequences::<Flex>()).unwrap().html().to_string();
    assert!(page.matches(">fused ").count() > 20 * STEPS && page.matches("<rect").count() > STEPS);
    assert_says(page, &["The arena of", "model.cell_gate.hidden_transform.weight"]);
}

#[test]
#[cfg(not(burn_0_22))]
fn another_backend_runs_no_more_kernels_than_in_eager_mode() {
    use crate::support::{Counted, kernels};
    type B = backburn_testkit::counting::Counting<Flex>;

    macro_rules! compare {
        ($make:ident, $loss:ident, $batch:ident) => {{
            let (model, batch, own) = (repeatable($make::<Counted>()), $batch::<B>(), $batch::<Counted>());
            let mut step = compile($make::<T>(), |twin, batch| $loss(twin, batch), &batch).unwrap();
            step.run(&model, &batch).unwrap();
            let [compiled, eager] =
                [kernels(|| step.run(&model, &batch)).1, kernels(|| $loss(&model, own).backward()).1];
            assert!(compiled.len() <= eager.len(), "{}: {} and {}", stringify!($make), compiled.len(), eager.len());
        }};
    }
    compare!(mlp, mlp_loss, eight_rows);
    compare!(lstm, lstm_loss, sequences);
    compare!(stack, stack_loss, sequences);
    compare!(normed, normed_loss, images);
    compare!(heads, attended, padded);
    compare!(heads, unmasked, padded);
}
