/* Unlike fmin, this never hides a NaN. */
static double minimum(double a, double b)
{
    if (a == b) return signbit(a) ? a : b;
    return a < b ? a : b < a ? b : (double)NAN;
}
