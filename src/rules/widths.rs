//! Infers which terms of a rule share a width, and how the widths are ordered.
use serde::{Deserialize, Serialize};

use crate::term::{Format, MAX_WIDTH};

/// A limit on a rule's widths.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bound {
    /// The sum of the widths `less`, plus `gap`, is at most the sum of the widths `more`.
    AtMost { less: Vec<usize>, gap: i32, more: Vec<usize> },
    /// The width is a multiple of 16, as `bswap` needs.
    EvenBytes(usize),
    /// The width is that of a float.
    Float(usize),
}

impl Bound {
    pub fn holds(&self, widths: &[u32]) -> bool {
        let sum = |indices: &[usize]| indices.iter().map(|&index| widths[index] as i32).sum::<i32>();
        match self {
            Bound::AtMost { less, gap, more } => sum(less) + gap <= sum(more),
            Bound::EvenBytes(width) => widths[*width].is_multiple_of(16),
            Bound::Float(width) => Format::WIDTHS.contains(&widths[*width]),
        }
    }

    pub(super) fn widths_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Bound::AtMost { less, more, .. } => less.iter_mut().chain(more).collect(),
            Bound::EvenBytes(width) | Bound::Float(width) => vec![width],
        }
    }
}

/// A union-find of widths.
#[derive(Default)]
pub(super) struct Widths {
    parents: Vec<usize>,
    fixed: Vec<Option<u32>>,
}

impl Widths {
    pub fn fresh(&mut self, fixed: Option<u32>) -> usize {
        if let Some(same) = self.fixed.iter().position(|&other| fixed.is_some() && other == fixed) {
            return same;
        }
        self.parents.push(self.parents.len());
        self.fixed.push(fixed);
        self.parents.len() - 1
    }

    pub fn find(&self, mut width: usize) -> usize {
        while self.parents[width] != width {
            width = self.parents[width];
        }
        width
    }

    pub fn fixed(&self, width: usize) -> Option<u32> {
        self.fixed[self.find(width)]
    }

    /// Fails with the two numbers if both widths are fixed and differ.
    pub fn unify(&mut self, a: usize, b: usize) -> Result<(), (u32, u32)> {
        let (a, b) = (self.find(a), self.find(b));
        match (self.fixed[a], self.fixed[b]) {
            (Some(x), Some(y)) if x != y => return Err((x, y)),
            (Some(_), _) => self.parents[b] = a,
            _ => self.parents[a] = b,
        }
        Ok(())
    }
}

/// Whether the bounds below single widths leave room for any widths. The prover checks the others.
pub(super) fn can_fit(fixed: &[Option<u32>], bounds: &[Bound]) -> bool {
    let mut least: Vec<i32> = fixed.iter().map(|width| width.unwrap_or(1) as i32).collect();
    loop {
        let mut raised = false;
        for bound in bounds {
            let Bound::AtMost { less, gap, more } = bound else { continue };
            let &[more] = &more[..] else { continue };
            let needed = less.iter().map(|&index| least[index]).sum::<i32>() + gap;
            if needed > fixed[more].unwrap_or(MAX_WIDTH) as i32 {
                return false;
            }
            raised |= needed > least[more];
            least[more] = least[more].max(needed);
        }
        if !raised {
            return true;
        }
    }
}
