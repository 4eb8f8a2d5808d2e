// Greedy NMS in one launch and linear memory.
//
// A block takes a tile of 32 consecutive boxes, one for each lane, and its warps share the earlier tiles of the same
// groups. Where boxes overlap, a warp waits for the earlier tile's verdict: the bits of the boxes that it kept.
// Tiles are dealt out in the order in which blocks start, so a block only ever waits for one that is running.
#include "common/boxes.h"
#include "cuda/launch.cuh"

namespace yolo9000 {
namespace {

using Word = unsigned long long;
constexpr int kWarps = 8;
constexpr Word kDecided = Word(1) << kWarp;  // set in a verdict, above the 32 bits

// The first position of the group that `position` belongs to.
__device__ int64_t group_begin(const Indices<1>& groups, int64_t position) {
  if (!groups.data) return 0;
  int64_t low = 0, high = position;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (groups(middle) < groups(position)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// A bit for each box of `tile` that is among this lane's `rivals` and overlaps its box. The whole warp calls it.
__device__ unsigned overlap_bits(const Floats<2>& boxes, const Indices<1>& order, int64_t tile, const Box<float>& own,
                                 Range rivals, float iou) {
  const int64_t first = tile * kWarp;
  const Box<float> held = read_box(boxes, order(smaller(first + threadIdx.x % kWarp, order.size[0] - 1)));
  unsigned bits = 0;
  for (int j = 0; j < kWarp; ++j) {
    const Box<float> rival{__shfl_sync(kWholeWarp, held.x1, j), __shfl_sync(kWholeWarp, held.y1, j),
                           __shfl_sync(kWholeWarp, held.x2, j), __shfl_sync(kWholeWarp, held.y2, j)};
    if (first + j >= rivals.begin && first + j < rivals.end && overlaps(own, rival, iou)) bits |= 1u << j;
  }
  return bits;
}

__device__ unsigned wait_for(const volatile Word* verdict) {
  Word word = *verdict;
  while (!(word & kDecided)) word = *verdict;
  return unsigned(word);
}

__global__ void nms_kernel(Floats<2> boxes, Indices<1> order, float iou, Indices<1> groups, Word* next_tile,
                           Word* verdicts, Array<bool, 1> kept) {
  __shared__ int64_t tile;
  __shared__ unsigned suppressed_by_warp[kWarps];
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  if (threadIdx.x == 0) tile = atomicAdd(next_tile, 1);
  __syncthreads();

  const bool real = tile * kWarp + lane < order.size[0];
  const int64_t position = real ? tile * kWarp + lane : order.size[0] - 1;
  const Box<float> own = read_box(boxes, order(position));
  const Range rivals{group_begin(groups, position), position};
  const unsigned within_tile = warp == 0 ? overlap_bits(boxes, order, tile, own, rivals, iou) : 0;

  bool suppressed = !real;
  for (int64_t earlier = __shfl_sync(kWholeWarp, rivals.begin, 0) / kWarp + warp; earlier < tile; earlier += kWarps) {
    const unsigned bits = overlap_bits(boxes, order, earlier, own, rivals, iou);
    if (bits && !suppressed) suppressed = bits & wait_for(verdicts + earlier);
    if (__all_sync(kWholeWarp, suppressed)) break;
  }
  unsigned gone = __ballot_sync(kWholeWarp, suppressed);
  if (lane == 0) suppressed_by_warp[warp] = gone;
  __syncthreads();
  if (warp != 0) return;

  for (int other = 1; other < kWarps; ++other) gone |= suppressed_by_warp[other];
  for (int j = 0; j < kWarp; ++j) {
    const unsigned victims = __ballot_sync(kWholeWarp, within_tile >> j & 1);
    if (!(gone >> j & 1)) gone |= victims;
  }
  if (lane == 0) atomicExch(verdicts + tile, kDecided | ~gone);
  if (real) kept(order(position)) = !(gone >> lane & 1);
}

}  // namespace

void nms_sorted(Gpu gpu, Floats<2> boxes, Indices<1> order, double iou, Indices<1> groups, Array<int64_t, 1> workspace,
                Array<bool, 1> kept) {
  Word* words = reinterpret_cast<Word*>(workspace.data);
  launch(gpu, nms_kernel, ceil_div(order.size[0], kWarp), kWarps * kWarp, boxes, order, round_down(iou), groups, words,
         words + 1, kept);
}

}  // namespace yolo9000
