//! How much faster synthesis evaluates a batch of test vectors than the general evaluator does one by one.
#![allow(dead_code, unused_imports, reason = "only the evaluators of these modules are used")]

#[path = "../src/machine/batch.rs"]
mod batch;
#[path = "../src/term/mod.rs"]
mod term;

use std::hint::black_box;
use std::time::Instant;

use batch::{Batch, LANES};
use term::{Concrete, Int, Op, meaning};

fn seconds(work: impl Fn()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        (0..20_000).for_each(|_| work());
        start.elapsed().as_secs_f64()
    };
    (0..5).map(once).fold(f64::MAX, f64::min)
}

fn main() {
    let batches: [Batch; 2] = [0x9e37_79b9, 3].map(|factor| Batch::new(32, |at| factor * at as u64));
    let numbers: [[Int; 2]; LANES] =
        std::array::from_fn(|at| batches.map(|batch| Int::small(batch.lanes[at] as i64, 32)));
    for (op, width) in [(Op::Add, 32), (Op::Xor, 32), (Op::Shl, 32), (Op::Slt, 1), (Op::SMin, 32), (Op::SExt, 64)] {
        let one = |args: &[Int; 2]| _ = black_box(meaning::value(&mut Concrete, black_box(op), width, args));
        let one_by_one = seconds(|| black_box(&numbers).iter().for_each(one));
        let batched = seconds(|| _ = black_box(batch::evaluate(black_box(op), width, black_box(&batches))));
        println!("{:10.3}  {}: speed of a batch, over one by one", one_by_one / batched, op.name());
    }
}
