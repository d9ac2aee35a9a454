// The Grappler pass. It hands each graph to muster_fit/tensorflow_hooks.py, which has TensorFlow's own message types.

#include <cstdint>
#include <cstring>
#include <string>

#include "grappler/c_api.hpp"
#include "grappler/swap_kernels.hpp"

namespace muster::grappler {
namespace {

// Points `rewritten` at the new graph and returns its size, or returns zero to leave the graph alone.
using Rewrite = size_t (*)(const void* item, const void* graph, size_t size, const void** rewritten);

// Grappler runs its passes twice, and they would undo a rewrite from the first round.
constexpr int last_round = 2;

Rewrite rewrite = nullptr;
std::string device_type;

struct Optimizer {
  size_t struct_size;
  void* reserved;
  void* (*create)();
  void (*optimize)(void*, const Buffer*, const void*, Buffer*, Status*);
  void (*destroy)(void*);
};

struct Registration {
  size_t struct_size;
  void* reserved;
  int32_t version[3];
  const char* device_type;
  void* configs;
  Optimizer* optimizer;
};

void optimize(void* rounds, const Buffer* graph, const void* item, Buffer* result, Status* status) {
  const void* rewritten = nullptr;
  const bool is_last = ++*static_cast<int*>(rounds) == last_round;
  const size_t size = is_last ? rewrite(item, graph->data, graph->size, &rewritten) : 0;
  if (size == 0) return call("TF_SetStatus", status, aborted, "nothing to do");
  *result = {std::memcpy(new char[size], rewritten, size), size,
             [](void* data, size_t) { delete[] static_cast<char*>(data); }};
}

}  // namespace

// A plugin can register for one type of device, so each type has a copy of this library.
extern "C" void muster_fit_serve(const char* type, Rewrite function) {
  device_type = type;
  rewrite = function;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void TF_InitKernel() {
  if (device_type == "CPU") define_swap_kernels();
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void TF_InitGraph(void* parameters, Status* /*status*/) {
  Registration& registration = *static_cast<Registration*>(parameters);
  registration.device_type = device_type.c_str();
  registration.optimizer->create = []() -> void* { return new int(0); };
  registration.optimizer->optimize = optimize;
  registration.optimizer->destroy = [](void* rounds) { delete static_cast<int*>(rounds); };
}

}  // namespace muster::grappler
