//! Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).

fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let first = u64::from(counter[0]) * 0xD251_1F53;
        let second = u64::from(counter[2]) * 0xCD9E_8D57;
        counter = [
            (second >> 32) as u32 ^ counter[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ counter[3] ^ key[1],
            first as u32,
        ];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    counter
}

/// A number in [0, 1) that depends on nothing but its arguments. It serves as a key in turn.
pub fn uniform(key: f64, counter: f64) -> f64 {
    let halves = |value: f64| [value.to_bits() as u32, (value.to_bits() >> 32) as u32];
    let [low, high] = halves(counter);
    let [first, second, ..] = philox([low, high, 0, 0], halves(key));
    let bits = (u64::from(first) << 32 | u64::from(second)) >> 11;
    bits as f64 / (1u64 << 53) as f64
}

#[cfg(test)]
mod tests {
    use super::philox;

    /// The known answers that come with the authors' Random123 library.
    #[test]
    fn matches_the_reference_vectors() {
        assert_eq!(philox([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        let ones = philox([u32::MAX; 4], [u32::MAX; 2]);
        assert_eq!(ones, [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
    }
}
