#pragma once

#include "base/loop.hpp"
#include "infer/lab/lab.hpp"

namespace muster::web {

// The page and its JSON API, on a port of their own on loopback.
class Page {
 public:
  // Zero is any free port.
  static Result<std::unique_ptr<Page>> open(Loop& loop, uint16_t port);
  virtual ~Page() = default;

  // With its token.
  virtual std::string link() const = 0;

  // Without this, it shows only jobs. The lab must last for as long as the loop runs.
  virtual void show(infer::Lab& lab, const Path& model) = 0;
};

}  // namespace muster::web
