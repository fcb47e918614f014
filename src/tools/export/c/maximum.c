/* Unlike fmax, this never hides a NaN. */
static double maximum(double a, double b)
{
    if (a == b) return signbit(a) ? b : a;
    return a > b ? a : b > a ? b : (double)NAN;
}
