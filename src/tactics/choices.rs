//! Which terms to try for the choices of the source: its reads of undef, its frozen poison, and its NaNs.

use crate::smt::{
    Answer, Budget, Choice, Dag, Encoded, NEGATIVE, OUT_OF_BUDGET, Question, SELECTOR_WIDTH, SETS_SIGN, Stop, Term,
    UndefModel, input_terms, solve,
};
use crate::term::Algebra;

/// A choice of the source is offered no more terms, or memory would grow with the square of the choices.
const MAX_OPTIONS: usize = 64;

/// The terms that a choice of the source may take, likeliest first. An input that is only partly
/// undef is known to have no values but those that the target read, or one if it read none.
pub(super) fn options(
    question: &Question,
    dag: &mut Dag,
    choice: &Choice,
    source: &Encoded,
    target: &Encoded,
) -> Vec<Term> {
    let value = &question.values[choice.value.index()];
    if value.chooses() {
        return likely_selectors(question, dag, choice, [source, target]);
    }
    let same_place = |other: &&Choice| (other.value, other.lane) == (choice.value, choice.lane);
    let mut reads: Vec<&Choice> = target.choices.iter().filter(same_place).collect();
    let shared_steps =
        |read: &Choice| read.path.iter().rev().zip(choice.path.iter().rev()).take_while(|(a, b)| a == b).count();
    reads.sort_by_cached_key(|read| {
        (read.purpose != choice.purpose, std::cmp::Reverse(shared_steps(read)), read.turn.abs_diff(choice.turn))
    });
    let mut options: Vec<Term> = reads.iter().map(|read| read.term).collect();
    if value.is_constant() {
        options.push(dag.int(value.filled(choice.lane)));
    }
    if !value.is_input() {
        let computed =
            target.seen.iter().rev().filter(|&&(_, lane, _)| lane == choice.lane).map(|(.., read)| read.value);
        let chosen = target.choices.iter().map(|other| other.term);
        options.extend(computed.chain(chosen).filter(|&term| dag.width(term) == value.width()));
        options.push(dag.small(0, value.width()));
    } else if options.is_empty() {
        options.push(input_terms(dag, choice.value, value.width(), choice.lane)[0]);
    }
    options.truncate(MAX_OPTIONS);
    options.shrink_to_fit();
    options
}

/// The selectors that a choice of the source should try, likeliest first.
fn likely_selectors(question: &Question, dag: &mut Dag, choice: &Choice, sides: [&Encoded; 2]) -> Vec<Term> {
    let inst = |choice: &Choice| question.values[choice.value.index()].inst().filter(|inst| inst.chooses());
    let op = |choice: &Choice| inst(choice).map(|inst| inst.op);
    let [own, other] = sides
        .map(|side| side.choices.iter().filter(|it| it.lane == choice.lane && op(it).is_some()).collect::<Vec<_>>());
    let same = other.iter().find(|it| it.value == choice.value);
    let is_new = |it: &&&Choice, rest: &[&Choice]| rest.iter().all(|shared| shared.value != it.value);
    let rank = own.iter().filter(|it| it.value < choice.value && op(it) == op(choice) && is_new(it, &other));
    let alike = other.iter().filter(|it| op(it) == op(choice) && is_new(it, &own)).take(rank.count() + 1).last();
    let unmatched = other.iter().rfind(|it| own.iter().all(|rival| op(rival) != op(it)));
    let unchanged = dag.small(0, SELECTOR_WIDTH);
    let mut selectors = vec![same.or(alike).or(unmatched).map_or(unchanged, |it| it.term)];
    // The sign that the result should have is that of the target's result.
    let (signed, negative) = (dag.small(1 << SETS_SIGN, SELECTOR_WIDTH), dag.small(1 << NEGATIVE, SELECTOR_WIDTH));
    let results =
        sides[1].seen.iter().filter(|(id, lane, _)| *lane == choice.lane && question.target.results.contains(id));
    for (.., result) in results.filter(|(id, ..)| same.is_none() && question.values[id.index()].ty.is_float()).take(1) {
        let (is_negative, both) = (dag.is_negative(result.value), dag.or(selectors[0], negative));
        let positive = dag.xor(both, negative);
        let with_sign = dag.choose(is_negative, both, positive);
        let is_last = question.source.results.contains(&choice.value);
        selectors.insert(usize::from(!is_last), dag.or(with_sign, signed));
    }
    let always_negative = dag.or(signed, negative);
    for selector in [unchanged, signed, always_negative].into_iter().chain(other.iter().map(|it| it.term)) {
        if !selectors.contains(&selector) {
            selectors.push(selector);
        }
    }
    selectors
}

/// Every choice takes its first option, then every choice its second, and so on.
pub(super) fn first_tries(options: &[&[Term]]) -> Vec<Vec<Term>> {
    /// More would make the first query slow for the many pairs that need just one.
    const MAX_FIRST_TRIES: usize = 4;
    let count = options.iter().map(|options| options.len()).max().unwrap_or(1).min(MAX_FIRST_TRIES);
    (0..count).rev().map(|turn| options.iter().map(|options| options[turn % options.len()]).collect()).collect()
}

/// Choices of the source that satisfy `pinned`: from their options if possible, for those carry over
/// to other inputs, and otherwise as plain numbers.
pub(super) fn answer(
    question: &Question,
    budget: Budget,
    dag: &mut Dag,
    pinned: &[Term],
    open: &Encoded,
    options: &[Vec<Term>],
) -> Result<Option<Vec<Term>>, Stop> {
    let mut restricted = pinned.to_vec();
    let mut matches = Vec::new();
    for (choice, options) in open.choices.iter().zip(options) {
        let each: Vec<Term> = options.iter().map(|&option| dag.eq(choice.term, option)).collect();
        restricted.push(dag.any(each.iter().copied()));
        matches.extend(each);
    }
    match solve(dag, &restricted, &matches, budget) {
        Answer::Sat(matched) => {
            let mut matched = matched.into_iter();
            let first_match = |options: &Vec<Term>| {
                let hits: Vec<bool> = matched.by_ref().take(options.len()).map(|hit| hit.is_true()).collect();
                options[hits.iter().position(|&hit| hit).unwrap_or(0)]
            };
            return Ok(Some(options.iter().map(first_match).collect()));
        }
        Answer::Unsat if question.undef == UndefModel::Whole => {}
        Answer::Unsat => return Ok(None),
        Answer::Unknown => return Err(Stop::Unknown(OUT_OF_BUDGET)),
    }
    let choices: Vec<Term> = open.choices.iter().map(|choice| choice.term).collect();
    match solve(dag, pinned, &choices, budget) {
        Answer::Sat(numbers) => Ok(Some(numbers.into_iter().map(|number| dag.int(number)).collect())),
        Answer::Unsat => Ok(None),
        Answer::Unknown => Err(Stop::Unknown(OUT_OF_BUDGET)),
    }
}
