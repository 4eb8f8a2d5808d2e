// The softmax's mass in spans of its rows. Threads share the boxes, and each keeps one box's running sum in its cache.
#include <vector>

#include "cpu/simd.h"

namespace yolo9000 {

template <>
void softmax_mass(ThisCpu cpu, Floats<2> logits, Indices<1> order, Indices<2> spans, Array<float, 2> mass) {
  const int64_t count = logits.size[1], whole = count / kLanes * kLanes;
  parallel_for(cpu, logits.size[0], count > 1000, [=](int64_t box) {
    std::vector<float> p(whole + kLanes);
    std::vector<double> sums(count + 1);
    const auto logit = [&](int64_t row) {
      const Vector v = load(logits, logits.offset(box, row), count - row);
      return row < whole ? v : lane_numbers(Lanes{}) < float(count - row) ? v : splat<Vector>(-INFINITY);
    };
    Vector tops = splat<Vector>(-FLT_MAX);
    for (int64_t row = 0; row < count; row += kLanes) tops = larger(tops, logit(row));
    const float top = reduce(tops, [](Vector a, Vector b) { return larger(a, b); });
    for (int64_t row = 0; row < count; row += kLanes) {
      const Vector v = exp(logit(row) - top);
      memcpy(&p[row], &v, sizeof v);
    }
    double sum = 0;
    for (int64_t k = 0; k < count; ++k) sums[k + 1] = sum += p[clamp<int64_t>(order(k), 0, count - 1)];
    const double scale = 1 / sum;
    for (int64_t k = 0; k < spans.size[1]; ++k) {
      const Range span = bounded(spans(0, k), spans(1, k), count);
      mass(box, k) = (sums[span.end] - sums[span.begin]) * scale;
    }
  });
}

}  // namespace yolo9000
