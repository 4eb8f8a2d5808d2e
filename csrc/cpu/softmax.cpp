// The hierarchical softmax. Sibling groups are too small to fill a vector, so a vector holds one node of several rows:
// each thread transposes a block of rows, walks the tree once for all of them, and transposes the result back.
#include "common/softmax.h"

#include <type_traits>
#include <vector>

#include "cpu/simd.h"

namespace yolo9000 {
namespace {

struct OneThread {
  static constexpr int kSize = 1;
  static int rank() { return 0; }
  static Vector max(Vector v) { return v; }
  static Vector sum(Vector v) { return v; }
};

// Each step is a long chain of dependent instructions, so it is taken for a batch of groups, whose chains overlap.
constexpr int64_t kBatch = 32;
using Batch = Group<Vector, OneThread>[kBatch];

// Opens the groups from `first` on, finds their tops, and returns their number.
int64_t open(Batch& batch, const Tree& tree, int64_t first, bool absolute, const Vector* logits) {
  const int64_t count = smaller(tree.group_count() - first, kBatch);
  for (int64_t i = 0; i < count; ++i) {
    batch[i].open(tree, first + i, absolute);
    batch[i].find_top([=](int64_t node) { return logits[node]; });
  }
  return count;
}

// A block's rows are more streams than the processor's own prefetcher keeps up with.
template <int ForWriting>
void prefetch_after(const void* address) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(address) + 256), ForWriting);
}

// The rows that share a vector.
struct Block {
  int64_t first, rows;

  void read(const Floats<2> from, Vector* by_node) const {
    const int64_t nodes = from.size[1];
    int64_t node = 0;
    for (; from.stride[1] == 1 && node + kLanes <= nodes; node += kLanes) {
      Vector square[kLanes];
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) {
        const int64_t offset = from.offset(row(i), node);
        prefetch_after<0>(static_cast<const char*>(from.data) +
                          offset * (from.precision == Precision::kFloat32 ? 4 : 2));
        square[i] = load_adjacent(from, offset);
      }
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
        if (i >= rows) break;
        prefetch_after<1>(&to(first + i, node));
        memcpy(&to(first + i, node), &square[i], sizeof(Vector));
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

// A few rows would leave half of each 512-bit vector empty, and take twice the cache that 256-bit ones do.
using Narrower = std::conditional_t<kLanes == 16, Cpu<InstructionSet::avx2>, ThisCpu>;

bool is_narrow(const Floats<2>& logits) { return kLanes == 16 && logits.size[0] <= 8; }

}  // namespace

template <>
void tree_log_softmax(ThisCpu cpu, Floats<2> logits, Indices<1> parents, Indices<2> groups, Indices<1> levels,
                      bool absolute, Array<float, 2> log_p) {
  if (is_narrow(logits)) return tree_log_softmax(Narrower{1}, logits, parents, groups, levels, absolute, log_p);
  for_each_block(cpu, logits, [&](const Block block) {
    const Tree tree{parents, groups, levels};
    Vector* values = scratch(tree.node_count());
    block.read(logits, values);
    for (int64_t first = 0; first < tree.group_count(); first += kBatch) {
      Batch batch;
      Vector log_totals[kBatch];
      const int64_t count = open(batch, tree, first, absolute, values);
      for (int64_t i = 0; i < count; ++i) {
        batch[i].find_total([=, top = batch[i].top](int64_t node) { return exp(values[node] - top); });
      }
      for (int64_t i = 0; i < count; ++i) log_totals[i] = log(batch[i].total);
      for (int64_t i = 0; i < count; ++i)
        batch[i].forward([=](int64_t node) { return values[node]; }, log_totals[i], values);
    }
    block.write(values, log_p);
  });
}

template <>
void tree_log_softmax_backward(ThisCpu cpu, Floats<2> d_log_p, Floats<2> logits, Indices<1> parents, Indices<2> groups,
                               Indices<1> levels, bool absolute, Array<float, 2> d_logits) {
  if (is_narrow(logits)) {
    return tree_log_softmax_backward(Narrower{1}, d_log_p, logits, parents, groups, levels, absolute, d_logits);
  }
  for_each_block(cpu, logits, [&](const Block block) {
    const Tree tree{parents, groups, levels};
    Vector* values = scratch(2 * tree.node_count());
    Vector* gradient = values + tree.node_count();
    block.read(logits, values);
    block.read(d_log_p, gradient);
    for (int64_t first = tree.group_count() / kBatch * kBatch; first >= 0; first -= kBatch) {
      Batch batch;
      const int64_t count = open(batch, tree, first, absolute, values);
      for (int64_t i = 0; i < count; ++i) {
        batch[i].find_total([=, top = batch[i].top](int64_t node) { return values[node] = exp(values[node] - top); });
      }
      for (int64_t i = count - 1; i >= 0; --i) batch[i].backward([=](int64_t node) { return values[node]; }, gradient);
    }
    block.write(gradient, d_logits);
  });
}

}  // namespace yolo9000
