/* An index, kept within its array. */
static long cell(double index, long count)
{
    return index >= (double)count ? count - 1 : index >= 1.0 ? (long)index : 0;
}
