//! Moves the taking apart and the interleaving of lanes through arithmetic.

use smallvec::SmallVec;

use super::graph::{Graph, Kind, NodeId, Term};

/// Neighbours are looked for in runs of up to this many lanes: the channels of a pixel.
const MAX_RUN: u32 = 4;

/// The even runs of lanes of a node, or its odd ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Half {
    pub of: NodeId,
    pub parity: u32,
    /// How many lanes a run has.
    pub run: u32,
}

/// The distance between neighbours, if it is always the same.
pub fn stride(lanes: &[u32]) -> Option<u32> {
    let step = lanes.get(1)?.checked_sub(lanes[0])?;
    lanes.windows(2).all(|pair| pair[1] == pair[0] + step).then_some(step)
}

/// Every other run of `2 * count` lanes.
pub fn every_other(count: u32, parity: u32, run: u32) -> Vec<u32> {
    (0..count).map(|lane| (2 * (lane / run) + parity) * run + lane % run).collect()
}

/// The lanes of two vectors of `count` lanes in turn, `run` at a time.
pub fn interleaving(count: u32, run: u32) -> Vec<u32> {
    (0..2 * count).map(|lane| lane / (2 * run) * run + lane % run + lane / run % 2 * count).collect()
}

impl Graph<'_> {
    /// The node, with its number of lanes settled so that some can be picked.
    pub fn sized(&mut self, id: NodeId, lanes: u32) -> NodeId {
        if self[id].lanes == 0 { self.node(Kind::Sized(lanes), &[id]) } else { id }
    }

    pub fn pick(&mut self, from: NodeId, lanes: &[u32]) -> NodeId {
        let is_whole = lanes.iter().copied().eq(0..self[from].lanes);
        if is_whole || self[from].is_scalar { from } else { self.node(Kind::Pick(lanes.into()), &[from]) }
    }

    /// The node as some lanes of another.
    fn as_pick(&self, id: NodeId) -> (NodeId, Vec<u32>) {
        match (&self[id].kind, &self[id].args[..]) {
            (Kind::Pick(lanes), &[from]) => (from, lanes.to_vec()),
            _ => (id, (0..self[id].lanes).collect()),
        }
    }

    pub fn zip(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let ((from, evens), (other, odds)) = (self.as_pick(a), self.as_pick(b));
        if a == b && self[a].is_scalar {
            a
        } else if from == other && !evens.is_empty() && self[a].kind.is_data() && self[b].kind.is_data() {
            self.pick(from, &evens.into_iter().zip(odds).flat_map(<[u32; 2]>::from).collect::<Vec<_>>())
        } else {
            self.node(Kind::Zip, &[a, b])
        }
    }

    /// The four nodes that a zip of zips interleaves.
    pub fn channels(&self, zip: NodeId) -> Option<[NodeId; 4]> {
        let pair = |id: NodeId| match self[id].kind {
            Kind::Zip => Some([self[id].args[0], self[id].args[1]]),
            _ => self[id].is_scalar.then_some([id; 2]),
        };
        let ([first, third], [second, fourth]) = (pair(self[zip].args[0])?, pair(self[zip].args[1])?);
        (!self[zip].args.iter().all(|&half| self[half].is_scalar)).then_some([first, second, third, fourth])
    }

    /// A zip of two nodes that do the same, as one operation on zipped operands.
    pub fn merged(&mut self, zip: NodeId) -> Option<NodeId> {
        let [a, b] = [0, 1]
            .map(|at| self[zip].args[at])
            .map(|id| if self[id].kind == Kind::Zip { self.merged(id) } else { Some(id) });
        let [a, b] = [self[a?].clone(), self[b?].clone()];
        (a.kind == b.kind && !a.kind.is_data() && !a.args.is_empty() && !self[zip].is_invariant).then_some(())?;
        let args: SmallVec<[NodeId; 4]> = a.args.iter().zip(&b.args).map(|(&a, &b)| self.zip_operands(a, b)).collect();
        let merged = self.node(a.kind, &args);
        Some(self.standing_for(merged, zip))
    }

    /// The node as half of the lanes of one that does the same to twice as much data.
    pub fn as_half(&mut self, id: NodeId) -> Option<Half> {
        if let Some(&known) = self.halves.get(&id) {
            return known;
        }
        let half = self.find_half(id);
        *self.halves.entry(id).or_insert(half)
    }

    fn find_half(&mut self, id: NodeId) -> Option<Half> {
        let node = self[id].clone();
        if let (Kind::Pick(lanes), &[from]) = (&node.kind, &node.args[..]) {
            return (0..=MAX_RUN.ilog2()).find_map(|power| self.half_of_pick(from, lanes, 1 << power));
        } else if node.kind.is_data() || node.kind == Kind::Zip {
            return None;
        }
        let (mut args, mut first) = (node.args, None);
        for arg in &mut args {
            if !self[*arg].is_scalar {
                let half = self.as_half(*arg)?;
                (*first.get_or_insert((half.parity, half.run)) == (half.parity, half.run)).then_some(())?;
                *arg = half.of;
            }
        }
        first.map(|(parity, run)| Half { parity, run, of: self.node(node.kind, &args) })
    }

    /// The picked lanes must repeat with a period, and lie in one half of each period. So lanes 2, 6, 10, … are the odd
    /// half of 0, 2, 4, …; and in runs of two, lanes 0, 2, 8, 10, … are its even half.
    fn half_of_pick(&mut self, from: NodeId, lanes: &[u32], run: u32) -> Option<Half> {
        let runs = Some(lanes.len() as u32).filter(|&count| count > run && count % run == 0)? / run;
        let half = Some(self[from].lanes).filter(|count| count % (2 * runs) == 0)? / (2 * runs);
        let (first, parity) = (&lanes[..run as usize], lanes[0] / half);
        let repeats = lanes.iter().zip(&lanes[first.len()..]).all(|(a, b)| a + 2 * half == *b);
        (repeats && first.iter().all(|lane| lane / half == parity)).then_some(())?;
        let denser: Vec<u32> =
            (0..2 * runs).flat_map(|index| first.iter().map(move |lane| index * half + lane % half)).collect();
        Some(Half { of: self.pick(from, &denser), parity, run })
    }

    /// A sum that adds several pairs of neighbouring lanes, as one that adds the vectors first and the neighbours last.
    pub fn with_neighbours_last(&mut self, sum: NodeId) -> Option<NodeId> {
        let terms = self.terms(sum);
        let halves: Vec<_> = terms.iter().map(|&(id, coefficient)| Some((self.as_half(id)?, coefficient))).collect();
        let (mut whole, mut rest, mut run) = (Vec::<Term>::new(), Vec::new(), None);
        for (&term, &half) in terms.iter().zip(&halves) {
            let has_partner =
                |&(half, by): &(Half, i128)| halves.contains(&Some((Half { parity: 1 - half.parity, ..half }, by)));
            match half.filter(has_partner).filter(|(half, _)| *run.get_or_insert(half.run) == half.run) {
                Some((half, by)) => whole.extend((half.parity == 0).then_some((half.of, by))),
                None => rest.push(term),
            }
        }
        let run = run.filter(|_| whole.len() + rest.len() > 1)?;
        let whole = self.sum(&whole);
        let neighbours = [0, 1].map(|parity| (self.pick(whole, &every_other(self[sum].lanes, parity, run)), 1));
        rest.push((self.sum(&neighbours), 1));
        let regrouped = self.sum(&rest);
        Some(self.standing_for(regrouped, sum))
    }
}

impl Kind {
    /// Whether it only gives lanes that are there already.
    fn is_data(&self) -> bool {
        matches!(self, Kind::Input(_) | Kind::Pick(_) | Kind::Sized(_) | Kind::Constants(_))
    }
}
