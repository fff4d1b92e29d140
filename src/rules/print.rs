//! Writes a rule that was built in code as a rule file has it.

use super::{Bound, Expr, Pattern, Rule, Shorthand};
use crate::term::Op;

/// Two spellings of a rule must admit the same widths up to this, which is room for every order of five widths.
const COMPARED_WIDTH: u32 = 5;

/// Where in a rule a term stands.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Left,
    Right,
    Condition,
}

struct Speller<'a> {
    rule: &'a Rule,
    /// How to write each of the rule's widths.
    widths: Vec<String>,
}

impl<'a> Speller<'a> {
    /// A width is named by the outermost cast that yields it, or else after the first variable that has it.
    fn new(rule: &'a Rule) -> Option<Speller<'a>> {
        let mut widths: Vec<Option<String>> = rule.widths.iter().map(|fixed| fixed.map(|it| it.to_string())).collect();
        let mut letters = "wvuts".chars();
        for cast in rule.left.subterms().into_iter().rev().filter(|term| term.op().is_some_and(Op::names_width)) {
            if widths[cast.width].is_none() {
                widths[cast.width] = Some(format!("?{}", letters.next()?));
            }
        }
        for variable in &rule.variables {
            widths[variable.width].get_or_insert_with(|| format!("(width {})", variable.name));
        }
        Some(Speller { rule, widths: widths.into_iter().collect::<Option<_>>()? })
    }

    /// The sides of a rule show instructions as they are, and use shorthands only for constants.
    fn term(&self, term: &Pattern, part: Part) -> String {
        let call = |head: &str, args: Vec<&Pattern>| {
            let args: Vec<String> = args.into_iter().map(|arg| self.term(arg, part)).collect();
            format!("({head} {})", args.join(" "))
        };
        match term.shorthand().filter(|_| part == Part::Condition || self.rule.is_constant(term)) {
            Some((Shorthand::Not, args)) if args[0].expr == Expr::SignedMin => return "int-max".into(),
            Some((shorthand, args)) => return call(shorthand.name(), args),
            None => {}
        }
        let (args, width) = (term.args.iter().collect::<Vec<_>>(), &self.widths[term.width]);
        match term.expr {
            Expr::Variable(index) => self.rule.variables[index].name.clone(),
            Expr::Number(number) if self.rule.widths[term.width] == Some(1) => (number & 1 == 1).to_string(),
            Expr::Number(number) => number.to_string(),
            Expr::Count(count) => self.widths[count].clone(),
            Expr::SignedMin => "int-min".into(),
            Expr::Float(bits) => format!("{:?}", f64::from_bits(bits)),
            Expr::Exact { signed, format } => {
                let value = self.term(args[0], part);
                format!("(exact-{} {value} {})", if signed { "signed" } else { "unsigned" }, self.widths[format])
            }
            Expr::Op { op, optional } => {
                let name = format!("{}{}", op.name(), if optional && part == Part::Left { "?" } else { "" });
                call(&if op.names_width() { format!("{name} {width}") } else { name }, args)
            }
            Expr::Resize { signed } => call(&format!("{}cast {width}", if signed { 's' } else { 'z' }), args),
            Expr::Fits { signed, bits } => {
                let value = self.term(args[0], part);
                format!("(fits-{} {value} {})", if signed { "signed" } else { "unsigned" }, self.widths[bits])
            }
        }
    }

    fn sides(&self) -> String {
        format!("{} => {}", self.term(&self.rule.left, Part::Left), self.term(&self.rule.right, Part::Right))
    }

    fn sum(&self, widths: &[usize], number: i32) -> String {
        let summands = widths.iter().map(|&width| self.widths[width].clone());
        match &summands.chain((number > 0).then(|| number.to_string())).collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            several => format!("(+ {})", several.join(" ")),
        }
    }

    /// Everything that holds of the widths, including what the reader would infer.
    fn width_conditions(&self) -> Vec<String> {
        let equalities =
            self.rule.variables.iter().map(|it| format!("(= (width {}) {})", it.name, self.widths[it.width]));
        let bounds = self.rule.bounds.iter().filter_map(|bound| {
            let Bound::AtMost { less, gap, more } = bound else { return None };
            let relation = if *gap > 0 { "<" } else { "<=" };
            Some(format!("({relation} {} {})", self.sum(less, gap - 1), self.sum(more, -gap)))
        });
        equalities.chain(bounds).collect()
    }
}

impl Rule {
    /// The rule with the same sides and no condition, in which only terms that must have one width do.
    pub fn with_inferred_widths(&self) -> Option<Rule> {
        Rule::parse(&format!("(r {})", Speller::new(self)?.sides()))
    }

    /// The same rule with its text. `None` if the rule language cannot say it.
    pub fn spelled(self) -> Option<Rule> {
        let speller = Speller::new(&self)?;
        let sides = speller.sides();
        let conditions: Vec<String> = self.conditions.iter().map(|term| speller.term(term, Part::Condition)).collect();
        let read = |about_widths: &[String]| {
            let all = [&conditions[..], about_widths].concat();
            Rule::parse(&format!("(r {sides}{}{})", if all.is_empty() { "" } else { " if " }, all.join(" ")))
        };
        let mut about_widths = speller.width_conditions();
        let mut shortest = read(&about_widths)?;
        let tuples = shortest.width_tuples(COMPARED_WIDTH);
        // What the reader infers goes without saying.
        for at in (0..about_widths.len()).rev() {
            let omitted = about_widths.remove(at);
            let is_same = |rule: &Rule| {
                (&rule.left, &rule.right, &rule.widths) == (&shortest.left, &shortest.right, &shortest.widths)
                    && (!tuples.is_empty() || shortest.bounds.iter().all(|bound| rule.bounds.contains(bound)))
                    && rule.width_tuples(COMPARED_WIDTH) == tuples
            };
            match read(&about_widths).filter(is_same) {
                Some(shorter) => shortest = shorter,
                None => about_widths.insert(at, omitted),
            }
        }
        Some(Rule { text: shortest.text, condition_texts: conditions, ..self })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{BIT, Variable};

    /// `(zext ?w (trunc ?v ?x)) => ?x` with one condition.
    fn spelled(condition: impl Fn(&Pattern) -> Pattern) -> String {
        let x = Pattern::leaf(Expr::Variable(0), 1);
        let left = Pattern::operation(Op::ZExt, 1, vec![Pattern::operation(Op::Trunc, 2, vec![x.clone()])]);
        let variables = vec![Variable { name: "?x".into(), width: 1, constant: false }];
        let mut rule = Rule::built(left, x.clone(), variables, vec![Some(1), None, None]);
        rule.conditions.push(condition(&x));
        assert_eq!(rule.conditions[0].width, BIT);
        rule.spelled().unwrap().text
    }

    #[test]
    fn a_built_rule_is_written_without_what_the_reader_infers() {
        assert_eq!(spelled(|x| x.fits(false, 2)), "(zext ?w (trunc ?v ?x)) => ?x if (fits-unsigned ?x ?v)");
        let width_is_even = |x: &Pattern| Shorthand::PowerOfTwo.of(&[&Pattern::leaf(Expr::Count(1), x.width)]);
        assert!(spelled(width_is_even).ends_with("if (power-of-two ?w)"));
    }

    #[test]
    fn each_shorthand_is_built_as_the_reader_expands_it() {
        let text = "(and (and (and (negative (mask ?x)) (nonnegative (not ?x))) (and (power-of-two (neg ?x)) \
                    (low-mask ?x))) (and (subset ?x 5) (disjoint ?x (mask ?x))))";
        // A comparison at the root makes the reader number the widths as a built rule does.
        let read = Rule::parse(&format!("(r (eq ?x ?x) => true if {text})")).unwrap();
        assert!(read.spelled().unwrap().text.ends_with(text));
    }
}
