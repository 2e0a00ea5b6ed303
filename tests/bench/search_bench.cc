// Lets a script drive the coordinator's TPE over the unit cube. In a loop, prints the seconds that a
// suggestion took and the suggested point, then reads that point's score. Ends at the end of input.
// Usage: search_bench DIMENSIONS SEED

#include <deque>
#include <iostream>

#include "absl/log/check.h"
#include "common/base/stopwatch.h"
#include "server/search/tpe.h"

int main(int argc, char** argv) {
  CHECK_EQ(argc, 3);
  const discern::SearchSpace space(std::stoul(argv[1]));
  std::deque<std::vector<double>> points;
  std::vector<discern::Observation> observed;
  std::cout.precision(17);
  for (double score = 0;; observed.push_back({points.back(), score})) {
    const discern::Stopwatch clock;
    points.push_back(SuggestPoint(space, observed, std::stoul(argv[2])).value_or(std::vector<double>()));
    std::cout << clock.GetElapsedSeconds();
    for (const double coordinate : points.back()) std::cout << " " << coordinate;
    std::cout << "\n" << std::flush;
    if (!(std::cin >> score)) return 0;
  }
}
