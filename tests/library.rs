//! The library as the manual and its API documentation show it.

use std::error::Error;

use uncast::{
    Builder, CostModel, Effort, Flags, Fragment, FragmentError, Instruction, InstructionCount, MAX_WIDTH, Op,
    Optimizer, Rules, Step, ValueId,
};

type Result = std::result::Result<(), Box<dyn Error>>;

#[test]
fn a_built_fragment_gives_steps() -> Result {
    let mut builder = Builder::default();
    let byte = builder.input(8)?;
    let wide = builder.instruction(Op::ZExt, Flags::NONE, 32, &[byte])?;
    let limit = builder.constant(32, 200)?;
    let small = builder.instruction(Op::Ult, Flags::NONE, 1, &[wide, limit])?;
    let found = Optimizer::new(Effort::default()).optimize(&builder.finish(small)?).ok_or("nothing found")?;
    let steps: Vec<(ValueId, Step)> = found.steps().collect();
    let narrowed = Step::Instruction { op: Op::Ult, flags: Flags::NONE, width: 1, operands: vec![byte, steps[0].0] };
    assert_eq!(steps[0].1, Step::Constant { width: 8, words: [200, 0, 0, 0] });
    assert_eq!(steps[1], (found.result(), narrowed));
    assert_eq!((found.result().index(), found.cost_before(), found.cost_after()), (5, 2, 1));
    Ok(())
}

#[test]
fn ranges_conditions_and_outside_uses_count() -> Result {
    type Hint = fn(&mut Builder, [ValueId; 3]) -> std::result::Result<(), FragmentError>;
    let costs = |hint: Hint| -> std::result::Result<_, FragmentError> {
        let mut builder = Builder::default();
        let (word, limit) = (builder.defined_input(32)?, builder.constant(32, 256)?);
        let fits = builder.instruction(Op::Ult, Flags::NONE, 1, &[word, limit])?;
        let byte = builder.instruction(Op::Trunc, Flags::NONE, 8, &[word])?;
        let root = builder.instruction(Op::ZExt, Flags::NONE, 32, &[byte])?;
        hint(&mut builder, [word, fits, byte])?;
        let found = Optimizer::new(Effort::Fast).optimize(&builder.finish(root)?);
        Ok(found.map(|found| (found.cost_before(), found.cost_after())))
    };
    assert_eq!(costs(|_, _| Ok(()))?, Some((2, 1)));
    assert_eq!(costs(|builder, [word, ..]| builder.range(word, 0, 255))?, Some((2, 0)));
    assert_eq!(costs(|builder, [_, fits, _]| builder.assume(fits, true))?, Some((2, 0)));
    assert_eq!(costs(|builder, [word, _, byte]| builder.range(word, 0, 255).and(builder.keep(byte)))?, Some((1, 0)));
    Ok(())
}

#[test]
fn errors_name_their_kind() -> Result {
    let mut builder = Builder::default();
    let byte = builder.input(8)?;
    assert_eq!(builder.input(MAX_WIDTH + 1), Err(FragmentError::Width(257)));
    let cut = builder.instruction(Op::Trunc, Flags::NONE, 9, &[byte]);
    assert_eq!(cut, Err(FragmentError::Operands { op: Op::Trunc, width: 9 }));
    assert!(matches!(builder.assume(byte, true), Err(FragmentError::Value(_))));
    assert_eq!((0..1000).find_map(|_| builder.input(8).err()), Some(FragmentError::TooLarge));
    assert!(matches!("(add".parse::<Fragment>(), Err(FragmentError::Syntax(_))));
    assert!(Rules::default().add("my.rules", "(broken").is_err_and(|error| error.to_string().contains("my.rules:1")));
    Ok(())
}

struct SlowMultiplier;

impl CostModel for SlowMultiplier {
    fn price(&self, it: &Instruction) -> u32 {
        let is_slow = it.op() == Op::Mul && it.is_constant(1) && it.is(1, 8) && it.width() == it.operand_width();
        if is_slow { 10 } else { InstructionCount.price(it) }
    }
}

#[test]
fn own_prices_and_rules_are_used() -> Result {
    let optimize = |rules: &Rules, text: &str| {
        let optimizer = Optimizer::new(Effort::Fast).with_rules(rules.clone()).with_cost_model(SlowMultiplier);
        optimizer.optimize(&text.parse().expect("an expression")).map(|found| (found.to_string(), found.cost_before()))
    };
    assert_eq!(optimize(&Rules::shipped(), "(mul x:32 8)"), Some(("(shl x0:32 3)".into(), 10)));
    let (mut rules, round_trip) = (Rules::default(), "(trunc 8 (zext 32 x:8))");
    rules.add("my.rules", "(undo (trunc ?w (zext ?v ?x)) => ?x if (= ?w (width ?x)))")?;
    assert_eq!(optimize(&rules, round_trip), Some(("x0:8".into(), 2)));
    assert!(rules.remove("undo") && !rules.remove("undo"));
    assert_eq!(optimize(&rules, round_trip), None);
    Ok(())
}

#[test]
fn a_stored_fragment_is_read_whole() -> Result {
    let stored: Fragment = serde_json::from_str(include_str!("formats/fragment-1.json"))?;
    let mut builder = Builder::default();
    let (byte, word, holds) = (builder.input(8)?, builder.defined_input(32)?, builder.input(1)?);
    let wide = builder.instruction(Op::SExt, Flags::NONE, 32, &[byte])?;
    let three = builder.constant(32, -3)?;
    let sum = builder.instruction(Op::Add, Flags::NSW, 32, &[wide, three])?;
    let root = builder.instruction(Op::Select, Flags::NONE, 32, &[holds, sum, word])?;
    builder.range(word, 5, 99)?;
    builder.keep(wide)?;
    builder.assume(holds, true)?;
    let built = builder.finish(root)?;
    assert_eq!(stored, built);
    assert_eq!(Optimizer::new(Effort::Full).optimize(&stored).map(|found| found.result()), Some(sum));
    Ok(())
}
