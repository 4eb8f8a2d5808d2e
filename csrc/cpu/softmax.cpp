// The hierarchical softmax. Sibling groups are too small to fill a vector, so a vector holds one node of several rows:
// each thread transposes a block of rows, walks the tree once for all of them, and transposes the result back.
#include "common/softmax.h"

#include <vector>

#include "cpu/simd.h"

namespace yolo9000 {
namespace {

struct OneThread {
  static constexpr int rank = 0, size = 1;
  static Vector max(Vector v) { return v; }
  static Vector sum(Vector v) { return v; }
};

// The rows that share a vector.
struct Block {
  int64_t first, rows;

  void read(const Floats<2> from, Vector* by_node) const {
    const int64_t nodes = from.size[1];
    int64_t node = 0;
    for (; from.stride[1] == 1 && node + kLanes <= nodes; node += kLanes) {
      Vector square[kLanes];
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) square[i] = load_adjacent(from, from.offset(row(i), node));
      transpose(square, Lanes{});
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) by_node[node + i] = square[i];
    }
    const Floats<1> column{{{from.size[0]}, {from.stride[0]}}, from.data, from.precision};
    for (; node < nodes; ++node) by_node[node] = load(column, from.offset(first, node), rows);
  }

  void write(const Vector* by_node, const Array<float, 2> to) const {
    const int64_t nodes = to.size[1];
    int64_t node = 0;
    for (; node + kLanes <= nodes; node += kLanes) {
      Vector square[kLanes];
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) square[i] = by_node[node + i];
      transpose(square, Lanes{});
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) {
        if (i < rows) memcpy(&to(first + i, node), &square[i], sizeof(Vector));
      }
    }
    for (; node < nodes; ++node) {
      for (int64_t i = 0; i < rows; ++i) to(first + i, node) = by_node[node][i];
    }
  }

  // Spare lanes repeat the last row.
  int64_t row(int64_t lane) const { return first + smaller(lane, rows - 1); }
};

// Kept between calls, since mapping fresh pages would take longer than the arithmetic.
Vector* scratch(size_t size) {
  thread_local std::vector<Vector> vectors;
  if (vectors.size() < size) vectors.resize(size);
  return vectors.data();
}

template <class Body>
void for_each_block(ThisCpu cpu, const Floats<2>& logits, Body body) {
  const int64_t rows = logits.size[0];
  parallel_for(cpu, ceil_div(rows, kLanes), rows * logits.size[1] > 16384, [&](int64_t block) {
    body(Block{block * kLanes, smaller(rows - block * kLanes, kLanes)});
  });
}

}  // namespace

template <>
void tree_log_softmax(ThisCpu cpu, Floats<2> logits, Indices<1> parents, Indices<2> groups, Indices<1> levels,
                      bool absolute, Array<float, 2> log_p) {
  for_each_block(cpu, logits, [&](const Block block) {
    const Tree tree{parents, groups, levels};
    Vector* values = scratch(tree.node_count());
    block.read(logits, values);
    for (int64_t group = 0; group < tree.group_count(); ++group) {
      forward_group(
          OneThread{}, tree, group, absolute, [=](int64_t node) { return values[node]; }, values);
    }
    block.write(values, log_p);
  });
}

template <>
void tree_log_softmax_backward(ThisCpu cpu, Floats<2> d_log_p, Floats<2> logits, Indices<1> parents, Indices<2> groups,
                               Indices<1> levels, bool absolute, Array<float, 2> d_logits) {
  for_each_block(cpu, logits, [&](const Block block) {
    const Tree tree{parents, groups, levels};
    Vector* values = scratch(2 * tree.node_count());
    Vector* gradient = values + tree.node_count();
    block.read(logits, values);
    block.read(d_log_p, gradient);
    for (int64_t group = tree.group_count() - 1; group >= 0; --group) {
      backward_group(
          OneThread{}, tree, group, absolute, [=](int64_t node) { return values[node]; }, gradient);
    }
    block.write(gradient, d_logits);
  });
}

}  // namespace yolo9000
