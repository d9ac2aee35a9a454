#include "base/crypto.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/model_run.hpp"
#include "cli/terminal.hpp"
#include "infer/mapping.hpp"

namespace muster {
namespace {

constexpr int some_rows_bad = 1;
constexpr Duration progress_period(200);
constexpr size_t most_shares_shown = 6;

class MapCommand {
 public:
  explicit MapCommand(const Invocation& invocation)
      : operands_(invocation.operands), flags_(invocation.flags), run_(loop_, flags_) {}

  // A run that wrote nothing leaves nothing.
  ~MapCommand() {
    if (output_ && output_->rows() == 0) output_->discard();
  }

  Result<int> perform() {
    TRY(run_.prepare(operands_.front(), false, [this] { return open_files(); }));
    const uint64_t resumed = output_->rows();
    if (resumed > 0) say(fmt("going on after the {} that an earlier run wrote", count_of(resumed, "row")));
    infer::Mapping mapping(loop_, run_.fleet(), *inputs_, *output_, [this](const auto& source, const auto& reason) {
      run_.errand().view().note(fmt("{}: {}", source, reason));
    });
    if (mapping.is_over()) return mapping.fault() ? Failure(*mapping.fault()) : publish();

    TRY(run_.start());
    Errand& errand = run_.errand();
    const bool done = map(mapping, resumed);
    if (mapping.fault()) errand.give_up(*mapping.fault());
    // The file is safe before the job is taken down.
    const auto saved = mapping.fault() ? Result<>() : output_->checkpoint();
    run_.fleet().answered = [](uint64_t, const infer::Piece&) {};
    const int code = run_.timings().measure("stop", [&] { return errand.finish(done && !mapping.fault()); });
    run_.report();
    TRY(Result<>(saved));
    if (code == 0) return publish();
    if (output_->rows() > 0) say(fmt("{} done; the same command goes on from there", count_of(output_->rows(), "row")));
    return code;
  }

 private:
  Result<> open_files() {
    const infer::Feed& feed = run_.feeds().front();
    const Path path = flags_.text("output");
    inputs_ = TRY(infer::Inputs::open(std::span(operands_).subspan(1), feed));
    if (inputs_->includes(path))
      return fail_usage(fmt("{} is an input too", path.native()), "Choose another --output.");
    std::string stamp = inputs_->stamp() + run_.model().folder.native() + TRY(infer::stamp_of(run_.model().folder));
    for (const auto* name : {"signature", "select", "prepare"}) {
      for (const Setting& setting : flags_.all(name)) stamp += fmt("\n{}={}", name, setting.text);
    }
    output_ = TRY(infer::Output::open(path, feed.signature().outputs, bytes_of(sha256(stamp))));
    return inputs_->skip(output_->rows());
  }

  bool map(const infer::Mapping& mapping, uint64_t resumed) {
    Errand& errand = run_.errand();
    Timings& timings = run_.timings();
    if (!timings.measure("start", [&] { return errand.work_until([this] { return run_.fleet().is_ready(); }); })) {
      return false;
    }
    const infer::Seconds start = infer::precise_time();
    const Loop::Watch showing = loop_.every(progress_period, [&] {
      errand.view().show_work(describe_progress((output_->rows() - resumed) / (infer::precise_time() - start)));
    });
    return timings.measure("map", [&] { return errand.work_until([&] { return mapping.is_over(); }); });
  }

  std::string describe_progress(double rate) {
    const auto total = inputs_->rows();
    std::string text = fmt("{}{} rows, {:.0f}/s", output_->rows(), total ? fmt(" of {}", *total) : "", rate);
    auto devices = run_.fleet().devices();
    std::ranges::stable_sort(devices, std::greater(), &infer::Fleet::Device::rows);
    uint64_t answered = 0;
    for (const auto& device : devices) answered += device.rows;
    devices.resize(answered == 0 || devices.size() == 1 ? 0 : std::min(devices.size(), most_shares_shown));
    for (const auto& device : devices) text += fmt("  {} {}%", device.name, 100 * device.rows / answered);
    return text;
  }

  Result<int> publish() {
    const uint64_t bad = output_->bad_rows();
    if (bad > 0 && bad == output_->rows()) {
      output_->discard();
      complain({fmt("no row was good, so {} was not written", flags_.text("output"))});
      return some_rows_bad;
    }
    const Path path = TRY(output_->publish());
    say(fmt("{} in {}, after {}", count_of(output_->rows() - bad, "row"), path.native(),
            format_duration(run_.timings().now())));
    if (bad == 0) return 0;
    complain({fmt("{} of {} could not be used", bad, count_of(output_->rows(), "row")),
              path == flags_.text("output") ? "" : fmt("{} is as it was.", flags_.text("output"))});
    return some_rows_bad;
  }

  const std::vector<std::string>& operands_;
  const Settings& flags_;
  Loop loop_;
  ModelRun run_;
  std::optional<infer::Inputs> inputs_;
  std::optional<infer::Output> output_;
};

}  // namespace

Result<int> perform_map(const Invocation& invocation) {
  if (invocation.operands.size() < 2 || invocation.flags.last("output") == nullptr) {
    return fail_usage("`muster map` needs a model, an input and an output",
                      "Write `muster map MODEL INPUT... --output FILE`.");
  }
  return MapCommand(invocation).perform();
}

}  // namespace muster
