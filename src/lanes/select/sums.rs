//! Meets a goal whose lanes are sums: by additions of columns, or by instructions that add neighbouring lanes.

use egg::Id;
use smallvec::{SmallVec, smallvec};

use super::super::language::{Node, Summand, Summands};
use super::super::plan::{Operand, Way};
use super::{Lane, Selector};
use crate::facts::Interval;
use crate::rules::idioms::{Head, Instruction, Reading};

/// The numbers of columns that may be added up apart from the rest, in narrower lanes or by one instruction.
const CHUNKS: [usize; 3] = [2, 4, 8];

/// A number that no operation treats in a special way, and that is beyond the reach of any saturation.
const SAMPLE: i128 = (1 << 40) + 12345;

/// One term of each lane, where it has one.
type Column = Vec<Option<Summand>>;

/// A part of a sum.
struct Addend {
    lanes: Vec<Lane>,
    is_negated: bool,
    /// Set if it is one column with several coefficients. Its lanes alone would not tell a term from a sum.
    column: Option<Column>,
}

/// A way to make sums with an instruction that adds neighbouring lanes.
struct Dot {
    instruction: usize,
    operands: Vec<Vec<Lane>>,
    is_likely: bool,
}

impl Selector<'_, '_> {
    /// `nodes` has the lanes that are sums. Any other is a sum of one term.
    pub(super) fn sum_ways(&mut self, lanes: &[Lane], nodes: &[Option<Node>], width: u32, ways: &mut Vec<Way>) {
        let terms = |(lane, node): (&Lane, &Option<Node>)| {
            let own = node.as_ref().and_then(Node::summands).or(lane.map(|id| smallvec![(id, 1)]))?;
            Some(own.into_iter().filter(|term| self.graph.as_constant(term.0) != Some(0)).collect())
        };
        let sums: Vec<Option<Summands>> = lanes.iter().zip(nodes).map(terms).collect();
        self.ways_of_terms(&sums, width, ways);
        if let Some((idiom, expanded)) = self.expanded(&sums) {
            let known = ways.len();
            self.ways_of_terms(&expanded, width, ways);
            ways[known..].iter_mut().for_each(|way| way.idiom = Some(idiom));
        }
    }

    /// The sums, with each term that an idiom found to be a sum spelled out, and the index of such an idiom.
    fn expanded(&self, sums: &[Option<Summands>]) -> Option<(usize, Vec<Option<Summands>>)> {
        let mut used = None;
        let mut expand = |terms: &Summands| {
            let (mut firsts, mut rest) = (Summands::new(), Summands::new());
            for &(id, by) in terms {
                let forms = self.graph.forms(id);
                let is_product = self.graph[id].node.head() == Some(Head::Mul);
                match forms.iter().find_map(|form| form.0.zip(form.1.summands())).filter(|_| is_product) {
                    Some((idiom, mut inner)) => {
                        inner.sort_by_key(|term| self.graph[term.0].height);
                        inner.iter_mut().for_each(|term| term.1 = term.1.wrapping_mul(by));
                        used = Some(idiom);
                        firsts.extend(inner.pop());
                        rest.extend(inner);
                    }
                    None => firsts.push((id, by)),
                }
            }
            firsts.extend(rest);
            firsts
        };
        let expanded = sums.iter().map(|terms| terms.as_ref().map(&mut expand)).collect();
        Some((used?, expanded))
    }

    fn ways_of_terms(&mut self, sums: &[Option<Summands>], width: u32, ways: &mut Vec<Way>) {
        let known = ways.len();
        self.dots(sums, None, width, ways);
        let (columns, constants) = self.columns(sums);
        if let ([column], None) = (&columns[..], &constants) {
            return self.multiples(sums, column, width, ways);
        }
        let (mut partitions, mut unlikely) = (Vec::new(), Vec::new());
        for chunk in CHUNKS.into_iter().rev().filter(|&chunk| chunk / 2 < columns.len()) {
            let chunks = self.chunks(&columns, chunk);
            let longest = chunks.iter().rev().max_by_key(|chunk| chunk.len()).expect("a column");
            let terms = |(lane, own): (usize, &Option<Summands>)| {
                own.as_ref().map(|_| longest.iter().filter_map(|&at| columns[at][lane]).collect())
            };
            let own: Vec<Option<Summands>> = sums.iter().enumerate().map(terms).collect();
            let is_likely = longest.len() > 1 && self.dot_operands(&own, None, width).iter().any(|dot| dot.is_likely);
            if is_likely { &mut partitions } else { &mut unlikely }.push(chunks);
        }
        // The even and the odd bytes of a lane take only a mask and a shift, so those pairs are as likely as neighbours.
        let has_pairs = (3..=4).contains(&columns.len()) && partitions.last().is_some_and(|last| last[0].len() == 2);
        let (mut likely, alternating) = (1, vec![vec![0, 2], (1..columns.len()).step_by(2).collect()]);
        if has_pairs && width == 32 {
            partitions.insert(0, alternating);
            likely += 1;
        } else if (3..=4).contains(&columns.len()) {
            unlikely.push(alternating);
        }
        partitions.push(by_coefficient(&columns));
        partitions.push((0..columns.len()).map(|at| vec![at]).collect());
        partitions.extend(unlikely);
        partitions
            .retain(|partition| partition.len() > 1 || constants.is_some() || by_coefficient(&columns).len() == 1);
        partitions.dedup();
        for (turn, partition) in partitions.into_iter().enumerate() {
            if !(1..likely).contains(&turn) && !self.goes_on(&ways[known..]) {
                break;
            }
            let parts = partition.iter().map(|part| self.addend(sums, part.iter().map(|&at| &columns[at]).collect()));
            let mut parts: Vec<Addend> = parts.collect();
            parts.extend(constants.clone().map(|lanes| Addend { lanes, is_negated: false, column: None }));
            self.added(parts, width, ways);
        }
    }

    /// Lines the terms up by their shapes, or failing that by their positions. The constants are apart.
    fn columns(&mut self, sums: &[Option<Summands>]) -> (Vec<Column>, Option<Vec<Lane>>) {
        let graph = &*self.graph;
        let varying = |terms: &Summands| -> Summands {
            terms.iter().copied().filter(|it| graph.as_constant(it.0).is_none()).collect()
        };
        let mut all: Vec<Summands> = sums.iter().map(|terms| terms.as_ref().map(varying).unwrap_or_default()).collect();
        // In a butterfly one column is then added in every lane, and only the other needs signs.
        let is_butterfly = |terms: &Summands| terms.len() <= 2 && terms.iter().all(|term| term.1.unsigned_abs() <= 2);
        if all.iter().all(is_butterfly) {
            all.iter_mut().for_each(|terms| terms.sort_by_key(|term| term.1 != 1));
        }
        let lined_up = |shape: &dyn Fn(Id) -> u64| {
            let mut columns = Vec::<(u64, Column)>::new();
            for (lane, terms) in all.iter().enumerate() {
                for &term in terms {
                    let is_free = |column: &(u64, Column)| column.0 == shape(term.0) && column.1[lane].is_none();
                    let at = columns.iter().position(is_free).unwrap_or_else(|| {
                        columns.push((shape(term.0), vec![None; sums.len()]));
                        columns.len() - 1
                    });
                    columns[at].1[lane] = Some(term);
                }
            }
            columns.into_iter().map(|column| column.1).collect::<Vec<Column>>()
        };
        let (mut columns, longest) =
            (lined_up(&|id| graph[id].shape), all.iter().map(Summands::len).max().unwrap_or(0));
        if columns.len() > longest + 1 {
            columns = lined_up(&|_| 0);
        }
        let number = |&(id, by): &Summand| Some(graph.as_constant(id)?.wrapping_mul(by.into()));
        let numbers: Vec<Option<i128>> =
            sums.iter().map(|terms| Some(terms.as_ref()?.iter().filter_map(number).sum())).collect();
        let has_constants = numbers.iter().flatten().any(|&number| number != 0);
        (columns, has_constants.then(|| numbers.into_iter().map(|it| Some(self.graph.constant(it?))).collect()))
    }

    /// Runs of up to `chunk` columns of one shape.
    fn chunks(&self, columns: &[Column], chunk: usize) -> Vec<Vec<usize>> {
        let shape = |at: usize| columns[at].iter().flatten().next().map(|term| self.graph[term.0].shape);
        let mut all: Vec<usize> = (0..columns.len()).collect();
        all.sort_by_cached_key(|&at| (0..at).find(|&earlier| shape(earlier) == shape(at)).unwrap_or(at));
        all.chunk_by(|&a, &b| shape(a) == shape(b)).flat_map(|run| run.chunks(chunk)).map(Vec::from).collect()
    }

    /// The sum of some columns. A coefficient that they share is taken out.
    fn addend(&mut self, sums: &[Option<Summands>], columns: Vec<&Column>) -> Addend {
        let coefficients = || columns.iter().flat_map(|column| column.iter().flatten()).map(|term| term.1);
        // Any other negative coefficient costs no more than a positive one.
        let is_negated = coefficients().all(|by| by < 0 && by.unsigned_abs().is_power_of_two());
        let lane = |(at, own): (usize, &Option<Summands>)| {
            own.as_ref()?;
            let mut terms: Summands = columns.iter().filter_map(|column| column[at]).collect();
            terms.iter_mut().for_each(|term| term.1 = if is_negated { term.1.wrapping_neg() } else { term.1 });
            let common = terms.first().map_or(1, |term| term.1);
            if terms.len() == 1
                || common.unsigned_abs() == 1
                || terms.iter().any(|it| it.1.unsigned_abs() != common.unsigned_abs())
            {
                return Some(self.graph.sum_in_order(&terms));
            }
            terms.iter_mut().for_each(|term| term.1 = if term.1 == common { 1 } else { -1 });
            let inner = self.graph.sum_in_order(&terms);
            Some(self.graph.scaled(inner, common))
        };
        let lanes = sums.iter().enumerate().map(lane).collect();
        let by = |lane: usize| columns[0][lane].map_or(0, |term| term.1);
        let mut factors = (0..sums.len()).filter(|&lane| sums[lane].is_some()).map(by);
        let is_uneven = columns.len() == 1 && factors.next().is_some_and(|first| factors.any(|by| by != first));
        Addend { lanes, is_negated: is_negated && !is_uneven, column: is_uneven.then(|| columns[0].clone()) }
    }

    fn added(&mut self, mut parts: Vec<Addend>, width: u32, ways: &mut Vec<Way>) {
        parts.sort_by_key(|part| part.is_negated);
        if parts[0].is_negated {
            let zero = self.graph.constant(0);
            let lanes = parts[0].lanes.iter().map(|lane| lane.and(Some(zero))).collect();
            parts.insert(0, Addend { lanes, is_negated: false, column: None });
        }
        let head = |part: &Addend| if part.is_negated { Head::Sub } else { Head::Add };
        if let [first @ Addend { column: None, .. }, second @ Addend { column: None, .. }] = &parts[..] {
            return self.instruction_ways(head(second), &[first.lanes.clone(), second.lanes.clone()], width, ways);
        }
        let mut whole: Option<Operand> = None;
        for part in &parts {
            let Some(own) = self.addend_part(part, width) else { return };
            whole = match whole {
                Some(before) => self.on_parts(head(part), Reading::Bits, width, &[before, own]).map(|sum| (sum, 1.0)),
                None => Some(own),
            };
        }
        ways.extend(whole.map(Way::same));
    }

    fn addend_part(&mut self, Addend { lanes, column, .. }: &Addend, width: u32) -> Option<Operand> {
        let Some(column) = column else { return self.operand(lanes, width) };
        let sums: Vec<_> =
            lanes.iter().zip(column).map(|(lane, &term)| lane.map(|_| term.into_iter().collect())).collect();
        let mut ways = Vec::new();
        self.ways_of_terms(&sums, width, &mut ways);
        let size = self.size(lanes.len(), width);
        let parts: Vec<_> = ways.into_iter().map(|way| self.plan.part(size, way)).collect();
        Some((self.plan.any_of(parts)?, 1.0))
    }

    /// For sums of at most one term.
    fn multiples(&mut self, sums: &[Option<Summands>], column: &Column, width: u32, ways: &mut Vec<Way>) {
        let lanes: Vec<Lane> = column.iter().map(|term| term.map(|term| term.0)).collect();
        let factors: Vec<Option<i64>> =
            sums.iter().zip(column).map(|(own, term)| own.as_ref().map(|_| term.map_or(0, |it| it.1))).collect();
        let all = |holds: fn(i64) -> bool| factors.iter().flatten().all(|&by| holds(by));
        let mut tuple = |number: fn(i64) -> i64| -> Vec<Lane> {
            factors.iter().map(|by| Some(self.graph.constant(number((*by)?).into()))).collect()
        };
        let (product, mask, shift) = (tuple(|by| by), tuple(i64::wrapping_neg), tuple(|by| by.trailing_zeros().into()));
        let zeros = tuple(|_| 0);
        if all(|by| by == -1) {
            return self.instruction_ways(Head::Sub, &[zeros, lanes], width, ways);
        } else if all(|by| by == 0 || by == 1) {
            return self.instruction_ways(Head::And, &[lanes, mask], width, ways);
        } else if all(|by| by == 2) {
            self.instruction_ways(Head::Add, &[lanes.clone(), lanes.clone()], width, ways);
        } else if all(|by| by.unsigned_abs().is_power_of_two() && by > 0) {
            self.instruction_ways(Head::Shl, &[lanes.clone(), shift], width, ways);
        }
        // Another operation may be a product for these factors, as one that only applies signs is.
        let definitions = &self.graph.idioms.definitions;
        let multiplies = |head: Head| {
            factors
                .iter()
                .flatten()
                .all(|&by| head.evaluate(&[SAMPLE, by.into()], definitions) == SAMPLE * i128::from(by))
        };
        let binary = (0..definitions.len()).filter(|&index| definitions[index].arity == 2).map(Head::Named);
        for head in binary.filter(|&head| multiplies(head)).chain([Head::Mul]).collect::<Vec<_>>() {
            self.instruction_ways(head, &[lanes.clone(), product.clone()], width, ways);
        }
    }

    /// For lanes that are no sums: a product is a dot product of one term, and an operation on a sum may be what an
    /// instruction does last.
    pub(super) fn dot_ways(&mut self, lanes: &[Lane], nodes: &[Option<Node>], width: u32, ways: &mut Vec<Way>) {
        let Some(Node { args, .. }) = nodes.iter().flatten().next() else { return };
        let head = nodes.iter().flatten().find_map(Node::head);
        if head == Some(Head::Mul) {
            let sums: Vec<_> = lanes.iter().map(|lane| lane.map(|id| smallvec![(id, 1)])).collect();
            self.dots(&sums, None, width, ways);
        } else if args.len() == 1 && lanes.iter().zip(nodes).all(|(lane, node)| lane.is_some() == node.is_some()) {
            let sums: Vec<_> = nodes.iter().map(|node| Some(self.graph.summands(node.as_ref()?.args[0]))).collect();
            self.dots(&sums, head, width, ways);
        }
    }

    fn dots(&mut self, sums: &[Option<Summands>], outer: Option<Head>, width: u32, ways: &mut Vec<Way>) {
        for dot in self.dot_operands(sums, outer, width) {
            if dot.is_likely || (self.is_open && self.goes_on(ways)) {
                ways.extend(self.lane_by_lane(dot.instruction, &dot.operands));
            }
        }
    }

    /// How each instruction that adds neighbouring lanes, and then applies `outer`, could make the sums.
    fn dot_operands(&mut self, sums: &[Option<Summands>], outer: Option<Head>, width: u32) -> Vec<Dot> {
        let mut found = Vec::<Dot>::new();
        for (index, &instruction) in self.machine.instructions.iter().enumerate() {
            if instruction.group == 1
                || instruction.result.width != width
                || (outer.is_some() && outer != instruction.outer)
            {
                continue;
            }
            if let Some(last) = instruction.outer.filter(|_| outer.is_none()) {
                let ranges = sums.iter().flatten().map(|terms| self.graph.range_of_sum(terms));
                if !ranges.reduce(Interval::hull).is_some_and(|range| self.keeps(last, range)) {
                    continue;
                }
            }
            let is_lone = |terms: &Summands| match terms[..] {
                [] => true,
                [(id, by)] => {
                    instruction.inner != Some(Head::Mul) || (by == 1 && self.factors(instruction, id).is_none())
                }
                _ => false,
            };
            // One term that stays as it is would only be extended, and be sought at ever more widths.
            let only_extends = sums.iter().flatten().all(is_lone);
            for split in [Split::Terms, Split::Runs, Split::Turns].into_iter().skip(only_extends.into()) {
                let Some(operands) = self.neighbours(instruction, sums, split) else { continue };
                if !found.iter().any(|dot| (dot.instruction, &dot.operands) == (index, &operands)) {
                    let is_likely = outer.is_some() || self.is_likely(instruction, &operands, split);
                    found.push(Dot { instruction: index, operands, is_likely });
                }
            }
        }
        found
    }

    /// Whether the instruction saves multiplications, or adds what lies side by side anyway.
    fn is_likely(&mut self, instruction: &Instruction, operands: &[Vec<Lane>], split: Split) -> bool {
        let is_plain =
            |lanes: &Vec<Lane>| self.as_constants(lanes).is_some_and(|all| all.iter().all(|number| number.abs() <= 1));
        let (multiplies, graph) =
            (instruction.inner == Some(Head::Mul) && !operands.iter().any(is_plain), &*self.graph);
        let varying: Vec<Lane> =
            operands[0].iter().copied().filter(|lane| lane.is_some_and(|id| graph.as_constant(id).is_none())).collect();
        let is_ordered = |end: usize| varying.iter().flatten().map(|&id| graph[id].reads[end]).is_sorted();
        let is_padded = 2 * varying.len() <= operands[1 % operands.len()].iter().flatten().count();
        let sums: Vec<Option<Summands>> = operands[0].iter().map(|lane| lane.map(|id| graph.summands(id))).collect();
        let width = instruction.operands[0].0.width;
        let are_neighbours = |pair: &[Lane]| match *pair {
            [Some(a), Some(b)] => graph[b].reads[0] == (graph[a].reads[0].0, graph[a].reads[0].1 + width / 8),
            _ => true,
        };
        let is_dense = is_ordered(0) || is_ordered(1) || operands[0].chunks(2).all(are_neighbours);
        match split {
            Split::Runs if self.expanded(&sums).is_some() => true,
            _ if self.is_mix(&varying) => multiplies && (width > 8 || is_dense),
            Split::Terms if multiplies => !is_padded || width > 8,
            Split::Terms => is_dense || instruction.inner != Some(Head::Mul),
            Split::Runs => {
                (multiplies || is_dense) && self.dot_operands(&sums, None, width).iter().any(|dot| dot.is_likely)
            }
            Split::Turns => false,
        }
    }

    /// The operands from which the instruction makes these sums.
    fn neighbours(
        &mut self,
        instruction: &Instruction,
        sums: &[Option<Summands>],
        split: Split,
    ) -> Option<Vec<Vec<Lane>>> {
        let (group, zero) = (instruction.group as usize, Some(self.graph.constant(0)));
        let mut tuples = vec![Vec::with_capacity(sums.len() * group); instruction.operands.len()];
        for terms in sums {
            let pairs = match terms {
                None => SmallVec::new(),
                Some(terms) if split != Split::Terms && !terms.is_empty() => {
                    self.split_up(instruction, terms, split)?
                }
                Some(terms) if terms.len() > group => return None,
                Some(terms) => terms.iter().map(|&term| self.pair(instruction, term)).collect::<Option<_>>()?,
            };
            for at in 0..group {
                let pair = match pairs.get(at) {
                    Some(pair) => pair.map(Some),
                    None if terms.is_none() => [None; 2],
                    None if instruction.inner == Some(Head::Mul) => [None, zero],
                    None => [zero; 2],
                };
                tuples.iter_mut().zip(pair).for_each(|(tuple, lane)| tuple.push(lane));
            }
        }
        Some(tuples)
    }

    fn if_held(&self, instruction: &Instruction, pair: [Id; 2]) -> Option<[Id; 2]> {
        let holds =
            |pair: &[Id; 2]| instruction.operands.iter().zip(pair).all(|(it, &id)| it.0.holds(self.graph[id].range));
        let swapped = (instruction.inner == Some(Head::Mul)).then_some([pair[1], pair[0]]);
        [pair].into_iter().chain(swapped).find(holds)
    }

    /// The operands of a form of the class that the instruction computes in each lane.
    fn factors(&self, instruction: &Instruction, id: Id) -> Option<[Id; 2]> {
        let forms = self.graph.forms(id);
        let own = forms.iter().filter(|form| form.1.args.len() == 2 && form.1.head() == instruction.inner);
        own.into_iter().find_map(|form| self.if_held(instruction, [form.1.args[0], form.1.args[1]]))
    }

    /// The operands from which the instruction makes one term.
    fn pair(&mut self, instruction: &Instruction, (id, by): Summand) -> Option<[Id; 2]> {
        let factor = self.graph.constant(by.into());
        self.factors(instruction, id).filter(|_| by == 1).or_else(|| self.multiple(instruction, id, factor))
    }

    /// The operands from which the instruction makes a class times a factor, without looking into the class.
    fn multiple(&mut self, instruction: &Instruction, id: Id, factor: Id) -> Option<[Id; 2]> {
        if instruction.inner == Some(Head::Mul) {
            return self.if_held(instruction, [id, factor]);
        }
        let (by, zero) = (self.graph.as_constant(factor)?.try_into().ok()?, self.graph.constant(0));
        let whole = self.graph.scaled(id, by);
        let (range, definitions) = (self.graph[whole].range, &self.graph.idioms.definitions);
        let keeps =
            |head: Head| [range.low, range.high].into_iter().all(|it| head.evaluate(&[it, 0], definitions) == it);
        self.if_held(instruction, [whole, zero]).filter(|_| instruction.inner.is_none_or(keeps))
    }

    /// Cuts a long sum, or the sum in one product, into as many short ones as the instruction adds.
    fn split_up(
        &mut self,
        instruction: &Instruction,
        terms: &[Summand],
        split: Split,
    ) -> Option<SmallVec<[[Id; 2]; 8]>> {
        let group = instruction.group as usize;
        let (terms, factor) = match *terms {
            [(product, 1)] => {
                let factors = self.graph.operands(product, Head::Mul)?;
                let at = usize::from(self.graph.summands(factors[1]).len() > self.graph.summands(factors[0]).len());
                (self.graph.summands(factors[at]), factors[1 - at])
            }
            [(sum, by)] => (self.graph.summands(sum), self.graph.constant(by.into())),
            _ if terms.len() > group => (terms.into(), self.graph.constant(1)),
            _ => return None,
        };
        if terms.len() < group || (split == Split::Turns && terms.len() == group) {
            return None;
        }
        let run = terms.len().div_ceil(group);
        let pair = |turn: usize| {
            let is_own = |at: &usize| turn == if split == Split::Runs { at / run } else { at % group };
            let own: Summands = (0..terms.len()).filter(is_own).map(|at| terms[at]).collect();
            let short = self.graph.sum_in_order(&own);
            self.multiple(instruction, short, factor)
        };
        (0..group).map(pair).collect()
    }
}

/// Which terms of a sum go into each of the lanes that an instruction adds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Split {
    /// One each.
    Terms,
    /// Several that follow each other.
    Runs,
    /// They take turns.
    Turns,
}

/// Puts the columns together whose coefficients take a multiplication, and differ at most in their sign.
fn by_coefficient(columns: &[Column]) -> Vec<Vec<usize>> {
    let magnitudes = |at: usize| columns[at].iter().map(|term| term.map_or(0, |it| it.1.unsigned_abs()));
    let mut groups = Vec::<Vec<usize>>::new();
    for at in 0..columns.len() {
        let is_alike =
            |group: &&mut Vec<usize>| magnitudes(at).any(|by| by > 1) && magnitudes(at).eq(magnitudes(group[0]));
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.push(at),
            None => groups.push(vec![at]),
        }
    }
    groups
}
