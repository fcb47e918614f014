/* The remainder takes the divisor's sign, and never equals the divisor. */
static double modulo(double a, double b)
{
    double rest = fmod(a, b);
    if (rest == 0.0) return 0.0;
    if ((rest < 0.0) == (b < 0.0)) return rest;
    return rest + b != b || isinf(b) ? rest + b : nextafter(b, 0.0);
}
