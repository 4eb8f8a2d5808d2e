// Decoding one box, and comparing two. T is a float or a vector of them.
#pragma once

#include "common/tensor.h"

namespace yolo9000 {

template <class T>
struct Box {
  T x1, y1, x2, y2;

  HOST_DEVICE T area() const { return (x2 - x1) * (y2 - y1); }
};

HOST_DEVICE Box<float> read_box(const Floats<2>& boxes, int64_t n) {
  return {boxes(n, 0), boxes(n, 1), boxes(n, 2), boxes(n, 3)};
}

// Whether the IoU is above `limit`, which is not negative. Never true of an empty or inverted box, or one with a NaN.
// Its callers are compiled without fused multiply-add, so that every processor decides alike.
template <class T>
HOST_DEVICE auto overlaps(const Box<T>& a, const Box<T>& b, float limit) {
  const T width = larger(smaller(a.x2, b.x2) - larger(a.x1, b.x1), T{});
  const T height = larger(smaller(a.y2, b.y2) - larger(a.y1, b.y1), T{});
  const T common = width * height;
  return common > 0 && common / (a.area() + b.area() - common) > limit;
}

// The float that a float exceeds exactly when it exceeds `limit`.
inline float round_down(double limit) {
  const float nearest = limit;
  return nearest <= limit ? nearest : std::nextafter(nearest, -INFINITY);
}

struct Decoder {
  float stride, scale_xy, max_log_scale;

  // `t` is tx, ty, tw, th. The anchor's size and the result are in input pixels.
  template <class T>
  HOST_DEVICE Box<T> operator()(const T* t, T column, T row, float anchor_width, float anchor_height) const {
    const T x = centre(t[0], column), half_width = half_side(t[2], anchor_width);
    const T y = centre(t[1], row), half_height = half_side(t[3], anchor_height);
    return {x - half_width, y - half_height, x + half_width, y + half_height};
  }

  template <class T>
  HOST_DEVICE T centre(T t, T cell) const {
    return (cell + 0.5f + scale_xy * (sigmoid(t) - 0.5f)) * stride;
  }

  template <class T>
  HOST_DEVICE T half_side(T t, float anchor) const {
    return 0.5f * anchor * exp(clamp(t, splat<T>(-max_log_scale), splat<T>(max_log_scale)));
  }
};

}  // namespace yolo9000
