// Tree descent: one block a row. Each sibling's logit is read by one thread, or computed by one warp.
#include "common/descent.h"
#include "cuda/launch.cuh"

namespace yolo9000 {
namespace {

// Merges every thread's part, and gives all of them the very same result.
template <int Threads>
__device__ Best merge_block(Best best) {
  __shared__ Best of_warp[Threads / kWarp];
  for (int step = kWarp / 2; step > 0; step /= 2) {
    best = merge(best, {__shfl_xor_sync(kWholeWarp, best.node, step), __shfl_xor_sync(kWholeWarp, best.logit, step),
                        __shfl_xor_sync(kWholeWarp, best.total, step)});
  }
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = best;
  __syncthreads();
  best = of_warp[0];
  for (int warp = 1; warp < Threads / kWarp; ++warp) best = merge(best, of_warp[warp]);
  __syncthreads();
  return best;
}

constexpr int kDenseThreads = 64, kLinearThreads = 256;

__global__ void dense_kernel(Floats<2> logits, Descent descent) {
  const int64_t row = blockIdx.x;
  descent.walk(row, threadIdx.x == 0, [&](Range siblings) {
    Best best = Best::none();
    for (int64_t node = siblings.begin + threadIdx.x; node < siblings.end; node += kDenseThreads) {
      best = merge(best, Best::only(node, logits(row, node)));
    }
    return merge_block<kDenseThreads>(best);
  });
}

__global__ void linear_kernel(Floats<2> features, Floats<3> weight, Floats<2> bias, Indices<1> slots, Descent descent) {
  const int64_t row = blockIdx.x, slot = slots(row);
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  if (slot < 0 || slot >= weight.size[0]) {
    if (threadIdx.x == 0) descent.pad(row, 0);
    return;
  }
  descent.walk(row, threadIdx.x == 0, [&](Range siblings) {
    Best best = Best::none();
    for (int64_t node = siblings.begin + warp; node < siblings.end; node += kLinearThreads / kWarp) {
      float dot = 0;
#pragma unroll 4
      for (int64_t i = lane; i < features.size[1]; i += kWarp) dot += weight(slot, node, i) * features(row, i);
      for (int step = kWarp / 2; step > 0; step /= 2) dot += __shfl_xor_sync(kWholeWarp, dot, step);
      if (lane == 0) best = merge(best, Best::only(node, dot + bias(slot, node)));
    }
    return merge_block<kLinearThreads>(best);
  });
}

}  // namespace

template <>
void tree_descend(Gpu gpu, Floats<2> logits, Indices<2> children, int64_t depth, float hier, Array<int64_t, 2> nodes,
                  Array<float, 2> p) {
  launch(gpu, dense_kernel, logits.size[0], kDenseThreads, logits, Descent{children, depth, hier, nodes, p});
}

template <>
void tree_descend_linear(Gpu gpu, Floats<2> features, Floats<3> weight, Floats<2> bias, Indices<1> slots,
                         Indices<2> children, int64_t depth, float hier, Array<int64_t, 2> nodes, Array<float, 2> p) {
  launch(gpu, linear_kernel, features.size[0], kLinearThreads, features, weight, bias, slots,
         Descent{children, depth, hier, nodes, p});
}

}  // namespace yolo9000
