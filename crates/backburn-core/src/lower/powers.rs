//! Powers of integers, where a backend truncates a float's power and so makes 24 of five squared.

use super::prelude::*;

/// Squares the base for each bit of the exponent. From the 64th power on, only a base of -1, 0 or 1 does not overflow,
/// so the higher bits count as one.
pub fn by_squaring<K: Kernels>(base: Concrete<K>, exponents: Concrete<K>) -> Concrete<K> {
    let (zeros, ones) = (base.zeros_like(), base.full(base.shape(), 1.0));
    let holds = |a: Concrete<K>, relation, b: &Concrete<K>| Relate(relation).of([a, b.clone()]);
    let is_negative = holds(exponents.clone(), Relation::Below, &zeros);
    let is_fraction = Bitwise(Bits::And).of([is_negative, holds(base.clone().abs(), Relation::Above, &ones)]);
    let or_one = |square: Concrete<K>, bits| square.fill(holds(bits, Relation::Equal, &zeros), 1.0);

    let (mut power, mut square, mut bits) = (ones.clone(), base, exponents.zero_where(is_fraction.clone()));
    for _ in 0..6 {
        power = power * or_one(square.clone(), Bitwise(Bits::And).of([bits.clone(), ones.clone()]));
        bits = Bitwise(Bits::ShiftRight).of([bits, ones.clone()]);
        // A square that is not needed might overflow, at which a debug build of a CPU backend panics.
        square = or_one(square, bits.clone());
        square = square.clone() * square;
    }
    (power * square).zero_where(is_fraction)
}
