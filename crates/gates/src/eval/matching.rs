//! Pairing the calls that a case expects with those that were made.

use super::case::Order;

/// For each expected call, the call that meets it, if any. `fits[expected][made]` says which could.
/// As many as possible are met: a loose expectation never takes the only call that a strict one fits.
pub fn pair(fits: &[Vec<bool>], order: Order) -> Vec<Option<usize>> {
    let mut pairs = vec![None; fits.len()];
    match order {
        Order::Any => {
            let made = fits.first().map_or(0, Vec::len);
            for expected in 0..fits.len() {
                seat(expected, fits, &mut pairs, &mut vec![false; made]);
            }
        }
        // For a subsequence, the earliest call that fits leaves the most for the rest.
        Order::InOrder => {
            let mut next = 0;
            for (pair, fits) in pairs.iter_mut().zip(fits) {
                *pair = (next..fits.len()).find(|made| fits[*made]);
                next = pair.map_or(next, |made| made + 1);
            }
        }
        Order::Exact => {
            for (place, (pair, fits)) in pairs.iter_mut().zip(fits).enumerate() {
                *pair = (fits.get(place) == Some(&true)).then_some(place);
            }
        }
    }
    pairs
}

/// Finds a call for this expectation, moving others to other calls if it must.
fn seat(
    expected: usize,
    fits: &[Vec<bool>],
    pairs: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    for made in (0..tried.len()).filter(|made| fits[expected][*made]) {
        if std::mem::replace(&mut tried[made], true) {
            continue;
        }
        let holder = pairs.iter().position(|pair| *pair == Some(made));
        if holder.is_none_or(|holder| seat(holder, fits, pairs, tried)) {
            pairs[expected] = Some(made);
            return true;
        }
    }
    false
}
