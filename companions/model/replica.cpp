#include "model/replica.hpp"

#include <atomic>
#include <future>
#include <mutex>

#include "model/machine.hpp"

namespace muster::model {
namespace {

std::mutex sessions_mutex;
std::vector<Session> server_sessions;

// TensorFlow puts the cause first, and then where in the graph it arose.
std::string cause_in(std::string_view message) {
  if (const size_t first = message.find("(0) "); first != std::string_view::npos) message.remove_prefix(first + 4);
  return std::string(message.substr(0, message.find('\n')));
}

// If `step` refuses some rows, it is tried on halves until those are found.
void apply(const std::function<Piece(const Piece&)>& step, const Piece& piece, std::vector<Piece>& results) {
  if (!piece.error.empty()) return append_piece(results, piece);
  std::string error;
  try {
    if (piece.rows == 1 || !piece.alone) return append_piece(results, step(piece));
  } catch (const Fault& fault) {
    if (fault.is_loss()) throw;
    error = cause_in(fault.what());
  } catch (const std::runtime_error& fault) {
    error = fault.what();
  }
  if (piece.rows == 1) return append_piece(results, {.rows = 1, .error = error.empty() ? "TensorFlow failed" : error});
  apply(step, slice(piece, 0, piece.rows / 2), results);
  apply(step, slice(piece, piece.rows / 2, piece.rows - piece.rows / 2), results);
}

double seconds_for(const std::function<void()>& work) {
  const double start = steady_seconds();
  work();
  return steady_seconds() - start;
}

const Session& original(const Setup& setup) {
  static const Session loaded = Session::load(setup.folder, setup.tags, setup.own_config);
  return loaded;
}

}  // namespace

Replica::Replica(const Setup& setup, Session model, Session preparer, const std::string& prefix)
    : model_(model), preparer_(preparer), prefix_(prefix) {
  for (const Call& call : setup.calls) {
    Wired& wired = calls_.emplace_back(call);
    for (const std::string& name : call.feeds) wired.feeds.push_back(model_.find(prefix + name));
    for (const std::string& name : call.fetches) wired.fetches.push_back(model_.find(prefix + name));
  }
  if (setup.preparation.empty()) return;
  for (size_t entry = 1; entry < entries_.size(); ++entry) {
    entries_[entry] = preparer_.find(prefix + std::string(entry_nodes[entry]));
  }
  prepared_ = preparer_.find(prefix + std::string(prepared_node));
}

void Replica::warm_up() const {
  constexpr int not_found = 5;  // Of an operation or a kernel, such as Python's callbacks.
  for (const Wired& wired : calls_) {
    try {
      if (!wired.call.warm_up.empty()) model_.run(wired.feeds, wired.call.warm_up, wired.fetches);
    } catch (const Fault& fault) {
      const std::string_view message = fault.what();
      const bool lacks_operation = fault.code == not_found && !message.contains("No such file");
      // Otherwise it may only be that the model takes no zeros, or no empty path.
      if (fault.is_loss() || lacks_operation || message.contains("assign a device")) throw;
    }
  }
}

void Replica::run(std::vector<Piece> pieces, Reply& reply) const {
  std::vector<Piece> ready;
  for (Piece& piece : pieces) {
    if (piece.entry == Entry::none) {
      append_piece(ready, std::move(piece));
      continue;
    }
    reply.prepare_seconds += seconds_for([&] {
      if (piece.entry == Entry::image) return prepare_images(piece, ready);
      apply([this](const Piece& some) { return prepare(some); }, piece, ready);
    });
  }
  reply.model_seconds = seconds_for([&] {
    for (const Piece& piece : ready) apply([this](const Piece& some) { return infer(some); }, piece, reply.pieces);
  });
}

// Images differ in size, so each has a run of its own.
void Replica::prepare_images(const Piece& piece, std::vector<Piece>& results) const {
  std::vector<std::vector<Piece>> images(piece.rows);
  std::atomic<uint32_t> next = 0;
  const auto work = [&] {
    for (uint32_t row = next++; row < piece.rows; row = next++) {
      apply([this](const Piece& one) { return prepare(one); }, slice(piece, row, 1), images[row]);
    }
  };
  std::vector<std::future<void>> helpers(std::min(own_cores(), piece.rows) - 1);
  for (auto& helper : helpers) helper = std::async(std::launch::async, work);
  work();
  for (auto& helper : helpers) helper.get();
  for (auto& image : images) append_piece(results, std::move(image.front()));
}

void Replica::probe(const Request& request, Reply& reply) const {
  reply.findings.resize(request.probes.size());
  const Probing first{request.probes.at(preparing), reply.findings.at(preparing)};
  const Probing second{request.probes.at(inferring), reply.findings.at(inferring)};
  const auto step = [&](const Piece& row) {
    return infer(row.entry == Entry::none ? row : prepare(row, &first), &second);
  };
  apply(step, request.pieces.at(0), reply.pieces);
}

std::vector<Tensor> Replica::run_in(const Session& session, std::span<const c::Output> feeds,
                                    std::span<const Tensor> values, std::span<const c::Output> fetches,
                                    const Probing* probing) const {
  if (probing == nullptr) return session.run(feeds, values, fetches);
  const auto& [probe, finding] = *probing;
  std::vector all_feeds(feeds.begin(), feeds.end());
  std::vector all_values(values.begin(), values.end());
  std::vector all_fetches(fetches.begin(), fetches.end());
  for (const std::string& name : probe.feeds) all_feeds.push_back(session.find(prefix_ + name));
  all_values.insert(all_values.end(), probe.values.begin(), probe.values.end());
  for (const std::string& name : probe.fetches) all_fetches.push_back(session.find(prefix_ + name));
  finding.began = steady_seconds();
  auto tensors = session.run(all_feeds, all_values, all_fetches, {}, probe.traces ? &finding.trace : nullptr);
  finding.ended = steady_seconds();
  std::move(tensors.begin() + fetches.size(), tensors.end(), std::back_inserter(finding.fetched));
  tensors.resize(fetches.size());
  return tensors;
}

Piece Replica::prepare(const Piece& piece, const Probing* probing) const {
  auto tensors =
      run_in(preparer_, {&entries_.at(static_cast<size_t>(piece.entry)), 1}, piece.tensors, {&prepared_, 1}, probing);
  const Call& call = calls_.at(piece.call).call;
  const Shape row = tensors.front().row_shape();
  const auto fitted = conform(row, call.prepared_row);
  if (!fitted) {
    throw std::runtime_error("its shape is " + describe(row) + ", and the model takes " + call.prepared_for +
                             "; --prepare can resize, crop or gray it");
  }
  tensors.front().shape = with_rows(piece.rows, *fitted);
  return {.rows = piece.rows, .tensors = std::move(tensors), .call = piece.call, .alone = piece.alone};
}

Piece Replica::infer(const Piece& piece, const Probing* probing) const {
  const Wired& wired = calls_.at(piece.call);
  std::vector<Tensor> own_call;
  if (piece.alone) own_call = piece.tensors;
  for (Tensor& tensor : own_call) tensor.shape = tensor.row_shape();
  Piece result{piece.rows, run_in(model_, wired.feeds, piece.alone ? own_call : piece.tensors, wired.fetches, probing)};
  for (Tensor& tensor : result.tensors) {
    if (piece.alone) tensor.shape = with_rows(1, tensor.shape);
    if (tensor.shape.empty() || tensor.shape.front() != piece.rows) {
      throw std::runtime_error("the model gave an output of the shape " + describe(tensor.shape) +
                               ", which is not one row for each row of its input");
    }
  }
  return result;
}

std::vector<Replica> make_replicas(const Setup& setup) {
  const Session& model = original(setup);
  if (setup.server.empty()) {
    model.require_leased_gpus();
    const Session preparer = Session::open(setup.own_config);
    if (!setup.preparation.empty()) preparer.import(setup.preparation);
    return {Replica(setup, model, preparer, "")};
  }
  const Session session = Session::open(setup.server_config, setup.server);
  {
    const std::scoped_lock lock(sessions_mutex);
    server_sessions.push_back(session);
  }
  std::vector<std::string> prefixes;
  std::vector<Replica> replicas;
  for (const std::string& device : setup.devices) {
    const std::string& prefix = prefixes.emplace_back("replica_" + std::to_string(replicas.size()) + "/");
    // One import, as a second under the same prefix is refused. Two messages end to end are read as their union.
    session.import(setup.graph + setup.preparation, prefix, device);
    replicas.emplace_back(setup, session, session, prefix);
  }
  session.copy_variables(model, prefixes);
  for (const std::string& prefix : prefixes) {
    if (!setup.initializer.empty())
      session.run({}, {}, {}, std::array{session.find(prefix + setup.initializer).operation});
  }
  return replicas;
}

void close_server_sessions() {
  const std::scoped_lock lock(sessions_mutex);
  for (const Session& session : server_sessions) {
    try {
      session.close();
    } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): a server that has gone holds nothing.
    }
  }
}

}  // namespace muster::model
