//! Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).

const ROUNDS: usize = 10;
const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
/// What each round adds to the key: the fractions of the golden ratio and of the root of 3.
const KEY_STEPS: [u64; 2] = [0x9E37_79B9, 0xBB67_AE85];
const WORD: u64 = u32::MAX as u64;

/// Each word is the low half of a `u64`, whose high half means nothing. So a vector of them needs
/// no shuffling between the products.
#[inline(always)]
fn philox(mut counter: [u64; 4], mut key: [u64; 2]) -> [u64; 4] {
    for _ in 0..ROUNDS {
        let first = (counter[0] & WORD) * MULTIPLIERS[0];
        let second = (counter[2] & WORD) * MULTIPLIERS[1];
        counter = [
            (second >> 32) ^ counter[1] ^ key[0],
            second,
            (first >> 32) ^ counter[3] ^ key[1],
            first,
        ];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    counter
}

/// A number in [0, 1) that depends on nothing but its arguments. It serves as a key in turn.
#[inline(always)]
pub fn uniform(key: f64, counter: f64) -> f64 {
    let key = key.to_bits();
    let counter = counter.to_bits();
    let [first, second, ..] = philox([counter, counter >> 32, 0, 0], [key, key >> 32]);
    let digits = (first << 32 | second & WORD) >> (u64::BITS - f64::MANTISSA_DIGITS);
    digits as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
}

#[cfg(test)]
mod tests {
    use super::philox;

    /// The known answers that come with the authors' Random123 library.
    #[test]
    fn matches_the_reference_vectors() {
        let of = |word: u64| philox([word; 4], [word; 2]).map(|word| word as u32);
        assert_eq!(of(0), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(of(u64::MAX), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
    }
}
