//! The proof behind a finding: a bounded excerpt of what was exchanged.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::rule::keywords;
use crate::text::ELLIPSIS;

const WHOLE_UP_TO: usize = 1200;
const CONTEXT: usize = 300;
const MAX_MARK_LENGTH: usize = 600;

keywords! {
    Origin {
        /// Bytes that we sent.
        Sent = "sent",
        /// Bytes that the server sent, on stdout or over HTTP.
        Received = "received",
        Stderr = "stderr",
        /// Something that we saw happen, in our own words: an exit, a timeout.
        Observed = "observed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub origin: Origin,
    /// Milliseconds since the run began.
    pub at_ms: Option<f64>,
    /// The bytes as text, with `…` where they were cut. It may hold newlines and control codes.
    pub text: String,
    /// The offending part, as the start and end of a range of UTF-8 bytes in `text`.
    pub mark: Option<[usize; 2]>,
}

impl Evidence {
    /// Keeps all of a short message, and the surroundings of `mark` in a long one.
    pub fn excerpt(origin: Origin, bytes: &[u8], mark: Option<Range<usize>>) -> Self {
        let mark = mark.filter(|mark| mark.start <= mark.end && mark.end <= bytes.len());
        let boundary = |at: usize| char_start(bytes, at.min(bytes.len()));
        let (start, end) = mark.as_ref().map_or((0, 0), |mark| (mark.start, mark.end));
        let (start, end) = (boundary(start), boundary(end.min(start + MAX_MARK_LENGTH)));
        let window = match &mark {
            _ if bytes.len() <= WHOLE_UP_TO => 0..bytes.len(),
            Some(_) => boundary(start.saturating_sub(CONTEXT))..boundary(end + CONTEXT),
            None => 0..boundary(WHOLE_UP_TO),
        };

        let mut text = String::new();
        if window.start > 0 {
            text.push(ELLIPSIS);
        }
        text += &String::from_utf8_lossy(&bytes[window.start..start]);
        let mark_start = text.len();
        text += &String::from_utf8_lossy(&bytes[start..end]);
        let mark_end = text.len();
        text += &String::from_utf8_lossy(&bytes[end..window.end]);
        if window.end < bytes.len() {
            text.push(ELLIPSIS);
        }
        Self { origin, at_ms: None, text, mark: mark.map(|_| [mark_start, mark_end]) }
    }

    pub fn observed(text: impl AsRef<str>) -> Self {
        Self::excerpt(Origin::Observed, text.as_ref().as_bytes(), None)
    }

    pub fn at(mut self, since_start: Duration) -> Self {
        self.at_ms = Some(since_start.as_micros() as f64 / 1000.0);
        self
    }

    /// The text before, inside and after the mark. A mark that does not fit the text is ignored.
    pub fn parts(&self) -> (&str, &str, &str) {
        let split = |[start, end]: [usize; 2]| {
            Some((self.text.get(..start)?, self.text.get(start..end)?, self.text.get(end..)?))
        };
        self.mark.and_then(split).unwrap_or((&self.text, "", ""))
    }
}

/// Steps back over at most one character's continuation bytes, so that invalid UTF-8 cannot stall it.
fn char_start(bytes: &[u8], at: usize) -> usize {
    let starts = |at: &usize| bytes.get(*at).is_none_or(|byte| byte & 0xC0 != 0x80);
    (at.saturating_sub(3)..=at).rev().find(starts).unwrap_or(at)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_long_message_keeps_the_surroundings_of_its_mark() {
        let bytes = format!("{}BAD{}", "é".repeat(5000), "z".repeat(5000));
        let evidence = Evidence::excerpt(Origin::Received, bytes.as_bytes(), Some(10_000..10_003));
        let (before, marked, after) = evidence.parts();
        assert_eq!(marked, "BAD");
        assert_eq!(before, format!("…{}", "é".repeat(150)));
        assert_eq!(after, format!("{}…", "z".repeat(300)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_bytes_give_a_bounded_excerpt_with_a_valid_mark(
            bytes in prop::collection::vec(any::<u8>(), 0..3000),
            start in 0..3000usize,
            length in 0..3000usize,
        ) {
            let evidence = Evidence::excerpt(Origin::Received, &bytes, Some(start..start + length));
            prop_assert!(evidence.text.chars().count() <= WHOLE_UP_TO + 12);
            if let Some([start, end]) = evidence.mark {
                prop_assert!(evidence.text.get(start..end).is_some());
            }
        }
    }
}
