//! Drops what editors add unseen: byte-order marks, carriage returns, DOS's end-of-file mark.

use std::io::{self, BufRead, BufReader, Read};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const END_OF_FILE: u8 = 0x1a;
/// The number of bytes that are read at a time.
const BUFFER: usize = 64 << 10;

/// UTF-8 text with `\n` for every line end.
pub struct Plain<R> {
    text: BufReader<R>,
    has_begun: bool,
    is_after_return: bool,
    /// End-of-file marks that are held back until it is known whether text follows them.
    marks: usize,
}

impl<R: Read> Plain<R> {
    pub fn new(text: R) -> Self {
        Self {
            text: BufReader::with_capacity(BUFFER, text),
            has_begun: false,
            is_after_return: false,
            marks: 0,
        }
    }
}

impl<R: Read> Read for Plain<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !out.is_empty() {
            let ahead = self.text.fill_buf()?;
            let (read, written) = match *ahead {
                [] => break,
                _ if !self.has_begun && ahead.starts_with(BYTE_ORDER_MARK) => {
                    self.text.consume(BYTE_ORDER_MARK.len());
                    continue;
                }
                [END_OF_FILE, ..] => {
                    self.marks += 1;
                    (1, &[][..])
                }
                _ if self.marks > 0 => {
                    self.marks -= 1;
                    (0, &[END_OF_FILE][..])
                }
                [b'\n', ..] if self.is_after_return => (1, &[][..]),
                [b'\r', ..] => (1, &b"\n"[..]),
                _ => {
                    let ahead = &ahead[..ahead.len().min(out.len())];
                    let special = memchr::memchr2(b'\r', END_OF_FILE, ahead);
                    let len = special.unwrap_or(ahead.len());
                    (len, &ahead[..len])
                }
            };
            let len = written.len();
            out[..len].copy_from_slice(written);
            self.has_begun = true;
            self.is_after_return = ahead[..read].ends_with(b"\r");
            self.text.consume(read);
            if len > 0 {
                return Ok(len);
            }
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_stream_gives_what_replacing_in_the_whole_text_does(text in "[\u{feff}\u{1a}\r\naé]{0,12}") {
            let trimmed = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
            let mut plain = Plain::new(text.as_bytes());
            let mut byte = [0];
            let mut bytes = Vec::new();
            while plain.read(&mut byte).unwrap() > 0 {
                bytes.push(byte[0]);
            }
            prop_assert_eq!(bytes, trimmed.replace("\r\n", "\n").replace('\r', "\n").into_bytes());
        }
    }
}
