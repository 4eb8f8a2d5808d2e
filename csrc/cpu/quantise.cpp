// A map as bytes that span its own range. Threads share its rows, first for the range and then for the bytes.
#include <vector>

#include "cpu/simd.h"

namespace yolo9000 {

template <>
std::pair<float, int> quantise(ThisCpu cpu, Floats<3> map, int64_t border, Array<uint8_t, 3> levels) {
  using Bytes = uint8_t __attribute__((vector_size(kLanes)));
  const int64_t rows = map.size[0], length = map.size[1] * map.size[2], margin = border * map.size[2];
  const bool is_large = rows * length > 16384;

  std::vector<float> lows(rows), highs(rows);
  parallel_for(cpu, rows, is_large, [&](int64_t row) {
    Vector low{}, high{};
    for (int64_t k = 0; k < length; k += kLanes) {
      const Vector v = load_adjacent(map, row * length + k);
      low = smaller(low, v), high = larger(high, v);
    }
    lows[row] = reduce(low, [](Vector a, Vector b) { return smaller(a, b); });
    highs[row] = reduce(high, [](Vector a, Vector b) { return larger(a, b); });
  });
  float low = 0, high = 0;
  for (int64_t row = 0; row < rows; ++row) low = smaller(low, lows[row]), high = larger(high, highs[row]);

  const float step = larger((high - low) / 254, FLT_MIN), gain = 1 / step;
  const int zero = int(larger(0.f, 0.5f - low * gain));
  parallel_for(cpu, levels.data ? levels.size[0] : 0, is_large, [=](int64_t line) {
    uint8_t* out = levels.data + line * (length + 2 * margin);
    memset(out, zero, length + 2 * margin);
    const int64_t row = line - border;
    for (int64_t k = 0; row >= 0 && row < rows && k < length; k += kLanes) {
      const Vector level = load_adjacent(map, row * length + k) * gain + (zero + 0.5f);
      const Mask whole = __builtin_convertvector(larger(Vector{}, level), Mask);  // which takes NaN to 0
      const Bytes narrow = __builtin_convertvector(whole, Bytes);
      memcpy(out + margin + k, &narrow, sizeof narrow);
    }
  });
  return {step, zero};
}

}  // namespace yolo9000
