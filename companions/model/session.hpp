#pragma once

#include <span>

#include "model/c_api.hpp"
#include "model/protocol.hpp"

namespace muster::model {

// What TensorFlow reported.
struct Fault : std::runtime_error {
  Fault(int code, const std::string& message) : runtime_error(message), code(code) {}

  // A server has gone or has restarted, as opposed to an input being bad.
  bool is_loss() const;

  int code;
};

// A graph and its session, which last as long as the process. Any thread may run it. All methods throw.
class Session {
 public:
  static Session load(const std::string& folder, const std::vector<std::string>& tags, const std::string& config);
  // In this process, unless a server is given as "host:port". Its graph is empty.
  static Session open(const std::string& config, const std::string& server = {});

  // Adds a GraphDef's nodes with `prefix` before their names. Those that name no device get `device`.
  void import(const std::string& graph, const std::string& prefix = {}, const std::string& device = {}) const;

  // Gives each copy of the model, by its prefix here, the variables that `original` has.
  void copy_variables(const Session& original, std::span<const std::string> prefixes) const;

  // TensorFlow would fall back to the CPU in silence.
  void require_leased_gpus() const;

  c::Output find(const std::string& tensor) const;
  // `trace` gets a RunMetadata, with the graph that each device ran.
  std::vector<Tensor> run(std::span<const c::Output> feeds, std::span<const Tensor> values,
                          std::span<const c::Output> fetches, std::span<c::Operation* const> targets = {},
                          std::string* trace = nullptr) const;

  // Frees what a server holds for it.
  void close() const;

 private:
  c::Output add(const char* type, const std::string& name, std::initializer_list<c::Output> inputs,
                const char* attribute, int value_type) const;

  c::Graph* graph_ = c::new_graph();
  c::Session* session_ = nullptr;
};

// From a ServerDef. It serves until the process ends.
void start_server(const std::string& definition);

}  // namespace muster::model
