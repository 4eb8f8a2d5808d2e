// Tree descent. A vector holds siblings, or the terms of a dot product, and threads share the rows.
#include "common/descent.h"

#include <vector>

#include "cpu/simd.h"

namespace yolo9000 {
namespace {

// `logits(first, count)` gives a vector whose leading lanes are the logits of that many nodes.
template <class Logits>
Best best_of(Range siblings, Logits logits) {
  Best best = Best::none();
  for (int64_t first = siblings.begin; first < siblings.end; first += kLanes) {
    const int64_t count = smaller(siblings.end - first, kLanes);
    const Vector values = lane_numbers(Lanes{}) < float(count) ? logits(first, count) : splat<Vector>(-INFINITY);
    Best part = Best::none();
    for (int64_t lane = 0; lane < count; ++lane) {
      const Best rival{first + lane, values[lane], 0};
      if (rival.beats(part)) part = rival;
    }
    part.total = sum_of(exp(values - part.top()));
    best = merge(best, part);
  }
  return best;
}

// The product of the row of `weight` that starts at `offset` with `features`, which is padded with zeros.
float dot(const Floats<3>& weight, int64_t offset, const Vector* features) {
  constexpr int kChains = 4;  // independent sums, to hide the latency of adding
  const int64_t size = weight.size[2], step = weight.stride[2];
  Vector sums[kChains] = {};
  int64_t i = 0;
  for (; step == 1 && i + kChains * kLanes <= size; i += kChains * kLanes) {
    for (int k = 0; k < kChains; ++k) sums[k] += load_adjacent(weight, offset + i + k * kLanes) * *features++;
  }
  Vector sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; i < size; i += kLanes) sum += load(weight, offset + i * step, size - i) * *features++;
  return sum_of(sum);
}

}  // namespace

template <>
void tree_descend(ThisCpu cpu, Floats<2> logits, Indices<2> children, int64_t depth, float hier,
                  Array<int64_t, 2> nodes, Array<float, 2> p) {
  const Descent descent{children, depth, hier, nodes, p};
  parallel_for(cpu, logits.size[0], logits.size[0] > 32, [&](int64_t row) {
    const auto read = [&](int64_t first, int64_t count) { return load(logits, logits.offset(row, first), count); };
    descent.walk(row, true, [&](Range siblings) { return best_of(siblings, read); });
  });
}

template <>
void tree_descend_linear(ThisCpu cpu, Floats<2> features, Floats<3> weight, Floats<2> bias, Indices<1> slots,
                         Indices<2> children, int64_t depth, float hier, Array<int64_t, 2> nodes, Array<float, 2> p) {
  const Descent descent{children, depth, hier, nodes, p};
  const int64_t rows = features.size[0], size = features.size[1];
  parallel_for(cpu, rows, rows * size > 2048, [&](int64_t row) {
    const int64_t slot = slots(row);
    if (slot < 0 || slot >= weight.size[0]) return descent.pad(row, 0);

    std::vector<Vector> own(ceil_div(size, kLanes));
    for (int64_t i = 0; i < size; i += kLanes) own[i / kLanes] = load(features, features.offset(row, i), size - i);
    const auto compute = [&](int64_t first, int64_t count) {
      Vector logits{};
      for (int64_t i = 0; i < count; ++i) logits[i] = dot(weight, weight.offset(slot, first + i, 0), own.data());
      return logits + load(bias, bias.offset(slot, first), count);
    };
    descent.walk(row, true, [&](Range siblings) { return best_of(siblings, compute); });
  });
}

}  // namespace yolo9000
