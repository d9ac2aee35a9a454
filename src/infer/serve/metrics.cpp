#include "infer/serve/metrics.hpp"

namespace muster::infer {

void Metrics::count_prediction(Seconds took) {
  ++predictions_;
  total_time_ += took;
  for (size_t index = 0; index < bounds.size(); ++index) within_[index] += took <= bounds[index] ? 1 : 0;
}

std::string Metrics::text(const Fleet& fleet, size_t waiting) const {
  std::string text;
  std::string_view name;
  const auto begin = [&](std::string_view family, std::string_view type, std::string_view help) {
    name = family;
    text += fmt("# HELP muster_{0} {1}\n# TYPE muster_{0} {2}\n", name, help, type);
  };
  const auto add = [&](std::string_view rest, auto value) { text += fmt("muster_{}{} {}\n", name, rest, value); };
  const auto add_devices = [&](const auto& measure) {
    for (const Fleet::Device& device : fleet.devices()) add(fmt("{{device=\"{}\"}}", device.name), measure(device));
  };

  begin("responses_total", "counter", "HTTP responses.");
  for (const auto& [status, count] : responses_) add(fmt("{{code=\"{}\"}}", status), count);
  begin("requests_waiting", "gauge", "Predict requests that are accepted and not yet answered.");
  add("", waiting);
  begin("predict_seconds", "histogram", "From a predict request's last byte to its answer.");
  for (size_t index = 0; index < bounds.size(); ++index)
    add(fmt("_bucket{{le=\"{}\"}}", bounds[index]), within_[index]);
  add("_bucket{le=\"+Inf\"}", predictions_);
  add("_sum", total_time_);
  add("_count", predictions_);
  begin("device_up", "gauge", "Whether the device takes rows.");
  add_devices([](const Fleet::Device& device) { return device.state == Fleet::Device::State::up ? 1 : 0; });
  begin("device_rows_total", "counter", "Rows that the device answered.");
  add_devices([](const Fleet::Device& device) { return device.rows; });
  begin("device_batches_total", "counter", "Batches that those rows were in.");
  add_devices([](const Fleet::Device& device) { return device.batches; });
  begin("device_seconds_total", "counter", "Time that the device spent on them.");
  add_devices([](const Fleet::Device& device) { return device.prepare_time + device.model_time; });
  return text;
}

}  // namespace muster::infer
