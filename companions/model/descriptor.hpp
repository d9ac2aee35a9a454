#pragma once

#include <unistd.h>

#include <string>
#include <system_error>

namespace muster::model {

// Throws "WHAT: the reason in errno".
[[noreturn]] inline void throw_errno(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

class Descriptor {
 public:
  Descriptor(int opened, const std::string& what) : number_(opened) {
    if (opened < 0) throw_errno("cannot open " + what);
  }
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace muster::model
