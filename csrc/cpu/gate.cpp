// Squeeze and excitation. A vector holds channels, and threads share bands of the cells, then the two small layers.
#include <vector>

#include "cpu/simd.h"

namespace yolo9000 {

template <>
void gate_channels(ThisCpu cpu, Floats<3> map, Floats<2> reduce, Floats<1> reduce_bias, Floats<2> expand,
                   Floats<1> expand_bias, Results<3> gated) {
  constexpr int64_t kBands = 4, kBlock = 8;  // fixed, so that the sums do not depend on the number of threads
  const int64_t cells = map.size[1], vectors = map.size[2] / kLanes, units = reduce.size[0];
  std::vector<Vector> sums(kBands * vectors), factors(vectors);
  std::vector<float> hidden(units);

  for (int64_t image = 0; image < map.size[0]; ++image) {
    const auto by_band = [&](auto body) {
      parallel_for(cpu, kBands, true, [&](int64_t band) {
        in_own_precision(
            map, gated, [&](Floats<3> from, Results<3> to) __attribute__((always_inline)) {
              for (int64_t cell = cells * band / kBands; cell < cells * (band + 1) / kBands; ++cell) {
                const int64_t first = (image * cells + cell) * vectors * kLanes;
                for (int64_t v = 0; v < vectors; ++v) body(band, v, load_adjacent(from, first + v * kLanes), to, first);
              }
            });
      });
    };

    sums.assign(sums.size(), Vector{});
    by_band([&](int64_t band, int64_t v, Vector x, const Results<3>&, int64_t) { sums[band * vectors + v] += x; });
    for (int64_t v = vectors; v < kBands * vectors; ++v) sums[v % vectors] += sums[v];

    parallel_for(cpu, units, true, [&](int64_t unit) {
      Vector dot{};
      for (int64_t v = 0; v < vectors; ++v) dot += sums[v] * load_adjacent(reduce, (unit * vectors + v) * kLanes);
      const float x = sum_of(dot) / cells + reduce_bias(unit);
      hidden[unit] = x * sigmoid(x);
    });
    parallel_for(cpu, ceil_div(vectors, kBlock), true, [&](int64_t block) {
      const int64_t begin = block * kBlock, end = smaller(begin + kBlock, vectors);
      for (int64_t v = begin; v < end; ++v) factors[v] = load_adjacent(expand_bias, v * kLanes);
      for (int64_t unit = 0; unit < units; ++unit) {
        for (int64_t v = begin; v < end; ++v) {
          factors[v] += hidden[unit] * load_adjacent(expand, (unit * vectors + v) * kLanes);
        }
      }
      for (int64_t v = begin; v < end; ++v) factors[v] = sigmoid(factors[v]);
    });
    by_band([&](int64_t, int64_t v, Vector x, const Results<3>& to, int64_t first) {
      store_adjacent(to, first + v * kLanes, x * factors[v]);
    });
  }
}

}  // namespace yolo9000
