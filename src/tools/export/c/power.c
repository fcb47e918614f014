static double power(double a, double b)
{
    return b == 2.0 ? a * a : pow(a, b);
}
