#pragma once

#include <array>
#include <cstring>
#include <string_view>

#include "model/tensor.hpp"

// What the client and a model worker mail to each other. Both are of one release, on little-endian machines.
namespace muster::model {

// Links refuse messages of 64M.
constexpr size_t largest_message = size_t{60} << 20;

// The nodes of the graph that prepares rows: those to feed, by Entry, and the one to fetch.
constexpr std::array<std::string_view, 4> entry_nodes{"", "prepare/image", "prepare/bytes", "prepare/floats"};
constexpr std::string_view prepared_node = "prepare/result";

constexpr std::string_view gpu_fault =
    "TensorFlow cannot use the GPU: it lacks CUDA's libraries, or the node's driver is too old for them";

// How to run one signature.
struct Call {
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  Pattern prepared_row;         // What preparing must give,
  std::string prepared_for;     // and the input's description, for when it does not.
  std::vector<Tensor> warm_up;  // The first call is slow, so it is made on these, if there are any.

  auto fields(this auto& self) {
    return std::tie(self.feeds, self.fetches, self.prepared_row, self.prepared_for, self.warm_up);
  }
};

// One session, with a replica of the model on each of `devices`.
struct Setup {
  std::string folder;  // Of the SavedModel.
  std::vector<std::string> tags;
  std::vector<Call> calls;
  std::string preparation;  // A GraphDef, or empty.
  std::string own_config;   // A ConfigProto for sessions in the worker's process.

  // The rest is for a session on a TensorFlow server. Without it there is one replica, in the worker's process.
  std::string server;              // "host:port"
  std::vector<std::string> peers;  // All the servers that it needs.
  std::string server_config;
  std::string graph;  // The model's.
  std::string initializer;
  std::vector<std::string> devices;

  auto fields(this auto& self) {
    return std::tie(self.folder, self.tags, self.calls, self.preparation, self.own_config, self.server, self.peers,
                    self.server_config, self.graph, self.initializer, self.devices);
  }
};

enum class Subject : uint8_t {
  address,  // Of the worker's TensorFlow server.
  setup,    // Safe to repeat. Each replica replies, from `replica` on.
  ping,
  run,
  probe,  // Runs one row, and reports on it.
  close,  // The replica, with its session on a server.

  // These are for the worker itself.
  machine,
  reach,    // Connects to the server whose address is the word.
  port,     // One that is free.
  serve,    // Starts a TensorFlow server. The words are its address and its ServerDef.
  capture,  // A picture. The word is a V4L2 device's path, or else a shell command that prints an image file.
};

// What else to feed and fetch in one of the two runs that a row takes.
struct Probe {
  std::vector<std::string> feeds;
  std::vector<Tensor> values;
  std::vector<std::string> fetches;
  bool traces = false;

  auto fields(this auto& self) { return std::tie(self.feeds, self.values, self.fetches, self.traces); }
};

// Times are in seconds, by the worker's steady clock.
struct Finding {
  double began = 0;
  double ended = 0;
  std::vector<Tensor> fetched;
  std::string trace;  // A RunMetadata, with the graph of each device.

  auto fields(this auto& self) { return std::tie(self.began, self.ended, self.fetched, self.trace); }
};

// The places of the two runs among the probes and the findings.
enum Run : uint8_t { preparing, inferring };

struct Machine {
  std::string architecture;
  uint32_t cores = 0;  // The task's share.
  uint64_t memory = 0;

  auto fields(this auto& self) { return std::tie(self.architecture, self.cores, self.memory); }
};

struct Request {
  Subject subject = Subject::ping;
  uint32_t replica = 0;
  uint64_t id = 0;
  std::optional<Setup> setup;
  std::vector<Piece> pieces;
  std::vector<Probe> probes;
  std::vector<std::string> words;

  auto fields(this auto& self) {
    return std::tie(self.subject, self.replica, self.id, self.setup, self.pieces, self.probes, self.words);
  }
};

struct Reply {
  Subject subject = Subject::ping;
  uint32_t replica = 0;
  uint64_t id = 0;
  std::string fault;  // The replica is of no more use.
  std::string address;
  std::vector<Piece> pieces;  // Row for row.
  double prepare_seconds = 0;
  double model_seconds = 0;
  double arrived_at = 0;  // When the request did, by the worker's steady clock.
  std::vector<Finding> findings;
  std::optional<Machine> machine;
  uint16_t port = 0;
  std::string picture;

  auto fields(this auto& self) {
    return std::tie(self.subject, self.replica, self.id, self.fault, self.address, self.pieces, self.prepare_seconds,
                    self.model_seconds, self.arrived_at, self.findings, self.machine, self.port, self.picture);
  }
};

template <class Value>
void encode(const Value& value, std::string& out) {
  if constexpr (std::is_scalar_v<Value>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](const auto&... fields) { (encode(fields, out), ...); }, value.fields());
  } else if constexpr (requires { value.has_value(); }) {
    encode(uint32_t{value.has_value()}, out);
    if (value) encode(*value, out);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    encode(static_cast<uint32_t>(value.size()), out);
    out += value;
  } else {
    encode(static_cast<uint32_t>(value.size()), out);
    for (const auto& item : value) encode(item, out);
  }
}

// Takes a value off the front. False if the bytes end too soon.
template <class Value>
bool decode(std::string_view& in, Value& value) {
  if constexpr (std::is_scalar_v<Value>) {
    if (in.size() < sizeof value) return false;
    in.copy(reinterpret_cast<char*>(&value), sizeof value);
    in.remove_prefix(sizeof value);
    return true;
  } else if constexpr (requires { value.fields(); }) {
    return std::apply([&](auto&... fields) { return (decode(in, fields) && ...); }, value.fields());
  } else {
    uint32_t count = 0;
    if (!decode(in, count) || count > in.size()) return false;
    if constexpr (requires { value.has_value(); }) {
      return count == 0 || decode(in, value.emplace());
    } else if constexpr (std::is_same_v<Value, std::string>) {
      value = in.substr(0, count);
      in.remove_prefix(count);
      return true;
    } else {
      value.resize(count);
      return std::ranges::all_of(value, [&](auto& item) { return decode(in, item); });
    }
  }
}

}  // namespace muster::model
