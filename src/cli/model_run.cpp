#include "cli/model_run.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "cli/summary.hpp"
#include "cli/terminal.hpp"
#include "infer/worker.hpp"

namespace muster {
namespace {

Result<size_t> choice_option(const Settings& flags, std::string_view name, const std::vector<std::string>& choices) {
  const Setting* given = flags.last(name);
  if (given == nullptr) return 0;
  const auto found = std::ranges::find(choices, given->text);
  if (found == choices.end()) return given->refuse(fmt("there is no `{}`", given->text), suggest(given->text, choices));
  return found - choices.begin();
}

// All that were given, also with commas between them.
std::vector<std::string> items_of(const Settings& flags, std::string_view name) {
  std::vector<std::string> items;
  for (const Setting& setting : flags.all(name)) items.append_range(split(setting.text, ','));
  return items;
}

Result<std::map<std::string, std::string>> read_cameras(const Settings& flags, const Job& job) {
  std::vector<std::string> names(job.hosts().begin(), job.hosts().end());
  for (const Task& task : Gang(job).tasks) names.push_back(task.name());
  std::map<std::string, std::string> cameras;
  for (const Setting& given : flags.all("camera")) {
    const size_t equals = given.text.find('=');
    const std::string name = given.text.substr(0, equals);
    if (equals == std::string::npos || trim(given.text.substr(equals + 1)).empty()) {
      return given.refuse(fmt("`{}` is not DEVICE=SOURCE", given.text),
                          "Write worker-0=/dev/video0, or 'worker-0=rpicam-still -n -t 1 -o -'.");
    }
    if (!std::ranges::contains(names, name))
      return given.refuse(fmt("there is no device `{}`", name), suggest(name, names));
    cameras[name] = given.text.substr(equals + 1);
  }
  return cameras;
}

}  // namespace

Result<infer::Sharing> read_sharing(const Settings& flags) {
  infer::Sharing sharing;
  sharing.policy =
      static_cast<infer::Policy>(TRY(choice_option(flags, "policy", {"fastest", "round-robin", "nearest"})));
  sharing.most_rows = TRY(count_option(flags, "batch", sharing.most_rows));
  const Setting* assign = flags.last("assign");
  if (assign == nullptr) return sharing;
  if (flags.last("policy") != nullptr) return assign->refuse("takes the place of --policy", "Give one of them.");
  sharing.policy = infer::Policy::assigned;
  for (const std::string& item : items_of(flags, "assign")) {
    const size_t equals = item.rfind('=');
    const auto rows = parse_number<uint32_t>(item.substr(equals + 1));
    if (equals == std::string::npos || !rows) {
      return assign->refuse(fmt("`{}` is not DEVICE=ROWS", item), "Write it as in worker-0=1,worker-1=2.");
    }
    sharing.quotas[item.substr(0, equals)] = *rows;
  }
  if (std::ranges::any_of(sharing.quotas, [](const auto& quota) { return quota.second > 0; })) return sharing;
  return assign->refuse("gives no device any row");
}

std::vector<Option> worker_options(std::initializer_list<Option> own) {
  std::vector<Option> options;
  for (const auto* name :
       {"--on",          "--workers",   "--tasks-per-node", "--cpus",    "--memory",        "--python",
        "--load-module", "--env",       "--env-file",       "--shared",  "--time",          "--start-timeout",
        "--hosts",       "--host-file", "--queue",          "--account", "--engine-option", "--staging",
        "--node-cache",  "--ship",      "--grace",          "--gpus",    "--unmanaged-gpus"}) {
    Option& option = options.emplace_back(*find_option(job_options(), name));
    if (option.name == "workers") option.help = "Workers (default: one for each of --hosts, or else 1)";
  }
  options.insert_range(options.begin(), own);
  return options;
}

std::vector<Option> model_options(std::initializer_list<Option> own) {
  using enum Option::Kind;
  std::vector<Option> options = worker_options({
      {"cpu-workers", value, "N", "Further workers with no GPU, beside those that --gpus gives one"},
      {"signature", value, "NAME", "The model's signature (default: serving_default)"},
      {"select", list, "A,B", "Only these of its outputs"},
      {"prepare", list, "STEPS", "What to do to each image first, such as gray,resize=28x28,scale"},
      {"policy", value, "NAME", "How rows are shared: fastest (default), round-robin or nearest"},
      {"assign", list, "DEVICE=ROWS,...", "Share the rows in these fixed counts, round after round"},
      {"batch", value, "N", "The most rows in a batch (default: 512)"},
      {"replication", value, "KIND", "between-graph (default) or in-graph"},
      {"place", list, "PATTERN=DEVICE", "In-graph: put the nodes of that name on that device"},
      {"server", list, "HOST:PORT", "A TensorFlow server that runs already, as one more device"},
      {"timings", flag, "", "Show how long each step took, and each device's times"},
  });
  options.insert_range(options.begin(), own);
  return options;
}

Result<uint32_t> count_option(const Settings& flags, std::string_view name, uint32_t fallback) {
  const Setting* given = flags.last(name);
  if (given == nullptr) return fallback;
  const uint32_t count = parse_number<uint32_t>(given->text).value_or(0);
  if (count == 0) return given->refuse(fmt("`{}` will not do", given->text), "Give a whole number from 1 up.");
  return count;
}

Result<FedModel> read_model(const Settings& flags, const Path& given, const Path& python, bool all_signatures) {
  std::vector<infer::Step> steps;
  if (const Setting* prepare = flags.last("prepare")) {
    steps = TRY(prepare->blame(infer::parse_steps(join(items_of(flags, "prepare"), ","))));
  }
  FedModel fed;
  auto& [model, feeds] = fed;
  model = TRY(infer::SavedModel::read(TRY(infer::export_if_keras(given, python, say))));
  infer::Signature chosen = model.signatures[TRY(model.find_signature(flags.text("signature")))];
  TRY(chosen.select(items_of(flags, "select")));
  feeds.push_back(TRY(infer::Feed::make(chosen, std::move(steps))));
  for (const infer::Signature& other : model.signatures) {
    if (!all_signatures || other.name == chosen.name) continue;
    auto feed = infer::Feed::make(other, {}, feeds.size());
    if (feed) {
      feeds.push_back(*std::move(feed));
    } else {
      say("not served: " + feed.error().message);
    }
  }
  return fed;
}

Result<> ModelRun::prepare(const Path& model, bool all_signatures, const std::function<Result<>()>& check) {
  infer::Sharing sharing = TRY(read_sharing(flags_));
  infer::Replication::Wishes wishes{TRY(choice_option(flags_, "replication", {"between-graph", "in-graph"})) == 1,
                                    items_of(flags_, "server"), items_of(flags_, "place")};
  const auto check_all = [&](const Path& python) -> Result<> {
    fed_ = TRY(read_model(flags_, model, python, all_signatures));
    return check();
  };
  draft_ = TRY(infer::draft_workers(flags_, {.runs_servers = wishes.in_graph,
                                             .cpu_workers = TRY(count_option(flags_, "cpu-workers", 0)),
                                             .uses_one_gpu = wishes.placements.empty(),
                                             .check = check_all}));
  folder_ = TRY(infer::add_model(draft_, fed_.model.folder));
  auto replication = TRY(infer::Replication::make(wishes, Gang(draft_.job), fed_.model, folder_, fed_.feeds));
  servers_.assign(replication.devices().begin() + replication.tasks(), replication.devices().end());
  fleet_.emplace(loop_, std::move(replication), std::move(sharing),
                 infer::Fleet::Handlers{.send = [this](Mail mail) { send(std::move(mail)); },
                                        .noted = [this](const std::string& text) { errand_->note(text); },
                                        .failed = [this](Error error) { errand_->give_up(std::move(error)); }});
  timings_.add("check", {});
  return {};
}

Result<infer::Lab*> ModelRun::open_lab() {
  return &lab_.emplace(loop_, infer::Blueprint{fed_.model, folder_, fed_.feeds.front()}, Gang(draft_.job), servers_,
                       TRY(read_cameras(flags_, draft_.job)), [this](Mail mail) { send(std::move(mail)); });
}

void ModelRun::send(Mail mail) { direct_ ? direct_->send(mail) : errand_->mail(std::move(mail)); }

void ModelRun::receive(const Mail& mail) {
  fleet_->receive(mail);
  if (lab_) lab_->receive(mail);
}

Result<> ModelRun::start() {
  if (draft_.job.layout() == Job::IN_PLACE) {
    direct_ = TRY(infer::DirectLines::open(loop_, draft_.job, [this](const Mail& mail) { receive(mail); }));
  }
  return errand_
      .emplace(loop_, std::move(draft_),
               Errand::Handlers{.mailed =
                                    [this](const Mail& mail) {
                                      if (!direct_) receive(mail);
                                    },
                                .changed =
                                    [this](const Status& status) {
                                      fleet_->show(status);
                                      if (lab_) lab_->show(status);
                                    }},
               timings_)
      .start();
}

void ModelRun::report() {
  const bool timed = flags_.is_on("timings");
  uint64_t total = 0;
  for (const auto& device : fleet_->devices()) total += device.rows;
  std::vector<std::vector<std::string>> rows{{"DEVICE", "HOST", "ROWS", "SHARE"}};
  if (timed) rows.back().insert(rows.back().end(), {"BATCHES", "PREPARE", "MODEL", "ROUND TRIP"});
  for (const auto& device : fleet_->devices()) {
    rows.push_back({device.name, device.host.empty() ? "-" : device.host, std::to_string(device.rows),
                    fmt("{:.0f}%", 100.0 * device.rows / std::max<uint64_t>(total, 1))});
    if (!timed) continue;
    rows.back().insert(rows.back().end(),
                       {std::to_string(device.batches), fmt("{:.3f}s", device.prepare_time),
                        fmt("{:.3f}s", device.model_time), fmt("{:.2f}ms", 1000 * device.round_trip)});
  }
  std::string text = timed ? describe_timings(timings_) : "";
  if (timed || (total > 0 && rows.size() > 2)) text += tabulate(rows);
  std::ignore = write_all(STDERR_FILENO, text, "the terminal");
}

}  // namespace muster
