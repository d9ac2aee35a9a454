// Direct I/O moves whole pages, so a tensor is written with its neighbours on its first and last page. It is read
// through a buffer of our own: a padded block would not fit the holes that tensors of its size leave in TensorFlow's
// pool.

#include "grappler/swap_kernels.hpp"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "grappler/c_api.hpp"

namespace muster::grappler {
namespace {

constexpr int64_t piece_size = 4 << 20;
constexpr int int64_type = 9;

const size_t page = ::sysconf(_SC_PAGESIZE);

// What a swap out gives to its swaps in.
struct Ticket {
  int64_t serial;
  int64_t skew;  // Where the tensor starts in its first page.
  int64_t size;
  int64_t rank;  // The dimensions follow.
};

struct Place {
  int64_t file;  // A descriptor, which stays open.
  int64_t offset;
  int64_t room;

  auto operator<=>(const Place&) const = default;
};

// One thread does the transfers in turn, as the planner assumes.
class Disk {
 public:
  // It is never destroyed, since a step may outlast `main`.
  static Disk& instance() {
    static Disk& disk = *new Disk;
    return disk;
  }

  void post(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(work));
    posted_.notify_one();
  }

  std::map<Place, int64_t> serials;  // Of what each place holds. Only posted work touches it.

 private:
  Disk() { std::thread(&Disk::serve, this).detach(); }

  [[noreturn]] void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [this] { return !queue_.empty(); });
      const auto work = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      work();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> queue_;
};

size_t whole_pages(size_t size) { return (size + page - 1) / page * page; }
size_t skew_of(const char* data) { return reinterpret_cast<uintptr_t>(data) % page; }
char* data_of(const Owned<Tensor>& tensor) { return call<char*>("TF_TensorData", tensor.get()); }

void transfer(bool writes, Place place, char* data, size_t size, Status* status) {
  for (std::span rest(data - skew_of(data), whole_pages(skew_of(data) + size)); !rest.empty();) {
    const ssize_t count = writes ? ::pwrite(place.file, rest.data(), rest.size(), place.offset)
                                 : ::pread(place.file, rest.data(), rest.size(), place.offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      const std::string cause = count == 0 ? "it ended early" : std::strerror(errno);
      return call("TF_SetStatus", status, internal, ("muster: cannot use the swap file: " + cause).c_str());
    }
    rest = rest.subspan(count);
    place.offset += count;
  }
}

Owned<Tensor> input_of(void* context, Status* status) {
  Tensor* tensor = nullptr;
  call("TF_GetInput", context, 0, &tensor, status);
  return Owned<Tensor>(tensor);
}

void swap_out(Place place, void* context, Status* status) {
  const Owned<Tensor> tensor = input_of(context, status);
  if (!tensor) return;
  const Ticket ticket{++Disk::instance().serials[place], static_cast<int64_t>(skew_of(data_of(tensor))),
                      call<int64_t>("TF_TensorByteSize", tensor.get()), call<int>("TF_NumDims", tensor.get())};
  if (ticket.size > place.room) {
    return call("TF_SetStatus", status, internal,
                "muster: a batch is larger than --fit planned for. Pass each batch to the step from Python.");
  }
  const int64_t words = sizeof(Ticket) / sizeof(int64_t) + ticket.rank;
  const Owned<Tensor> output(
      call<Tensor*>("TF_AllocateOutput", context, 0, int64_type, &words, 1, words * sizeof(int64_t), status));
  if (!output) return;
  std::memcpy(data_of(output), &ticket, sizeof(Ticket));
  auto* dimensions = reinterpret_cast<int64_t*>(data_of(output) + sizeof(Ticket));
  for (int axis = 0; axis < ticket.rank; ++axis) dimensions[axis] = call<int64_t>("TF_Dim", tensor.get(), axis);
  transfer(true, place, data_of(tensor), ticket.size, status);
}

void swap_in(Place place, void* context, Status* status) {
  const Owned<Tensor> input = input_of(context, status);
  if (!input) return;
  Ticket ticket{};
  std::memcpy(&ticket, data_of(input), sizeof(Ticket));
  if (ticket.serial != Disk::instance().serials[place]) {
    return call("TF_SetStatus", status, internal, "muster: --fit cannot run one step in two threads at once");
  }
  const Owned<Tensor> output(
      call<Tensor*>("TF_AllocateOutput", context, 0, call<int>("TF_ExpectedOutputDataType", context, 0),
                    data_of(input) + sizeof(Ticket), static_cast<int>(ticket.rank), ticket.size, status));
  if (!output) return;
  static char* const landing = static_cast<char*>(std::aligned_alloc(page, piece_size + page));
  for (int64_t done = 0; done < ticket.size && is_ok(status); done += piece_size) {
    const size_t size = std::min(piece_size, ticket.size - done);
    transfer(false, {place.file, place.offset + done, place.room}, landing + ticket.skew, size, status);
    std::memcpy(data_of(output) + done, landing + ticket.skew, size);
  }
}

void* create_kernel(void* construction) {
  auto* place = new Place{};
  const Owned<Status> status = new_status();
  call("TF_OpKernelConstruction_GetAttrInt64", construction, "file", &place->file, status.get());
  call("TF_OpKernelConstruction_GetAttrInt64", construction, "offset", &place->offset, status.get());
  call("TF_OpKernelConstruction_GetAttrInt64", construction, "room", &place->room, status.get());
  return place;
}

void delete_kernel(void* place) { delete static_cast<Place*>(place); }

// The tensors are released before the operation is done, since what waits for it needs their room.
template <auto work>
void start(void* place, void* context, void* done) {
  // An older TensorFlow's callback is gone once we return, and a newer one's is freed by running it. So we take what
  // it holds, and run the empty rest.
  const auto finish = std::exchange(*static_cast<std::function<void()>*>(done), [] {});
  call("TF_RunAsyncOpKernelDoneCallback", done);
  Disk::instance().post([=] {
    const Owned<Status> status = new_status();
    work(*static_cast<Place*>(place), context, status.get());
    if (!is_ok(status.get())) call("TF_OpKernelContext_Failure", context, status.get());
    finish();
  });
}

void define(const char* name, const char* input, const char* output, void (*compute)(void*, void*, void*)) {
  const Owned<Status> status = new_status();
  void* definition = call<void*>("TF_NewOpDefinitionBuilder", name);
  call("TF_OpDefinitionBuilderAddInput", definition, input);
  call("TF_OpDefinitionBuilderAddOutput", definition, output);
  for (const char* attribute : {"T: type", "file: int", "offset: int", "room: int"}) {
    call("TF_OpDefinitionBuilderAddAttr", definition, attribute);
  }
  // So that no later pass merges or folds them.
  call("TF_OpDefinitionBuilderSetIsStateful", definition, true);
  call(
      "TF_OpDefinitionBuilderSetShapeInferenceFunction", definition,
      +[](void* context, Status* outcome) { call("TF_ShapeInferenceContextSetUnknownShape", context, outcome); });
  call("TF_RegisterOpDefinition", definition, status.get());
  void* kernel = call<void*>("TF_NewAsyncKernelBuilder", name, "CPU", create_kernel, compute, delete_kernel);
  call("TF_RegisterKernelBuilder", name, kernel, status.get());
}

}  // namespace

void define_swap_kernels() {
  define("MusterSwapOut", "tensor: T", "ticket: int64", start<swap_out>);
  define("MusterSwapIn", "ticket: int64", "tensor: T", start<swap_in>);
}

}  // namespace muster::grappler
