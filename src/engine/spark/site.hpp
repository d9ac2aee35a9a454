#pragma once

#include <map>
#include <string>

#include "base/environment.hpp"

namespace muster::spark {

using Properties = std::map<std::string, std::string>;

// Empty if it is not set.
std::string property(const Properties& properties, const std::string& key);

// In Java's format, which spark-defaults.conf is in.
Properties parse_properties(std::string_view text);

// The Spark on this machine.
struct Site {
  Path spark_submit;
  Properties defaults;  // From spark-defaults.conf, over the variables that stand for some of them.

  static Result<Site> find(const Variables& variables);
};

}  // namespace muster::spark
