static unsigned long long bits_of(double value)
{
    unsigned long long bits = 0;
    for (unsigned i = 0; i < sizeof value; i++) {
        ((unsigned char *)&bits)[i] = ((const unsigned char *)&value)[i];
    }
    return bits;
}

/* A draw from [0, 1) that depends on nothing but its arguments: Philox4x32-10, of Salmon and others. */
static double uniform(double key, double counter)
{
    const unsigned long long low = 0xFFFFFFFFu;
    unsigned long long a = bits_of(counter) & low, b = bits_of(counter) >> 32, c = 0, d = 0;
    unsigned long long first_key = bits_of(key) & low, second_key = bits_of(key) >> 32;
    for (int i = 0; i < 10; i++) {
        unsigned long long first = a * 0xD2511F53u, second = c * 0xCD9E8D57u;
        a = (second >> 32) ^ b ^ first_key;
        b = second & low;
        c = (first >> 32) ^ d ^ second_key;
        d = first & low;
        first_key = (first_key + 0x9E3779B9u) & low;
        second_key = (second_key + 0xBB67AE85u) & low;
    }
    return (double)((a << 32 | b) >> 11) / 9007199254740992.0;
}
