#include <boost/numeric/odeint.hpp>
#include <array>
#include <cstdio>
#include <string>
using namespace boost::numeric::odeint;
using State = std::array<double, 2>;

void pendulum(const State &y, State &dy, double t) { dy = {y[1], -2 * sin(y[0]) + cos(2 * t)}; }
void print(const State &y, double t) { printf("%.17g %.17g %.17g\n", t, y[0], y[1]); }

int main(int, char **argv) {
  std::string name = argv[1];
  double given = atof(argv[2]);
  State y = {1.5, 0};
  auto fixed = [&](auto stepper) {
    integrate_n_steps(stepper, pendulum, y, 0.0, 3 / given, size_t(given), print);
  };
  if (name == "rk4") fixed(runge_kutta4<State>());
  if (name == "ab3") fixed(adams_bashforth<3, State>());
  if (name == "ab5") fixed(adams_bashforth<5, State>());
  if (name == "abm4") fixed(adams_bashforth_moulton<4, State>());
  if (name == "cash-karp") fixed(runge_kutta_cash_karp54<State>());
  if (name == "dopri5") {
    auto stepper = make_controlled(given, given, runge_kutta_dopri5<State>());
    integrate_adaptive(stepper, pendulum, y, 0.0, 3.0, 0.01, print);
  }
  if (name == "dense") {
    auto stepper = make_dense_output(given, given, runge_kutta_dopri5<State>());
    integrate_n_steps(stepper, pendulum, y, 0.0, 0.125, 24, print);
  }
  if (name == "bulirsch-stoer")
    integrate_adaptive(bulirsch_stoer<State>(given, given), pendulum, y, 0.0, 3.0, 0.01, print);
}
