// The two transforms around Winograd's F(2 x 2, 3 x 3). A vector holds channels, and threads share the rows of tiles.
#include "cpu/simd.h"

namespace yolo9000 {
namespace {

HOST_DEVICE void spread(Vector& a, Vector& b, Vector& c, Vector& d) {
  const Vector sum = b + c, difference = c - b;
  a = a - c, d = b - d, b = sum, c = difference;
}

}  // namespace

template <>
void winograd_spread(ThisCpu cpu, Floats<4> map, Results<4> tiles) {
  const int64_t height = map.size[1], width = map.size[2], channels = map.size[3], rows = tiles.size[1];
  parallel_for(cpu, map.size[0] * rows, true, [=](int64_t task) {
    in_own_precision(
        map, tiles, [=](Floats<4> from, Results<4> to) __attribute__((always_inline)) {
          const int64_t image = task / rows, row = task % rows;
          for (int64_t column = 0; column < to.size[2]; ++column) {
            for (int64_t channel = 0; channel < channels; channel += kLanes) {
              const int64_t first = to.offset(image, row, column, 0) + channel;
              Vector v[16];
#pragma GCC unroll 16
              for (int k = 0; k < 16; ++k) {
                const int64_t y = 2 * row + k / 4 - 1, x = 2 * column + k % 4 - 1;
                const bool inside = y >= 0 && y < height && x >= 0 && x < width;
                v[k] = inside ? load_adjacent(from, from.offset(image, y, x, 0) + channel) : Vector{};
              }
#pragma GCC unroll 4
              for (int k = 0; k < 4; ++k) spread(v[k], v[4 + k], v[8 + k], v[12 + k]);
#pragma GCC unroll 4
              for (int k = 0; k < 16; k += 4) spread(v[k], v[k + 1], v[k + 2], v[k + 3]);
#pragma GCC unroll 16
              for (int k = 0; k < 16; ++k) store_adjacent(to, first + k * channels, v[k]);
            }
          }
        });
  });
}

template <>
void winograd_collect(ThisCpu cpu, Floats<4> tiles, Floats<1> bias, float slope, Results<4> map) {
  const int64_t height = map.size[1], width = map.size[2], channels = map.size[3], rows = tiles.size[1];
  parallel_for(cpu, map.size[0] * rows, true, [=](int64_t task) {
    in_own_precision(
        tiles, map, [=](Floats<4> from, Results<4> to) __attribute__((always_inline)) {
          const int64_t image = task / rows, row = task % rows;
          for (int64_t column = 0; column < from.size[2]; ++column) {
            for (int64_t channel = 0; channel < channels; channel += kLanes) {
              const int64_t first = from.offset(image, row, column, 0) + channel;
              const Vector shift = load_adjacent(bias, channel);
              Vector halved[2][4];
#pragma GCC unroll 4
              for (int k = 0; k < 4; ++k) {
                const auto at = [&](int i) { return load_adjacent(from, first + (4 * i + k) * channels); };
                halved[0][k] = at(0) + at(1) + at(2), halved[1][k] = at(1) - at(2) - at(3);
              }
#pragma GCC unroll 4
              for (int k = 0; k < 4; ++k) {
                const int64_t y = 2 * row + k / 2, x = 2 * column + k % 2;
                const Vector* h = halved[k / 2];
                const Vector sum = shift + (k % 2 ? h[1] - h[2] - h[3] : h[0] + h[1] + h[2]);
                if (y >= height || x >= width) continue;
                store_adjacent(to, to.offset(image, y, x, 0) + channel, sum < 0 ? sum * slope : sum);
              }
            }
          }
        });
  });
}

}  // namespace yolo9000
