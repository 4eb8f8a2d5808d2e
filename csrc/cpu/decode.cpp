// Box decoding. A vector holds neighbouring cells of one row, and threads share the rows.
#include "common/boxes.h"
#include "cpu/simd.h"

namespace yolo9000 {

template <>
void decode_boxes(ThisCpu cpu, Floats<4> raw, Floats<2> anchors, float stride, float scale_xy, float max_log_scale,
                  Array<float, 3> boxes, Array<float, 2> objectness) {
  const Decoder decode{stride, scale_xy, max_log_scale};
  const int64_t images = raw.size[0], height = raw.size[2], width = raw.size[3], anchor_count = anchors.size[0];

  parallel_for(cpu, images * height, images * boxes.size[1] > 4096, [=](int64_t task) {
    const int64_t image = task / height, row = task % height;
    for (int64_t column = 0; column < width; column += kLanes) {
      const int64_t count = smaller(width - column, kLanes);
      const Vector columns = lane_numbers(Lanes{}) + float(column);
      for (int64_t anchor = 0; anchor < anchor_count; ++anchor) {
        Vector t[5];
        for (int k = 0; k < 5; ++k) t[k] = load(raw, raw.offset(image, 5 * anchor + k, row, column), count);
        const Box<Vector> box = decode(t, columns, splat<Vector>(row), anchors(anchor, 0), anchors(anchor, 1));
        const Vector chance = sigmoid(t[4]);
        for (int64_t lane = 0; lane < count; ++lane) {
          const int64_t n = (row * width + column + lane) * anchor_count + anchor;
          float* out = &boxes(image, n, 0);
          out[0] = box.x1[lane], out[1] = box.y1[lane], out[2] = box.x2[lane], out[3] = box.y2[lane];
          objectness(image, n) = chance[lane];
        }
      }
    }
  });
}

}  // namespace yolo9000
