// Box decoding: one thread a box.
#include "common/boxes.h"
#include "cuda/launch.cuh"

namespace yolo9000 {
namespace {

constexpr int kThreads = 256;

__global__ void decode_kernel(Floats<4> raw, Floats<2> anchors, Decoder decode, int64_t count, float4* boxes,
                              float* objectness) {
  const int64_t n = int64_t(blockIdx.x) * kThreads + threadIdx.x;
  if (n >= count) return;
  const int64_t anchor = n % anchors.size[0], cell = n / anchors.size[0];
  const int64_t column = cell % raw.size[3], line = cell / raw.size[3];
  const int64_t row = line % raw.size[2], image = line / raw.size[2];

  float t[5];
#pragma unroll
  for (int k = 0; k < 5; ++k) t[k] = raw(image, 5 * anchor + k, row, column);
  const Box<float> box = decode(t, float(column), float(row), anchors(anchor, 0), anchors(anchor, 1));
  boxes[n] = {box.x1, box.y1, box.x2, box.y2};
  objectness[n] = sigmoid(t[4]);
}

}  // namespace

template <>
void decode_boxes(Gpu gpu, Floats<4> raw, Floats<2> anchors, float stride, float scale_xy, float max_log_scale,
                  Array<float, 3> boxes, Array<float, 2> objectness) {
  const int64_t count = boxes.size[0] * boxes.size[1];
  launch(gpu, decode_kernel, ceil_div(count, kThreads), kThreads, raw, anchors,
         Decoder{stride, scale_xy, max_log_scale}, count, reinterpret_cast<float4*>(boxes.data), objectness.data);
}

}  // namespace yolo9000
