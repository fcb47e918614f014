/* Damped Newton's method, for equations of the form x - formula(x) = 0. It takes the simulator's very steps. */

enum { SOLVED, SINGULAR, DIVERGED, NOT_FINITE };

typedef struct {
    Model *m;
    int n;
    int (*compute_residuals)(Model *), (*compute_slopes)(Model *);
    double *unknowns, *residuals, *slopes; /* what those two read and write */
    double *x, *first, *trial, *step, *next, *rough_step, *row_scales, *column_scales, *pivots;
    double *spans; /* of each column of `lu`: where its entries start and end above the diagonal, and below it */
    double *lu;
    int *has_factors; /* whether `lu` is left from an earlier point; null if that is never used again */
    int may_jump;     /* the equations have a fallback, which is yet to be tried */
} Newton;

static void copy_vector(double *to, const double *from, int n)
{
    for (int i = 0; i < n; i++) to[i] = from[i];
}

static int are_finite(const double *values, int n)
{
    for (int i = 0; i < n; i++) {
        if (!isfinite(values[i])) return 0;
    }
    return 1;
}

/* The power of two that brings `largest` to between 1 and 2. */
static double scale_for(double largest)
{
    int exponent;
    if (!isnormal(largest)) return 1.0;
    frexp(largest, &exponent);
    return ldexp(1.0, 1 - exponent);
}

/* Scales a row or a column, so that units cannot make the matrix look singular. */
static double scale_line(double *line, int n, int stride)
{
    double largest = 0.0, scale;
    for (int i = 0; i < n; i++) largest = fmax(largest, fabs(line[i * stride]));
    scale = scale_for(largest);
    for (int i = 0; i < n; i++) line[i * stride] *= scale;
    return scale;
}

/* Narrows the rows from `start` up to `end` to those between which a column of the factors is not 0. */
static void find_span(const Newton *s, int column, int start, int end, double *span)
{
    while (start < end && s->lu[start * s->n + column] == 0.0) start++;
    while (start < end && s->lu[(end - 1) * s->n + column] == 0.0) end--;
    span[0] = (double)start;
    span[1] = (double)end;
}

/* LU with partial pivoting. A pivot counts as 0 if it is what rounding has left of its terms. */
static int factorize(Newton *s)
{
    const int n = s->n;
    double *lu = s->lu;
    if (!are_finite(s->slopes, n * n)) return NOT_FINITE;
    copy_vector(lu, s->slopes, n * n);
    if (n == 1) return fabs(lu[0]) > 2.0 * NEWTON_EPSILON ? SOLVED : SINGULAR;
    for (int i = 0; i < n; i++) s->row_scales[i] = scale_line(lu + i * n, n, 1);
    for (int i = 0; i < n; i++) s->column_scales[i] = scale_line(lu + i, n, n);
    for (int i = 0; i < n; i++) {
        int pivot = i;
        double taken = 0.0, inverse;
        for (int row = i + 1; row < n; row++) {
            if (fabs(lu[row * n + i]) > fabs(lu[pivot * n + i])) pivot = row;
        }
        s->pivots[i] = (double)pivot;
        for (int k = 0; k < n; k++) {
            double other = lu[pivot * n + k];
            lu[pivot * n + k] = lu[i * n + k];
            lu[i * n + k] = other;
        }
        for (int k = 0; k < i; k++) taken += fabs(lu[i * n + k] * lu[k * n + i]);
        if (fabs(lu[i * n + i]) <= 4.0 * NEWTON_EPSILON * taken) return SINGULAR;
        inverse = 1.0 / lu[i * n + i];
        for (int row = i + 1; row < n; row++) {
            if (lu[row * n + i] == 0.0) continue;
            lu[row * n + i] *= inverse;
            for (int k = i + 1; k < n; k++) lu[row * n + k] -= lu[i * n + k] * lu[row * n + i];
        }
    }
    for (int i = 0; i < n; i++) {
        find_span(s, i, 0, i, s->spans + 4 * i);
        find_span(s, i, i + 1, n, s->spans + 4 * i + 2);
    }
    return SOLVED;
}

/* Takes from `out` its element `i` times a span of that column of the factors. */
static void eliminate(const Newton *s, double *out, int i, const double *span)
{
    const int end = (int)span[1];
    for (int row = (int)span[0]; row < end; row++) out[row] -= out[i] * s->lu[row * s->n + i];
}

/* Leaves in `out` the step that the present residuals call for. */
static void substitute(const Newton *s, double *out)
{
    const int n = s->n;
    if (n == 1) {
        out[0] = s->residuals[0] / s->lu[0];
        return;
    }
    for (int i = 0; i < n; i++) out[i] = s->residuals[i] * s->row_scales[i];
    for (int i = 0; i < n; i++) {
        double other = out[(int)s->pivots[i]];
        out[(int)s->pivots[i]] = out[i];
        out[i] = other;
    }
    for (int i = 0; i < n; i++) eliminate(s, out, i, s->spans + 4 * i + 2);
    for (int i = n - 1; i >= 0; i--) {
        out[i] /= s->lu[i * n + i];
        eliminate(s, out, i, s->spans + 4 * i);
    }
    for (int i = 0; i < n; i++) out[i] *= s->column_scales[i];
}

static int residuals_at(Newton *s, const double *x)
{
    copy_vector(s->unknowns, x, s->n);
    s->compute_residuals(s->m);
    return are_finite(s->residuals, s->n) ? SOLVED : NOT_FINITE;
}

/* Leaves in `next` the step that would follow after a share of the present one. */
static void try_direction(Newton *s, double share)
{
    for (int i = 0; i < s->n; i++) s->trial[i] = s->x[i] - share * s->step[i];
    residuals_at(s, s->trial);
    substitute(s, s->next);
}

/* The greatest element of a vector, as a share of its unknown. Each of those counts as at least `unit`. */
static double greatest_share(const Newton *s, const double *vector, double unit)
{
    double greatest = 0.0;
    for (int i = 0; i < s->n; i++) greatest = fmax(greatest, fabs(vector[i]) / fmax(fabs(s->x[i]), unit));
    return greatest;
}

/* Finds Newton's step with the factors of an earlier point, by iterative refinement. Each round takes
   one difference along the step, where new slopes would take one for each unknown. Returns whether it has. */
static int refine_direction(Newton *s)
{
    const double least_gain = 4.0;
    double unit = 0.0, error;
    substitute(s, s->rough_step);
    copy_vector(s->step, s->rough_step, s->n);
    for (int i = 0; i < s->n; i++) unit = fmax(unit, fmin(fabs(s->x[i]) + fabs(s->step[i]), 1.0));
    error = greatest_share(s, s->step, unit);
    while (error > 0.0) {
        const double size = greatest_share(s, s->step, unit), share = NEWTON_DIFFERENCE / size, before = error;
        try_direction(s, share);
        for (int i = 0; i < s->n; i++) {
            s->next[i] = s->rough_step[i] - (s->rough_step[i] - s->next[i]) / share;
            s->step[i] += s->next[i];
        }
        error = greatest_share(s, s->next, unit);
        if (!are_finite(s->step, s->n) || !(least_gain * error < before)) return 0;
        if (error <= NEWTON_ACCURACY * size) return 1;
    }
    return 0;
}

static int find_direction(Newton *s)
{
    int status;
    if (s->has_factors && *s->has_factors) {
        const int is_found = refine_direction(s);
        residuals_at(s, s->x);
        if (is_found) return SOLVED;
    }
    s->compute_slopes(s->m);
    status = factorize(s);
    if (s->has_factors) *s->has_factors = status == SOLVED;
    if (status == SOLVED) substitute(s, s->step);
    return status;
}

/* The length of a step, without the unknowns that have converged. */
static double length_of(const Newton *s, const double *step, double converged)
{
    double largest = 0.0, sum = 0.0, unit;
    for (int i = 0; i < s->n; i++) {
        if (fabs(s->step[i]) >= converged * fabs(s->x[i])) largest = fmax(largest, fabs(step[i]));
    }
    unit = scale_for(largest);
    for (int i = 0; i < s->n; i++) {
        if (fabs(s->step[i]) >= converged * fabs(s->x[i])) sum += (step[i] * unit) * (step[i] * unit);
    }
    return sqrt(sum) / unit;
}

/* Halves the step until the one after it would be shorter, and takes it. */
static int damp(Newton *s, int halvings, double converged)
{
    double before = length_of(s, s->step, converged), share = 1.0;
    for (int i = 0; i < halvings; i++, share /= 2.0) {
        try_direction(s, share);
        if (length_of(s, s->next, converged) < (1.0 - share / 4.0) * before) {
            copy_vector(s->x, s->trial, s->n);
            return 1;
        }
    }
    return 0;
}

/* If the equations are linear over a far longer way, only rounding can have kept the step from helping. */
static int is_at_rounding_level(Newton *s)
{
    static const double shares[] = {1e3, -1e3, 1e6, -1e6, 1e12, -1e12, 1e24, 1e48, 1e96, 1e192};
    for (int k = 0; k < 10; k++) {
        double off = 0.0, size = 0.0;
        try_direction(s, shares[k]);
        for (int i = 0; i < s->n; i++) {
            off += fabs(s->next[i] / (1.0 - shares[k]) - s->step[i]);
            size += fabs(s->step[i]);
        }
        if (off <= 0.1 * size) return 1;
    }
    return 0;
}

static int is_within(const Newton *s, const double *values, double tolerance, double least)
{
    for (int i = 0; i < s->n; i++) {
        if (!(fabs(values[i]) <= tolerance * fmax(fabs(s->x[i]), least))) return 0;
    }
    return 1;
}

static int iterate(Newton *s)
{
    static const double nudges[] = {1e-3, 1e-6, 1e-9, 1e-12, 1e-15, 1e-20};
    const double tolerance = NEWTON_TOLERANCE, rounding = NEWTON_ROUNDING;
    double largest = 0.0, milestone = (double)INFINITY, *x = s->x;
    int was_small = 0, nudged = 0, idle_iterations = 0;
    for (int k = 0; k < 200; k++) {
        int status, is_small, is_rounding, is_close;
        double least;
        for (int i = 0; i < s->n; i++) largest = fmax(largest, fabs(x[i]));
        if (is_within(s, s->residuals, 0.0, 0.0)) return SOLVED;
        /* At a jump with no root, the residuals stay as large as the jump. */
        if (s->may_jump) {
            double residual = 0.0;
            for (int i = 0; i < s->n; i++) {
                if (fabs(s->residuals[i]) > rounding * fabs(x[i])) residual = fmax(residual, fabs(s->residuals[i]));
            }
            if (residual <= milestone / 2.0) {
                milestone = residual;
                idle_iterations = 0;
            } else if (++idle_iterations == 10) {
                return DIVERGED;
            }
        }
        /* It may sit just where the slope is flat or endless, as at sqrt(0). */
        if ((status = find_direction(s)) != SOLVED) {
            if (nudged == 6) return status;
            for (int i = 0; i < s->n; i++) x[i] += nudges[nudged] * (1.0 + fabs(x[i]));
            nudged++;
            if (residuals_at(s, x) != SOLVED) return NOT_FINITE;
            continue;
        }
        least = is_within(s, s->residuals, rounding, 1.0);
        is_small = is_within(s, s->step, tolerance, least);
        is_rounding = is_within(s, s->step, rounding, least);
        is_close = is_within(s, s->step, rounding, 0.0);
        if (is_within(s, s->step, tolerance, 0.0) || (is_small && was_small && is_close)) {
            /* The last step must not cross 0, where many formulas end. */
            for (int i = 0; i < s->n; i++) x[i] = x[i] * (x[i] - s->step[i]) < 0.0 ? 0.0 : x[i] - s->step[i];
            return SOLVED;
        }
        was_small = is_small;
        if (damp(s, is_rounding ? 2 : 60, 0.0)) continue;
        if (!is_rounding) return DIVERGED;
        if (is_close) return SOLVED;
        if (damp(s, 1, rounding)) continue;
        if (is_at_rounding_level(s)) return SOLVED;
        if (!damp(s, 60, rounding)) return DIVERGED;
    }
    /* A multiple root at 0 is neared at a steady rate, and never reached. */
    for (int i = 0; i < s->n; i++) {
        if (!(fabs(s->step[i]) <= tolerance * fmin(largest, 1.0))) return DIVERGED;
    }
    return SOLVED;
}

static int attempt(Newton *s)
{
    int status;
    copy_vector(s->x, s->first, s->n);
    if (residuals_at(s, s->x) != SOLVED) return NOT_FINITE;
    if ((status = iterate(s)) == SOLVED) return SOLVED;
    /* Going round the loop a few times often leads away from a start that misleads Newton. */
    for (int rounds = 1; rounds <= 8; rounds += 7) {
        copy_vector(s->x, s->first, s->n);
        for (int k = 0; k < rounds; k++) {
            residuals_at(s, s->x);
            for (int i = 0; i < s->n; i++) s->x[i] -= s->residuals[i];
        }
        if (residuals_at(s, s->x) == SOLVED && iterate(s) == SOLVED) return SOLVED;
    }
    return status;
}

/* Starts from the unknowns, and leaves there the solution, or NaN. `fallback` switches to easier equations.
   `w` has room for n * (n + 13) numbers. */
static int solve_equations(Model *m, double *unknowns, int n, int (*residuals)(Model *), int (*slopes)(Model *),
                           int is_linear, double *fallback, double *w, int *has_factors)
{
    Newton s = {m, n, residuals, slopes, unknowns, unknowns + n, unknowns + 2 * n,
                w, w + n, w + 2 * n, w + 3 * n, w + 4 * n, w + 5 * n, w + 6 * n, w + 7 * n, w + 8 * n,
                w + 9 * n, w + 13 * n, has_factors, fallback != 0};
    int status;
    if (is_linear) {
        for (int i = 0; i < n; i++) s.x[i] = 0.0;
        if ((status = residuals_at(&s, s.x)) == SOLVED) status = find_direction(&s);
        for (int i = 0; i < n; i++) s.x[i] -= s.step[i];
    } else {
        copy_vector(s.first, unknowns, n);
        if (fallback) *fallback = 0.0;
        if ((status = attempt(&s)) != SOLVED && fallback) {
            *fallback = 1.0;
            s.may_jump = 0;
            status = attempt(&s);
        }
    }
    for (int i = 0; i < n; i++) unknowns[i] = status == SOLVED ? s.x[i] : (double)NAN;
    return status;
}
