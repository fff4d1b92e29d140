use std::collections::BTreeSet;

use fastrand::Rng;

use super::{Def, Fragment, Lane, MAX_VALUES, Rewrite, Root, Value, ValueId, ValueSet};
use crate::smt::{Budget, Verdict, prove};
use crate::term::{Flags, Op, Type, Word};

#[test]
fn sets_of_any_size_agree_with_ordered_sets() {
    let mut rng = Rng::with_seed(1);
    for size in [3, 128, 129, 300, MAX_VALUES].repeat(40) {
        let [a, b]: [BTreeSet<ValueId>; 2] =
            [(); 2].map(|()| (0..rng.usize(..12)).map(|_| ValueId::new(rng.usize(..size))).collect());
        let set = |ids: &BTreeSet<ValueId>| ids.iter().copied().collect::<ValueSet>();
        for (actual, expected) in
            [(set(&a) - set(&b), &a - &b), (set(&a) & set(&b), &a & &b), (set(&a) | set(&b), &a | &b)]
        {
            assert!(actual.iter().eq(expected.iter().copied()));
            assert_eq!((actual.len(), actual.is_empty()), (expected.len(), expected.is_empty()));
            assert!(a.iter().all(|id| actual.contains(*id) == expected.contains(id)));
            assert_eq!(actual, set(&expected));
        }
    }
}

#[test]
fn a_fragment_of_thousands_of_values_is_proved() {
    const STEPS: usize = 2000;
    let (ty, id) = (Type::scalar(32), ValueId::new);
    let mut values = vec![Value::new(ty, Def::Input { may_be_undef: false, may_be_poison: false })];
    values.extend((0..STEPS).map(|last| Value::instruction(Op::Add, Flags::NONE, ty, &[id(last), id(0)])));
    let fragment = Fragment::new(values, vec![Root { value: id(STEPS), conditions: Vec::new() }]);
    assert_eq!(fragment.dying().len(), STEPS);
    let is_product_by = |factor: usize| {
        let product = Value::instruction(Op::Mul, Flags::NONE, ty, &[id(0), id(STEPS + 1)]);
        let values = vec![Value::constant(ty, [Lane::Int(Word::from(factor))]), product];
        let rewrite = Rewrite::new(values, vec![id(STEPS + 2)]);
        matches!(prove(&fragment, &rewrite, Budget::units(300_000)), Verdict::Valid(_))
    };
    assert!(is_product_by(STEPS + 1));
    assert!(!is_product_by(STEPS));
}
