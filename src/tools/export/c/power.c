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
