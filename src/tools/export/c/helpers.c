static int fail(Model *m, int fault, double value)
{
    m->fault_value = value;
    return fault;
}

/* An index, kept within its array. */
static long cell(double index, long count)
{
    return index >= (double)count ? count - 1 : index >= 1.0 ? (long)index : 0;
}

/* Unlike fmax, this never hides a NaN. */
static double maximum(double a, double b)
{
    if (a == b) return signbit(a) ? b : a;
    return a > b ? a : b > a ? b : (double)NAN;
}

/* Unlike fmin, this never hides a NaN. */
static double minimum(double a, double b)
{
    if (a == b) return signbit(a) ? a : b;
    return a < b ? a : b < a ? b : (double)NAN;
}

/* The remainder takes the divisor's sign, and never equals the divisor. */
static double modulo(double a, double b)
{
    double rest = fmod(a, b);
    if (rest == 0.0) return 0.0;
    if ((rest < 0.0) == (b < 0.0)) return rest;
    return rest + b != b || isinf(b) ? rest + b : nextafter(b, 0.0);
}

/* A small whole power is a product: squares and factors, from the exponent's highest bit down. */
static double power(double a, double b)
{
    double product = 1.0;
    int factors;
    int bit;
    if (!(fabs(b) <= 16.0) || b != (double)(int)b) {
        return pow(a, b);
    }
    factors = (int)fabs(b);
    for (bit = 16; bit > 0; bit /= 2) {
        product *= product;
        if ((factors / bit) % 2 == 1) {
            product *= a;
        }
    }
    return b < 0.0 ? 1.0 / product : product;
}

static unsigned long long bits_of(double value)
{
    unsigned long long bits = 0;
    for (unsigned i = 0; i < sizeof value; i++) {
        ((unsigned char *)&bits)[i] = ((const unsigned char *)&value)[i];
    }
    return bits;
}

/* 53 bits that depend on nothing but the arguments: Philox4x32-10, of Salmon and others. */
static long long draw(unsigned long long key, unsigned long long counter)
{
    const unsigned long long low = 0xFFFFFFFFu;
    unsigned long long a = counter & low, b = counter >> 32, c = 0, d = 0;
    unsigned long long first_key = key & low, second_key = key >> 32;
    for (int i = 0; i < 10; i++) {
        unsigned long long first = a * 0xD2511F53u, second = c * 0xCD9E8D57u;
        a = (second >> 32) ^ b ^ first_key;
        b = second & low;
        c = (first >> 32) ^ d ^ second_key;
        d = first & low;
        first_key = (first_key + 0x9E3779B9u) & low;
        second_key = (second_key + 0xBB67AE85u) & low;
    }
    return (long long)((a << 32 | b) >> 11);
}

/* A draw from [0, 1). */
static double uniform(double key, double counter)
{
    return (double)draw(bits_of(key), bits_of(counter)) / 9007199254740992.0;
}

/* The leading bits of a draw, as a number in [0, 1). */
static float share_of(long long drawn)
{
    return (float)(long)(drawn >> 29) / 16777216.0;
}

/* The bits of the 64-bit float `whole * 2^exponent`, so that the draws are the simulator's. */
static unsigned long long key_of(long long whole, int exponent)
{
    const unsigned long long leading = 1ull << 52, sign = whole < 0 ? 1ull << 63 : 0;
    unsigned long long size = (unsigned long long)(whole < 0 ? -whole : whole);
    if (size == 0) return 0;
    for (; size < leading; size <<= 1) exponent--;
    return sign | (unsigned long long)(1075 + exponent) << 52 | (size & (leading - 1));
}

/* A whole number as a count, up to 2^53. A cast would call a routine that works in higher precision. */
static long long to_count(float whole)
{
    const float unit = 16777216.0, size = fabs(whole);
    long long count = 9007199254740992;
    if (size < 9007199254740992.0) {
        const long upper = (long)(size / unit);
        count = upper * 16777216LL + (long)(size - (float)upper * unit);
    }
    return whole < 0.0 ? -count : count;
}

/* The divisor is above 0, and the remainder is never below. */
static long long count_modulo(long long a, long long b)
{
    const long long rest = a % b;
    return rest < 0 ? rest + b : rest;
}

/* The divisor is above 0, and the quotient is rounded down. */
static long long count_quotient(long long a, long long b)
{
    return a >= 0 ? a / b : -((b - 1 - a) / b);
}

static long long count_minimum(long long a, long long b)
{
    return a < b ? a : b;
}

static long long count_maximum(long long a, long long b)
{
    return a > b ? a : b;
}

/* The exact sum of two floats, by Knuth's method. */
static Wide wide(float a, float b)
{
    Wide sum;
    float taken;
    sum.high = a + b;
    taken = sum.high - a;
    sum.low = isfinite(sum.high) ? (a - (sum.high - taken)) + (b - taken) : 0.0;
    return sum;
}

static Wide wide_of_count(long long count)
{
    return wide((float)(long)(count / 16777216) * 16777216.0, (float)(long)(count % 16777216));
}

static Wide wide_negative(Wide x)
{
    x.high = -x.high;
    x.low = -x.low;
    return x;
}

static Wide wide_size(Wide x)
{
    return x.high < 0.0 ? wide_negative(x) : x;
}

static Wide wide_sum(Wide a, Wide b)
{
    const Wide highs = wide(a.high, b.high), lows = wide(a.low, b.low), most = wide(highs.high, highs.low + lows.high);
    return wide(most.high, most.low + lows.low);
}

static Wide wide_difference(Wide a, Wide b)
{
    return wide_sum(a, wide_negative(b));
}

/* By Dekker's method, which splits each factor into halves whose products are exact. */
static Wide wide_product(Wide a, Wide b)
{
    const float product = a.high * b.high, a_spread = 4097.0 * a.high, b_spread = 4097.0 * b.high;
    const float a_head = a_spread - (a_spread - a.high), a_tail = a.high - a_head;
    const float b_head = b_spread - (b_spread - b.high), b_tail = b.high - b_head;
    const float error = ((a_head * b_head - product) + a_head * b_tail + a_tail * b_head) + a_tail * b_tail;
    const float rest = error + (a.high * b.low + a.low * b.high);
    return wide(product, isfinite(rest) ? rest : 0.0);
}

static Wide wide_ratio(Wide a, Wide b)
{
    const float first = a.high / b.high;
    const float second = wide_difference(a, wide_product(b, wide(first, 0.0))).high / b.high;
    return wide(first, isfinite(second) ? second : 0.0);
}

/* `a - b`, or 0 if only rounding keeps them apart. */
static float wide_gap(Wide a, Wide b)
{
    const float gap = a.high == b.high ? a.low - b.low : wide_difference(a, b).high;
    return fabs(gap) < 2.8421709e-14 * fabs(a.high) ? 0.0 : gap;
}

static Wide wide_minimum(Wide a, Wide b)
{
    return wide_gap(a, b) < 0.0 || isnan(a.high) ? a : b;
}

static Wide wide_maximum(Wide a, Wide b)
{
    return wide_gap(a, b) > 0.0 || isnan(a.high) ? a : b;
}

/* What only rounding keeps below a whole number has reached it. */
static Wide wide_floor(Wide x)
{
    const float high = floor(x.high);
    const Wide below = wide(high, high == x.high ? floor(x.low) : 0.0), above = wide_sum(below, wide(1.0, 0.0));
    return wide_gap(x, above) == 0.0 && wide_gap(x, below) != 0.0 ? above : below;
}

static Wide wide_ceiling(Wide x)
{
    return wide_negative(wide_floor(wide_negative(x)));
}

static Wide wide_rounded(Wide x)
{
    const Wide size = wide_floor(wide_sum(wide_size(x), wide(0.5, 0.0)));
    return x.high < 0.0 ? wide_negative(size) : size;
}

/* The remainder takes the divisor's sign. */
static Wide wide_modulo(Wide a, Wide b)
{
    const Wide rest = isinf(b.high) ? a : wide_difference(a, wide_product(b, wide_floor(wide_ratio(a, b))));
    return rest.high * b.high < 0.0 ? wide(0.0, 0.0) : rest;
}

/* An angle without its whole turns. */
static float within_a_turn(Wide angle)
{
    const Wide turn = wide(6.2831855, -1.7484555e-7);
    return wide_difference(angle, wide_product(turn, wide_rounded(wide_ratio(angle, turn)))).high;
}
