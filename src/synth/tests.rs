//! The batches compute what the operators mean, and synthesis alone finds folds of each shape.

use fastrand::Rng;

use crate::machine::{Batch, evaluate as evaluate_batch};
use crate::term::{Concrete, Int, Op, meaning};
use crate::testing::{random_int, random_signature};
use crate::{Effort, Optimizer, Rules};

#[test]
fn a_batch_gives_what_evaluation_gives() {
    let mut rng = Rng::with_seed(5);
    for &op in Op::on_integers().iter().cycle().take(200 * Op::on_integers().len()) {
        let (width, widths) = random_signature(&mut rng, op, &[1, 2, 3, 8, 16, 33, 63, 64]);
        let args: Vec<[Int; 8]> = widths.iter().map(|&width| [(); 8].map(|()| random_int(&mut rng, width))).collect();
        let batches: Vec<Batch<8>> = args.iter().map(|arg| Batch::new(arg[0].width, |at| arg[at].word.to())).collect();
        let lane =
            |at: usize| meaning::value(&mut Concrete, op, width, &args.iter().map(|arg| arg[at]).collect::<Vec<_>>());
        assert_eq!(evaluate_batch(op, width, &batches), Batch::new(width, |at| lane(at).word.to()), "{op:?} {args:?}");
    }
}

fn without_rules(expression: &str) -> Option<String> {
    let optimizer = Optimizer::new(Effort::Full).with_rules(Rules::default());
    optimizer.optimize(&expression.parse().unwrap()).map(|improvement| improvement.to_string())
}

#[test]
fn finds_a_value_at_hand() {
    assert_eq!(without_rules("(trunc 8 (or (zext 32 x:8) (sext 32 x)))").unwrap(), "x0:8");
}

#[test]
fn solves_for_a_summand_that_is_nowhere_in_the_fragment() {
    assert_eq!(without_rules("(trunc 16 (add (zext 32 (add x:16 1234)) 4321))").unwrap(), "(add x0:16 5555)");
}

#[test]
fn solves_for_the_bounds_of_a_range() {
    let found = without_rules("(and (ugt (zext 32 x:16) 1000) (ult (zext 32 x) 3000))");
    assert_eq!(found.unwrap(), "(ult (add x0:16 -1001) 1999)");
}

#[test]
fn solves_for_a_mask() {
    let found = without_rules("(or (trunc 1 x:8) (trunc 1 (lshr x 5)))");
    assert_eq!(found.unwrap(), "(ne (and x0:8 33) 0)");
}

#[test]
fn a_rare_input_is_not_overlooked() {
    assert_eq!(without_rules("(zext 64 (eq (mul x:32 0x9e3779b1) (add y:32 12345)))"), None);
}
