#pragma once

#include <format>
#include <string>
#include <string_view>

namespace muster {

std::string format_arguments(std::string_view pattern, std::format_args arguments);

// std::format, compiled once: calling it directly adds three seconds to the build of each file.
template <class... Arguments>
std::string fmt(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  return format_arguments(pattern.get(), std::make_format_args(arguments...));
}

}  // namespace muster
