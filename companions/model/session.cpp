#include "model/session.hpp"

#include <functional>
#include <memory>

namespace muster::model {
namespace {

// gRPC's codes.
constexpr int cancelled = 1;
constexpr int failed_precondition = 9;
constexpr int aborted = 10;
constexpr int unavailable = 14;

// A RunOptions with only that field set.
constexpr std::string_view output_partition_graphs = "\x28\x01";

template <class Object, class Release>
using Owned = std::unique_ptr<Object, std::remove_const_t<Release>>;
using OwnedTensor = Owned<c::Tensor, decltype(c::delete_tensor)>;

// Calls a function whose last parameter is a status.
auto checked(const auto& function, auto... arguments) {
  const Owned<c::Status, decltype(c::delete_status)> status(c::new_status());
  const auto check = [&] {
    if (const int code = c::code_of(status.get()); code != 0) throw Fault(code, c::message_of(status.get()));
  };
  if constexpr (std::is_void_v<decltype(function(arguments..., status.get()))>) {
    function(arguments..., status.get());
    check();
  } else {
    const auto result = function(arguments..., status.get());
    check();
    return result;
  }
}

auto session_options(const std::string& config) {
  Owned<c::Options, decltype(c::delete_session_options)> options(c::new_session_options());
  checked(c::set_config, options.get(), config.data(), config.size());
  return options;
}

// Its strings are views of `tensor`'s.
OwnedTensor to_tensorflow(const Tensor& tensor) {
  const size_t size = tensor.bytes.size() + tensor.strings.size() * sizeof(c::String);
  OwnedTensor result(c::allocate_tensor(static_cast<int>(tensor.type), tensor.shape.data(), tensor.shape.size(), size));
  if (!result) throw std::runtime_error("cannot make a tensor of the shape " + describe(tensor.shape));
  void* data = c::tensor_data(result.get());
  tensor.bytes.copy(static_cast<char*>(data), tensor.bytes.size());
  for (auto* next = static_cast<c::String*>(data); const std::string& text : tensor.strings) {
    c::init_string(next);
    c::view_string(next++, text.data(), text.size());
  }
  return result;
}

Tensor from_tensorflow(const c::Tensor* tensor) {
  Tensor result{static_cast<Type>(c::tensor_type(tensor))};
  for (int axis = 0; axis < c::tensor_rank(tensor); ++axis) result.shape.push_back(c::tensor_axis(tensor, axis));
  const void* data = c::tensor_data(tensor);
  if (result.type != Type::string) {
    result.bytes.assign(static_cast<const char*>(data), c::tensor_size(tensor));
    return result;
  }
  for (const c::String& text : std::span(static_cast<const c::String*>(data), elements_in(result.shape))) {
    result.strings.emplace_back(c::string_data(&text), c::string_size(&text));
  }
  return result;
}

}  // namespace

bool Fault::is_loss() const { return code == cancelled || code == aborted || code == unavailable; }

Session Session::load(const std::string& folder, const std::vector<std::string>& tags, const std::string& config) {
  std::vector<const char*> names(tags.size());
  std::ranges::transform(tags, names.begin(), &std::string::c_str);
  Session loaded;
  loaded.session_ = checked(c::load_session, session_options(config).get(), nullptr, folder.c_str(), names.data(),
                            names.size(), loaded.graph_, nullptr);
  return loaded;
}

Session Session::open(const std::string& config, const std::string& server) {
  const auto options = session_options(config);
  if (!server.empty()) c::set_target(options.get(), ("grpc://" + server).c_str());
  Session opened;
  opened.session_ = checked(c::new_session, opened.graph_, options.get());
  return opened;
}

void Session::import(const std::string& graph, const std::string& prefix, const std::string& device) const {
  const Owned<c::Options, decltype(c::delete_import_options)> options(c::new_import_options());
  c::set_prefix(options.get(), prefix.c_str());
  c::set_default_device(options.get(), device.c_str());
  const c::Buffer buffer{graph.data(), graph.size()};
  checked(c::import_graph, graph_, &buffer, options.get());
}

c::Output Session::add(const char* type, const std::string& name, std::initializer_list<c::Output> inputs,
                       const char* attribute, int value_type) const {
  if (c::Operation* known = c::find_operation(graph_, name.c_str())) return {known, 0};
  c::Description* description = c::new_operation(graph_, type, name.c_str());
  for (const c::Output input : inputs) c::add_input(description, input);
  c::set_type(description, attribute, value_type);
  return {checked(c::finish_operation, description), 0};
}

// A server need not see the model's files, so the values are read here and fed there.
void Session::copy_variables(const Session& original, std::span<const std::string> prefixes) const {
  struct Variable {
    c::Output value;
    std::vector<c::Output> feeds;
    std::vector<c::Operation*> assignments;
  };
  std::vector<Variable> variables;
  for (size_t position = 0; c::Operation* operation = c::next_operation(original.graph_, &position);) {
    const std::string_view kind = c::operation_type(operation);
    const bool is_handle = kind == "VarHandleOp";
    if (!is_handle && kind != "VariableV2" && kind != "Variable") continue;
    const std::string name = c::operation_name(operation);
    int type = 0;
    checked(c::type_attribute, operation, "dtype", &type);
    Variable& variable = variables.emplace_back(c::Output{operation, 0});
    if (is_handle)
      variable.value = original.add("ReadVariableOp", name + "/muster_read", {variable.value}, "dtype", type);
    for (const std::string& prefix : prefixes) {
      const c::Output feed = add("Placeholder", prefix + name + "/muster_value", {}, "dtype", type);
      const c::Output assignment = add(is_handle ? "AssignVariableOp" : "Assign", prefix + name + "/muster_assign",
                                       {find(prefix + name), feed}, is_handle ? "dtype" : "T", type);
      variable.feeds.push_back(feed);
      variable.assignments.push_back(assignment.operation);
    }
  }

  // Each run optimises the whole graph anew, so they go together unless one has no value.
  const std::function<void(std::span<const Variable>)> copy = [&](std::span<const Variable> some) {
    std::vector<c::Output> fetches(some.size());
    std::ranges::transform(some, fetches.begin(), &Variable::value);
    std::vector<Tensor> read;
    try {
      read = original.run({}, {}, fetches);
    } catch (const Fault& fault) {
      if (fault.code != failed_precondition) throw;
      if (some.size() == 1) return;
      copy(some.first(some.size() / 2));
      return copy(some.subspan(some.size() / 2));
    }
    for (size_t replica = 0; replica < prefixes.size(); ++replica) {
      std::vector<c::Output> feeds;
      std::vector<c::Operation*> assignments;
      for (const Variable& variable : some) {
        feeds.push_back(variable.feeds[replica]);
        assignments.push_back(variable.assignments[replica]);
      }
      run(feeds, read, {}, assignments);
    }
  };
  if (!variables.empty()) copy(variables);
}

void Session::require_leased_gpus() const {
  if (std::getenv("MUSTER_GPUS") == nullptr) return;
  const Owned<c::Devices, decltype(c::delete_devices)> devices(checked(c::list_devices, session_));
  for (int index = 0; index < c::device_count(devices.get()); ++index) {
    if (checked(c::device_type, devices.get(), index) == std::string_view("GPU")) return;
  }
  throw std::runtime_error(std::string(gpu_fault));
}

c::Output Session::find(const std::string& tensor) const {
  const size_t colon = tensor.rfind(':');
  c::Operation* operation = c::find_operation(graph_, tensor.substr(0, colon).c_str());
  if (operation == nullptr) throw std::runtime_error("the graph has no tensor " + tensor);
  return {operation, colon == std::string::npos ? 0 : std::stoi(tensor.substr(colon + 1))};
}

std::vector<Tensor> Session::run(std::span<const c::Output> feeds, std::span<const Tensor> values,
                                 std::span<const c::Output> fetches, std::span<c::Operation* const> targets,
                                 std::string* trace) const {
  std::vector<OwnedTensor> owned;
  std::vector<c::Tensor*> inputs;
  for (const Tensor& value : values) inputs.push_back(owned.emplace_back(to_tensorflow(value)).get());
  std::vector<c::Tensor*> outputs(fetches.size());
  const c::Buffer options{output_partition_graphs.data(), output_partition_graphs.size()};
  c::Buffer metadata{};
  checked(c::run_session, session_, trace != nullptr ? &options : nullptr, feeds.data(), inputs.data(), inputs.size(),
          fetches.data(), outputs.data(), outputs.size(), targets.data(), targets.size(),
          trace != nullptr ? &metadata : nullptr);
  if (trace != nullptr && metadata.data != nullptr) {
    trace->assign(static_cast<const char*>(metadata.data), metadata.size);
    metadata.release(const_cast<void*>(metadata.data), metadata.size);
  }
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (c::Tensor* output : outputs) results.push_back(from_tensorflow(owned.emplace_back(output).get()));
  return results;
}

void Session::close() const { checked(c::close_session, session_); }

void start_server(const std::string& definition) {
  checked(c::start_server, checked(c::new_server, definition.data(), definition.size()));
}

}  // namespace muster::model
