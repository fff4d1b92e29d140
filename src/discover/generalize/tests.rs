//! Wins written as expressions, and the folds that they must give.

use super::generalize;
use crate::discover::fold::{Fold, Notation};
use crate::discover::minimize::{Win, minimize};
use crate::{Effort, Fragment, Optimizer};

fn fold(expression: &str) -> Fold {
    let (optimizer, fragment): (_, Fragment) = (Optimizer::new(Effort::Full), expression.parse().unwrap());
    let rewrite = optimizer.optimize(&fragment).expect("a win").proved.rewrite().clone();
    generalize(&optimizer, &minimize(&optimizer, Win { fragment, rewrite }).1).expect("a rule")
}

#[test]
fn a_flag_that_the_win_needs_stays_a_flag() {
    let fold = fold("(zext 32 (xor (trunc nuw 8 x:32) y:8))");
    assert_eq!(Notation { fold: &fold }.before(), "zext (xor (trunc nuw X), Y)");
    assert_eq!(Notation { fold: &fold }.preconditions(), ["X has the type of the result"]);
}

#[test]
fn a_mask_is_called_a_mask_and_the_solvers_bound_is_no_condition() {
    let fold = fold("(eq (and (add (sext 32 x:8) -3) 255) 0)");
    assert_eq!(Notation { fold: &fold }.preconditions(), ["C2 == lowbits(NarrowBW)"]);
    assert!(fold.proved_up_to >= Some(32) && !fold.rule.text.contains("<="), "{}", fold.rule.text);
}

#[test]
fn the_conjugate_of_a_comparison_with_a_constant_is_strict() {
    let conjugate = fold("(ult (zext 32 x:8) 77)").conjugate().unwrap();
    assert_eq!(Notation { fold: &conjugate }.before(), "icmp ugt (zext X), C");
}

#[test]
fn a_constant_that_is_added_to_a_shift_amount_stays_a_symbol() {
    let fold = fold("(shl 12 (zext 32 (add nuw x:8 1)))");
    assert_eq!(Notation { fold: &fold }.after(), "shl (C1 << zext(C2)), (zext X)");
}

#[test]
fn a_flag_in_the_arm_of_a_select_carries_over() {
    let fold = fold("(select c:1 (zext nneg 32 x:8) (zext nneg 32 y:8))").with_new_flags();
    let sentence = "`zext (select X, Y, Z)` gets nneg if `zext Y` has nneg and `zext Z` has nneg.";
    assert_eq!(Notation { fold: &fold }.flags(), [sentence]);
}
