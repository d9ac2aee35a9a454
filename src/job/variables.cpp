#include "job/variables.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace muster {
namespace {

// Narrower than TF_* and TORCH_*, which also hold Terraform's secrets and paths of this machine.
constexpr std::array tuning_patterns{"TF_CPP_*",       "TF_CPU_*",      "TF_CUDNN_*",     "TF_DETERMINISTIC_OPS",
                                     "TF_ENABLE_*",    "TF_FORCE_*",    "TF_GPU_*",       "TF_NUM_*",
                                     "TF_USE_*",       "TF_XLA_*",      "KERAS_BACKEND",  "XLA_*",
                                     "JAX_DEFAULT_*",  "JAX_ENABLE_*",  "JAX_PLATFORMS",  "JAX_CPU_*",
                                     "NCCL_*",         "GLOO_*",        "TORCH_CPP_*",    "TORCH_DISTRIBUTED_*",
                                     "TORCH_LOGS",     "TORCH_NCCL_*",  "PYTORCH_*_CONF", "CUBLAS_WORKSPACE_CONFIG",
                                     "OMP_*",          "KMP_*",         "MKL_*",          "OPENBLAS_*",
                                     "PYTHONHASHSEED", "PYTHONWARNINGS"};

constexpr std::array service_patterns{"WANDB_*",   "HF_*",     "MLFLOW_*", "COMET_*", "NEPTUNE_*",
                                      "CLEARML_*", "KAGGLE_*", "OPENAI_*", "AWS_*"};

bool matches(const char* pattern, const std::string& name) { return ::fnmatch(pattern, name.c_str(), 0) == 0; }

bool matches_any(std::span<const char* const> patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const char* pattern) { return matches(pattern, name); });
}

bool is_name(std::string_view name) {
  const auto allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter == '.'; };
  return !name.empty() && std::ranges::all_of(name, allowed);
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  return line;
}

// Takes a value that starts with a quote, which may span lines. Nothing if it never closes.
std::optional<std::string> take_quoted(std::string_view& text) {
  const char quote = text.front();
  std::string value;
  for (size_t at = 1; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest.front() == quote) {
      text = rest.substr(1);
      return value;
    }
    if (quote == '"' && (rest.starts_with("\\n") || rest.starts_with("\\\"") || rest.starts_with("\\\\"))) {
      value += text[++at] == 'n' ? '\n' : text[at];
    } else if (!rest.starts_with("\r\n")) {
      value += rest.front();
    }
  }
  return std::nullopt;
}

Result<std::string> take_value(std::string_view& text) {
  const size_t start = text.find_first_not_of(" \t");
  if (start == std::string_view::npos || (text[start] != '"' && text[start] != '\'')) {
    const std::string_view line = take_line(text);
    return std::string(trim(line.substr(0, std::min(line.find(" #"), line.find("\t#")))));
  }
  text.remove_prefix(start);
  auto value = take_quoted(text);
  if (!value) return fail("a quote is never closed");
  if (const auto rest = trim(take_line(text)); !rest.empty() && !rest.starts_with('#')) {
    return fail("text follows the closing quote");
  }
  return *std::move(value);
}

Result<> take_entry(std::string_view& text, Variables& variables) {
  const std::string_view start = text;
  const std::string_view line = take_line(text);
  if (trim(line).empty() || trim(line).starts_with('#')) return {};
  const size_t equals = line.find('=');
  std::string_view name = trim(line.substr(0, equals));
  if (name.starts_with("export ")) name = trim(name.substr(7));
  if (equals == std::string_view::npos || !is_name(name)) return fail("this line is not NAME=VALUE");
  text = start.substr(equals + 1);
  variables[std::string(name)] = TRY(take_value(text));
  return {};
}

Result<> apply(const Setting& setting, const Variables& ours, Variables& chosen, std::vector<std::string>& notes) {
  if (const size_t equals = setting.text.find('='); equals != std::string::npos) {
    const std::string name = setting.text.substr(0, equals);
    if (!is_name(name)) return setting.refuse(fmt("`{}` is not a variable's name", name), "Write NAME=VALUE.");
    chosen[name] = setting.text.substr(equals + 1);
    return {};
  }
  bool found = false;
  for (const auto& [name, value] : ours) {
    if (!matches(setting.text.c_str(), name)) continue;
    chosen[name] = value;
    found = true;
  }
  if (!found) notes.push_back(fmt("{}: no variable here matches {}", setting.origin, setting.text));
  return {};
}

}  // namespace

Result<Variables> parse_env_file(std::string_view text, const Path& file) {
  if (text.contains('\0')) return fail_usage(fmt("{} is not UTF-8 text", file.native()), "Save it as UTF-8.");
  Variables variables;
  for (std::string_view rest = text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text; !rest.empty();) {
    const std::string_view before = text.substr(0, text.size() - rest.size());
    if (const auto taken = take_entry(rest, variables); !taken) {
      // The line is not quoted, as it may hold a secret.
      return fail_usage(fmt("{}:{}: {}", file.native(), std::ranges::count(before, '\n') + 1, taken.error().message),
                        "Write NAME=VALUE or NAME=\"VALUE\", and start comments with #.");
    }
    if (!rest.empty()) rest.remove_prefix(1);
  }
  return variables;
}

Result<Variables> choose_variables(const Settings& settings, const Variables& ours, bool travels,
                                   std::vector<std::string>& notes) {
  Variables chosen;
  for (const auto& entry : ours) {
    if (travels && matches_any(tuning_patterns, entry.first)) chosen.insert(entry);
  }
  for (const Setting& file : settings.all("env-file")) {
    const std::string text = TRY(file.blame(read_file(file.as_path())));
    for (auto& [name, value] : TRY(parse_env_file(text, file.as_path()))) chosen[name] = std::move(value);
  }
  for (const Setting& setting : settings.all("env")) TRY(apply(setting, ours, chosen, notes));

  std::vector<std::string> behind;
  for (const auto& [name, value] : ours) {
    if (travels && matches_any(service_patterns, name) && !chosen.contains(name)) behind.push_back(name);
  }
  if (!behind.empty()) notes.push_back(fmt("not passed to the tasks: {} (pass one with -e NAME)", join(behind, ", ")));
  return chosen;
}

}  // namespace muster
