// The module yolo9000._native. It reads tensors through their Python attributes, so it is tied to no version of torch.
#include <pybind11/pybind11.h>

#include <type_traits>

#include "kernels.h"

namespace py = pybind11;

namespace yolo9000 {
namespace {

// Looked up once and kept for good, since a small kernel takes less time than these lookups would.
struct Names {
  py::handle shape, stride, data_ptr, dtype, float32, float16, bfloat16, int64, boolean;
} names;

void look_up_names() {
  const py::module_ torch = py::module_::import("torch");
  const auto name = [](const char* text) { return py::handle(PyUnicode_InternFromString(text)); };
  const auto dtype = [&](const char* text) { return py::object(torch.attr(text)).release(); };
  names = {name("shape"),    name("stride"),    name("data_ptr"), name("dtype"), dtype("float32"),
           dtype("float16"), dtype("bfloat16"), dtype("int64"),   dtype("bool")};
}

template <class View>
bool read_view(py::handle tensor, View& view) {
  const py::tuple size = tensor.attr(names.shape), stride = tensor.attr(names.stride)();
  if (size.size() != View::kRank) return false;
  for (int axis = 0; axis < View::kRank; ++axis) {
    view.size[axis] = size[axis].cast<int64_t>();
    view.stride[axis] = stride[axis].cast<int64_t>();
  }
  view.data = reinterpret_cast<decltype(view.data)>(tensor.attr(names.data_ptr)().cast<uintptr_t>());
  return true;
}

}  // namespace
}  // namespace yolo9000

namespace pybind11::detail {

template <int Rank>
struct type_caster<yolo9000::Floats<Rank>> {
  PYBIND11_TYPE_CASTER(yolo9000::Floats<Rank>, const_name("torch.Tensor"));

  bool load(handle tensor, bool) {
    using yolo9000::names;
    using yolo9000::Precision;
    const object dtype = tensor.attr(names.dtype);
    if (dtype.is(names.float32)) {
      value.precision = Precision::kFloat32;
    } else if (dtype.is(names.float16)) {
      value.precision = Precision::kFloat16;
    } else if (dtype.is(names.bfloat16)) {
      value.precision = Precision::kBFloat16;
    } else {
      return false;
    }
    return yolo9000::read_view(tensor, value);
  }
};

template <class T, int Rank>
struct type_caster<yolo9000::Array<T, Rank>> {
  using View = yolo9000::Array<T, Rank>;
  PYBIND11_TYPE_CASTER(View, const_name("torch.Tensor"));

  bool load(handle tensor, bool) {
    value = {};
    if (tensor.is_none()) return true;
    using yolo9000::names;
    const handle dtype = std::is_same_v<T, float>  ? names.float32
                         : std::is_same_v<T, bool> ? names.boolean
                                                   : names.int64;
    return dtype.is(tensor.attr(names.dtype)) && yolo9000::read_view(tensor, value);
  }
};

}  // namespace pybind11::detail

namespace yolo9000 {
namespace {

using WithoutGil = py::call_guard<py::gil_scoped_release>;

template <class On>
void add_kernels(py::module_& module) {
  module.def("decode_boxes", decode_boxes<On>, WithoutGil());
  module.def("tree_log_softmax", tree_log_softmax<On>, WithoutGil());
  module.def("tree_log_softmax_backward", tree_log_softmax_backward<On>, WithoutGil());
  module.def("tree_descend", tree_descend<On>, WithoutGil());
  module.def("tree_descend_linear", tree_descend_linear<On>, WithoutGil());
}

template <InstructionSet Set>
void add_cpu(py::module_& module, const char* name) {
  module.attr("cpus")[name] = py::class_<Cpu<Set>>(module, name).def(py::init<int>());
  add_kernels<Cpu<Set>>(module);
  module.def("nms", nms<Cpu<Set>>, WithoutGil());
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  look_up_names();
  module.attr("cpus") = py::dict();
#ifdef WITH_X86
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
      add_cpu<InstructionSet::avx512>(module, "avx512");
    }
    add_cpu<InstructionSet::avx2>(module, "avx2");
  }
#endif
  add_cpu<InstructionSet::baseline>(module, "baseline");

#ifdef WITH_CUDA
  py::class_<Gpu>(module, "Gpu").def(py::init<int, uintptr_t>());
  add_kernels<Gpu>(module);
  module.def("nms_sorted", nms_sorted, WithoutGil());
  module.def("supports_gpu", supports_gpu);
#endif
  module.attr("has_cuda") = py::hasattr(module, "Gpu");
}

}  // namespace yolo9000
