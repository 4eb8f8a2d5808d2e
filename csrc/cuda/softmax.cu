// The hierarchical softmax. A block takes one row through the tree level by level, and its threads share a level's
// groups in teams. There are no atomics, so results repeat exactly.
#include "common/softmax.h"
#include "cuda/launch.cuh"

namespace yolo9000 {
namespace {

constexpr int kMaxThreads = 1024;

// Neighbouring threads of one warp.
template <int Size>
struct Team {
  static constexpr int kSize = Size;
  static __device__ int rank() { return threadIdx.x % Size; }
  static __device__ unsigned members() { return kWholeWarp >> (kWarp - Size) << (threadIdx.x % kWarp - rank()); }

  static __device__ float max(float value) {
    for (int step = Size / 2; step > 0; step /= 2) value = larger(value, __shfl_xor_sync(members(), value, step));
    return value;
  }

  static __device__ float sum(float value) {
    for (int step = Size / 2; step > 0; step /= 2) value += __shfl_xor_sync(members(), value, step);
    return value;
  }
};

// Normalises this team's share of a level's groups and has `finish` complete each, then waits for the other teams.
template <int Size, class Finish>
__device__ void do_level(const Floats<2>& logits, const Tree& tree, int64_t level, bool absolute, Finish finish) {
  const Range groups = tree.groups_at(level);
  for (int64_t i = groups.begin + threadIdx.x / Size; i < groups.end; i += blockDim.x / Size) {
    Group<float, Team<Size>> group{};
    const auto logit = [&](int64_t node) { return logits(int64_t(blockIdx.x), node); };
    const auto weight = [&](int64_t node) { return exp(logit(node) - group.top); };
    group.open(tree, i, absolute);
    group.find_top(logit);
    group.find_total(weight);
    finish(group, logit, weight);
  }
  __syncthreads();
}

template <int Size>
__global__ void __launch_bounds__(kMaxThreads)
    forward_kernel(Floats<2> logits, Tree tree, bool absolute, Array<float, 2> log_p) {
  float* own = &log_p(int64_t(blockIdx.x), 0);
  for (int64_t level = 0; level < tree.depth(); ++level) {
    do_level<Size>(logits, tree, level, absolute,
                   [&](const auto& group, auto logit, auto) { group.forward(logit, log(group.total), own); });
  }
}

template <int Size>
__global__ void __launch_bounds__(kMaxThreads)
    backward_kernel(Floats<2> d_log_p, Floats<2> logits, Tree tree, bool absolute, Array<float, 2> d_logits) {
  const int64_t row = blockIdx.x;
  float* own = &d_logits(row, 0);
  for (int64_t node = threadIdx.x; node < tree.node_count(); node += blockDim.x) own[node] = d_log_p(row, node);
  __syncthreads();
  for (int64_t level = tree.depth() - 1; level >= 0; --level) {
    do_level<Size>(logits, tree, level, absolute,
                   [&](const auto& group, auto, auto weight) { group.backward(weight, own); });
  }
}

// WordNet's groups hold five nodes on average, and get small teams. A flat list of classes gets a whole warp.
constexpr int kSmallTeam = 8;

bool has_small_groups(const Tree& tree) { return tree.node_count() < kWarp * tree.group_count(); }

// Enough threads for an average level, but fewer when there are rows enough to fill the GPU.
int threads_for(const Tree& tree, int64_t rows) {
  const int64_t per_level = ceil_div(tree.group_count(), larger<int64_t>(tree.depth(), 1));
  const int64_t warps = has_small_groups(tree) ? ceil_div(per_level * kSmallTeam, kWarp) : per_level;
  return clamp<int64_t>(warps * kWarp, kWarp, rows > 256 ? kMaxThreads / 4 : kMaxThreads);
}

}  // namespace

template <>
void tree_log_softmax(Gpu gpu, Floats<2> logits, Indices<1> parents, Indices<2> groups, Indices<1> levels,
                      bool absolute, Array<float, 2> log_p) {
  const Tree tree{parents, groups, levels};
  const auto kernel = has_small_groups(tree) ? forward_kernel<kSmallTeam> : forward_kernel<kWarp>;
  launch(gpu, kernel, logits.size[0], threads_for(tree, logits.size[0]), logits, tree, absolute, log_p);
}

template <>
void tree_log_softmax_backward(Gpu gpu, Floats<2> d_log_p, Floats<2> logits, Indices<1> parents, Indices<2> groups,
                               Indices<1> levels, bool absolute, Array<float, 2> d_logits) {
  const Tree tree{parents, groups, levels};
  const auto kernel = has_small_groups(tree) ? backward_kernel<kSmallTeam> : backward_kernel<kWarp>;
  launch(gpu, kernel, logits.size[0], threads_for(tree, logits.size[0]), d_log_p, logits, tree, absolute, d_logits);
}

}  // namespace yolo9000
