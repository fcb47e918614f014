/* The peer for a fixed step: Euler's method or RK4, for LANES runs at once, with glibc's vector maths.
   benches/peer_c.py puts the model's macros before this text. */
#include <math.h>
#include <stdint.h>
#include <string.h>

/* GCC would join a sine and a cosine, and not vectorise that. */
#define cos(x) sin((x) + M_PI_2)
#define EACH for (int i = 0; i < STATES; i++) for (int l = 0; l < LANES; l++)
/* The most draws and lookups in one model. */
#define SITES 8

typedef double Block[STATES][LANES];
static double ring[DELAY][LANES];
static double given[FREE][LANES];
static int hints[SITES][LANES];
static uint64_t counter;

/* SplitMix64, and Box and Muller's transform. */
static inline double normal(uint64_t z) {
    z *= 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    z ^= z >> 31;
    return sqrt(-2 * log(((int)(z >> 33) + 0.5) * 0x1p-31)) * sin((int)z * M_PI * 0x1p-31);
}

/* The search starts where the last one ended. */
static inline double lookup(double x, const double *xs, const double *ys, int n, int *hint) {
    int at = *hint;
    x = fmin(fmax(x, xs[0]), xs[n - 1]);
    while (at < n - 2 && x >= xs[at + 1]) at++;
    while (x < xs[at]) at--;
    *hint = at;
    return ys[at] + (ys[at + 1] - ys[at]) * (x - xs[at]) / (xs[at + 1] - xs[at]);
}

static inline double exchange(double *cell, double next) {
    double old = *cell;
    *cell = next;
    return old;
}

CONSTANTS

static inline void rates(long row, double t_, Block x, Block d) {
    SHARED
#pragma omp simd
    for (int l = 0; l < LANES; l++) { PARAMS RATES }
    counter += SITES * LANES;
}

/* free is [FREE][runs], and out is [kept rows][STATES][runs]. */
void simulate(long runs, long every, const double *free, double *out) {
    for (long run = 0; run < runs; run += LANES) {
        Block x, y, a, b, c, d;
        memset(ring, 0, sizeof ring);
        for (int p = 0; p < FREE; p++) memcpy(given[p], free + p * runs + run, sizeof given[p]);
        for (int l = 0; l < LANES; l++) { PARAMS INITIAL }
        for (long row = 0; row < STEPS;) {
            for (long stop = row + every; row < stop; row++) {
                rates(row, row * H, x, a);
                if (EULER) {
                    EACH x[i][l] += H * a[i][l];
                    continue;
                }
                EACH y[i][l] = x[i][l] + H / 2 * a[i][l];
                rates(row, (row + 0.5) * H, y, b);
                EACH y[i][l] = x[i][l] + H / 2 * b[i][l];
                rates(row, (row + 0.5) * H, y, c);
                EACH y[i][l] = x[i][l] + H * c[i][l];
                rates(row, (row + 1) * H, y, d);
                EACH x[i][l] += H / 6 * (a[i][l] + 2 * (b[i][l] + c[i][l]) + d[i][l]);
            }
            EACH out[((row / every - 1) * STATES + i) * runs + run + l] = x[i][l];
        }
    }
}
