#include "cli/arguments.hpp"

#include "base/text.hpp"

namespace muster {
namespace {

constexpr Option help_option{"help", Option::Kind::flag, "", "Show this help", "-h"};

Result<const Option*> option_for(const Verb& verb, std::string_view flag) {
  for (const auto options : {std::span(verb.options), std::span(&help_option, 1)}) {
    if (const Option* option = find_option(options, flag)) return option;
  }
  std::vector<std::string> flags;
  flags.reserve(verb.options.size());
  for (const Option& option : verb.options) flags.push_back(fmt("--{}", option.name));
  const std::string hint = suggest(flag, flags);
  return fail_usage(fmt("`muster {}` has no option {}", verb.name, flag),
                    hint.starts_with("Did you") ? hint : fmt("`muster {} --help` lists the options.", verb.name));
}

// Takes one option, with its value, off the front.
Result<> take_option(const Verb& verb, std::span<const std::string>& words, Settings& flags) {
  const std::string& word = words.front();
  words = words.subspan(1);
  const size_t equals = word.find('=');
  Setting setting{"true", word.substr(0, equals), std::filesystem::current_path()};
  const Option& option = *TRY(option_for(verb, setting.origin));
  if (equals != std::string::npos) {
    setting.text = word.substr(equals + 1);
  } else if (option.kind != Option::Kind::flag) {
    const bool has_value = !words.empty() && !words.front().starts_with("--");
    setting.text = has_value ? words.front() : "";
    words = words.subspan(has_value ? 1 : 0);
  }
  if (option.kind == Option::Kind::flag && setting.text != "true" && setting.text != "false") {
    return setting.refuse("takes no value but true or false");
  }
  if (setting.text.empty())
    return setting.refuse("needs a value", fmt("Write {} {}.", setting.origin, option.placeholder));
  flags.add(option.name, std::move(setting));
  return {};
}

std::string help_row(std::string_view left, std::string_view right, int width) {
  return fmt("  {:{}} {}\n", left, width, right);
}

}  // namespace

Result<Invocation> parse_arguments(const Verb& verb, std::span<const std::string> words) {
  Invocation invocation;
  const bool passing = verb.most_operands == passes_through;
  while (!words.empty()) {
    const std::string& word = words.front();
    const bool is_operand = !word.starts_with('-') || (passing && word == "-m");
    if (word == "--" || (is_operand && passing)) {
      invocation.operands.append_range(words.subspan(is_operand ? 0 : 1));
      break;
    }
    if (is_operand) {
      invocation.operands.push_back(word);
      words = words.subspan(1);
    } else {
      TRY(take_option(verb, words, invocation.flags));
    }
  }
  if (invocation.operands.size() > verb.most_operands) {
    return fail_usage(fmt("`{}` is one word too many", invocation.operands[verb.most_operands]),
                      fmt("Write `muster {} [OPTIONS] {}`.", verb.name, verb.operands));
  }
  return invocation;
}

std::string describe_verb(const Verb& verb) {
  std::string text = fmt("{}\n\nUsage: muster {} [OPTIONS] {}\n\nOptions:\n", verb.summary, verb.name, verb.operands);
  for (const Option& option : verb.options) {
    const std::string alias = option.alias.empty() ? "" : fmt(", {}", option.alias);
    text += help_row(fmt("--{}{} {}", option.name, alias, option.placeholder), option.help, 28);
  }
  return text;
}

std::string describe_verbs(std::span<const Verb> verbs) {
  std::string text =
      "Muster runs deep-learning jobs on the cluster you already have.\n\nUsage: muster COMMAND "
      "[OPTIONS]\n\nCommands:\n";
  for (const Verb& verb : verbs) text += help_row(verb.name, verb.summary, 8);
  return text + "\n`muster COMMAND --help` lists a command's options; `muster --version` gives the version.\n";
}

}  // namespace muster
