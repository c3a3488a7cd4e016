#include <gsl/gsl_odeiv2.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int pendulum(double t, const double y[], double dy[], void *unused) {
  dy[0] = y[1], dy[1] = -2 * sin(y[0]) + cos(2 * t);
  return 0;
}

static int jacobian(double t, const double y[], double *dfdy, double dfdt[], void *unused) {
  dfdy[0] = dfdy[3] = dfdt[0] = 0, dfdy[1] = 1;
  dfdy[2] = -2 * cos(y[0]), dfdt[1] = -2 * sin(2 * t);
  return 0;
}

/* METHOD RTOL ATOL, or METHOD STEPS for the last state only. */
int main(int argc, char **argv) {
  const gsl_odeiv2_step_type *types[] = {
      gsl_odeiv2_step_rk2,   gsl_odeiv2_step_rk4,    gsl_odeiv2_step_rkf45,   gsl_odeiv2_step_rkck,
      gsl_odeiv2_step_rk8pd, gsl_odeiv2_step_rk4imp, gsl_odeiv2_step_msadams, gsl_odeiv2_step_msbdf};
  int i = 0, fixed = argc == 3;
  while (strcmp(types[i]->name, argv[1])) i++;
  gsl_odeiv2_system system = {pendulum, jacobian, 2, NULL};
  double t = 0, h = 1e-3, y[] = {1.5, 0};
  gsl_odeiv2_driver *driver = gsl_odeiv2_driver_alloc_y_new(
      &system, types[i], h, fixed ? 1 : atof(argv[3]), fixed ? 1 : atof(argv[2]));
  if (fixed) gsl_odeiv2_driver_apply_fixed_step(driver, &t, 3 / atof(argv[2]), atol(argv[2]), y);
  printf("%.17g %.17g %.17g\n", y[0], y[1], t);
  while (!fixed && t < 3) {
    if (gsl_odeiv2_evolve_apply(driver->e, driver->c, driver->s, &system, &t, 3, &h, y)) return 1;
    printf("%.17g %.17g %.17g\n", y[0], y[1], t);
  }
}
