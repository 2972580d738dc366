// The gamma function. libclc's is exp(lgamma(x)), which is off by hundreds of ulp.

#define STIRLING_FROM 10

// Stirling's series. Gamma is the product of the result's two parts, which do not overflow.
HELPER double2 stirling(double x) {
  double square = 1 / (x * x), series = 1.0 / 156;
  series = fma(series, square, -691.0 / 360360);
  series = fma(series, square, 1.0 / 1188);
  series = fma(series, square, -1.0 / 1680);
  series = fma(series, square, 1.0 / 1260);
  series = fma(series, square, -1.0 / 360);
  series = fma(series, square, 1.0 / 12);
  double root = pow(x, x / 2 - 0.25), root_of_two_pi = 2.5066282746310005;
  return (double2)(root * exp(-x) * (root_of_two_pi * exp(series / x)), root);
}

UNARY(double, tgamma, double, x) {
  if (isnan(x) || (x < 0 && x == rint(x))) return NAN;

  double size = fmin(fabs(x), 200), divisor = 1, lost = 0;
  bool shifted = size < STIRLING_FROM;
  if (shifted) {
    int steps = STIRLING_FROM - (int)floor(x);
    for (int step = 1; step < steps; ++step) divisor *= x + step;
    size = x + steps;
    lost = x - (size - steps);
  }
  double2 parts = stirling(size);
  if (shifted) {
    double digamma = log(size) - 0.5 / size;  // to make up for the rounding of `size`
    return fma(parts.x, lost * digamma, parts.x) * parts.y / divisor / x;
  }
  return x > 0 ? parts.x * parts.y : M_PI / (sinpi(x) * size * parts.x) / parts.y;
}

UNARY(float, tgamma, float, x) { return (float)tgamma((double)x); }
