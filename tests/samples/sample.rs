//! Stock keeping for a mill.
#![allow(dead_code)]

use std::fmt;
mod scale;

const LIMIT: u32 = 40;

/// A store for one grain.
#[derive(Debug)]
pub struct Silo<T> {
    grain: T,
}

pub trait Store {
    fn take(&mut self, amount: u32) -> u32;
}

impl<T> Store for Silo<T> {
    /// Takes from the bottom.
    #[inline]
    fn take(&mut self, amount: u32) -> u32 {
        amount
    }
}

macro_rules! bags {
    ($n:expr) => {
        $n * 25
    };
}

#[cfg(test)]
mod tests {
    #[test]
    fn weighs() {
        assert_eq!(bags!(2), 50);
    }
}
