#pragma once

#include "model/session.hpp"

namespace muster::model {

// One copy of the model, and of the graph that prepares its rows.
class Replica {
 public:
  // Their nodes' names start with `prefix`. Preparing is left out if the setup has none.
  Replica(const Setup& setup, Session model, Session preparer, const std::string& prefix);

  void warm_up() const;

  // A row that TensorFlow refuses gets an error, and the others go on. Throws if the replica is lost.
  void run(std::vector<Piece> pieces, Reply& reply) const;

  // Likewise for one row, with a finding for each of the request's two probes.
  void probe(const Request& request, Reply& reply) const;

  void close() const { model_.close(); }

 private:
  struct Probing {
    const Probe& probe;
    Finding& finding;
  };

  struct Wired {
    Call call;
    std::vector<c::Output> feeds;
    std::vector<c::Output> fetches;
  };

  void prepare_images(const Piece& piece, std::vector<Piece>& results) const;
  Piece prepare(const Piece& piece, const Probing* probing = nullptr) const;
  Piece infer(const Piece& piece, const Probing* probing = nullptr) const;
  std::vector<Tensor> run_in(const Session& session, std::span<const c::Output> feeds, std::span<const Tensor> values,
                             std::span<const c::Output> fetches, const Probing* probing) const;

  Session model_;
  Session preparer_;
  std::string prefix_;
  std::vector<Wired> calls_;
  std::array<c::Output, entry_nodes.size()> entries_{};
  c::Output prepared_{};
};

// Those of one session.
std::vector<Replica> make_replicas(const Setup& setup);

// Before the process ends. A server that was already running would otherwise keep the model in memory.
void close_server_sessions();

}  // namespace muster::model
